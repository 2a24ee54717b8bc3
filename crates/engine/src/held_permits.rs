//! The permits that a call holds in addition to its permit in the resource's counter.

use std::sync::Arc;

use crate::stats::counter::Counter;

/// A permit that is released when the call ends.
pub(crate) enum HeldPermit {
    /// A permit in the counter of an origin or an entrance.
    Counter(Arc<Counter>),
    /// A permit of the concurrency limit for one argument value.
    Value { check_index: u32, fingerprint: u64 },
    /// The permit to probe a half-open circuit breaker.
    Probe { check_index: u32, probe_round: u64 },
}

/// The permits that a call has acquired so far.
///
/// The implementation also stores linked entries, which refer to plans and so to checks. This trait
/// lets a check add permits without depending on those types.
pub(crate) trait PermitList {
    fn push(&mut self, permit: HeldPermit);

    fn iter(&self) -> impl Iterator<Item = &HeldPermit>;
}
