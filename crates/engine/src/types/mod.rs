//! The basic types of the engine. They depend on no other module of this crate.

pub(crate) mod arg;
pub(crate) mod block_cause;
pub(crate) mod block_kind;
pub(crate) mod call_info;
pub(crate) mod clock;
pub(crate) mod gateway_request;
pub(crate) mod host;
pub(crate) mod outcome;
pub(crate) mod quota;
pub(crate) mod rule_id;
