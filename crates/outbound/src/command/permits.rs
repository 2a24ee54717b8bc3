//! The permits that one attempt of a command holds.

use std::sync::{Arc, OnceLock};

use tidegate_engine::policies::Permit;
use tidegate_engine::{Entry, Verdict};

/// Receives the permits when their attempt ends. They are released when the last reference is dropped.
pub(super) type SharedPermits = Arc<OnceLock<Permits>>;

#[derive(Debug)]
pub(super) struct Permits {
    pub(super) policy_permit: Permit,
    pub(super) entry: Entry,
}

/// Holds the permits of one attempt until the attempt ends.
#[derive(Debug)]
pub struct AttemptGuard {
    permits: Option<Permits>,
    /// Shared with work that can outlive the attempt. Whichever of the two ends last releases the permits.
    shared_permits: Option<SharedPermits>,
}

impl AttemptGuard {
    #[inline]
    pub(super) fn new(permits: Permits) -> Self {
        Self { permits: Some(permits), shared_permits: None }
    }

    /// Returns a reference that prevents the release of the permits until it is dropped.
    pub(super) fn share_permits(&mut self) -> SharedPermits {
        Arc::clone(self.shared_permits.insert(Arc::default()))
    }

    /// Records `verdict` in the circuit breaker and on the Sentinel resource.
    #[inline]
    pub(super) fn record_verdict(&mut self, verdict: Verdict) {
        if let Some(permits) = &mut self.permits {
            permits.policy_permit.record(verdict);
            permits.entry.record(verdict);
        }
    }
}

impl Drop for AttemptGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(shared_permits) = &self.shared_permits {
            shared_permits.get_or_init(|| self.permits.take().expect("only `drop` takes `permits`"));
        }
    }
}
