//! ServiceComb's policies in compiled form, and the state that they keep between calls.
//!
//! The public `policies` module applies them to a call.

pub(crate) mod compiled_policies;
pub(crate) mod instances;
pub(crate) mod matcher;
pub(crate) mod policy_block;
mod rate_limiter;
pub(crate) mod retry_budget;
pub(crate) mod selection;
pub(crate) mod semaphore;
