//! The circuit breaker that implements both Sentinel's degrade rules and ServiceComb's policies.

pub(crate) mod breaker;
mod config;
mod outcome_window;
pub(crate) mod state;
