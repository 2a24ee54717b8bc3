//! The rule types, with Sentinel's field names and numeric codes. The JSON Schemas define which values are valid.

pub(crate) mod authority;
pub(crate) mod degrade;
mod float;
pub(crate) mod flow;
pub(crate) mod gateway;
pub(crate) mod key;
pub(crate) mod param_flow;
pub(crate) mod rule;
pub(crate) mod rule_type;
pub(crate) mod servicecomb;
pub(crate) mod system;
