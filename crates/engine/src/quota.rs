//! The interface through which an engine shares limits with the other instances of a cluster.
//! `tidegate-cluster` implements it.
//!
//! Timestamps are in nanoseconds, as [`Engine::now`](crate::Engine::now) returns them.

pub use crate::lease_wait::LeaseWait;
pub use crate::types::quota::{AcquireResult, CallMode, Quota, QuotaProvider, QuotaStatus};
