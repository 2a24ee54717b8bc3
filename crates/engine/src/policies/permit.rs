//! The permit of a call that its policies have admitted.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tidegate_rules::Bulkhead;

use crate::circuit_breaker::breaker::CircuitBreaker;
use crate::entry::Entry;
use crate::policy_state::semaphore::{Semaphore, SemaphorePermit};
use crate::types::outcome::{Outcome, Verdict};

/// A call that a circuit breaker and a bulkhead have admitted. The call is in flight until the permit is dropped.
///
/// Dropping the permit without a verdict records a cancellation, or a failure if the thread is panicking.
#[derive(Default)]
#[must_use = "the call ends when its permit is dropped"]
pub struct Permit {
    breaker_call: Option<BreakerCall>,
    bulkhead_permit: Option<SemaphorePermit>,
    has_waited: bool,
}

/// A call whose outcome has not been reported to its circuit breaker yet.
struct BreakerCall {
    breaker: Arc<CircuitBreaker>,
    probe_round: Option<u64>,
    started_at: u64,
}

impl Permit {
    /// Admits a call through `breaker`. For a blocked call, the error is the nanoseconds until a retry can pass.
    #[inline]
    pub(super) fn from_breaker(breaker: &Arc<CircuitBreaker>, now: u64) -> Result<Self, u64> {
        let probe_round = breaker.try_admit(now).map_err(|retry_at| retry_at - now)?;
        Ok(Self {
            breaker_call: Some(BreakerCall { breaker: Arc::clone(breaker), probe_round, started_at: now }),
            bulkhead_permit: None,
            has_waited: false,
        })
    }

    /// Acquires a permit of `semaphore`, and returns whether that succeeded. Waits no longer than the
    /// bulkhead's `maxWaitDuration` and `timeout`.
    #[inline]
    pub(super) async fn acquire_permit(
        &mut self,
        semaphore: &Arc<Semaphore>,
        bulkhead: &Bulkhead,
        timeout: Option<Duration>,
    ) -> bool {
        self.bulkhead_permit = semaphore.try_acquire(bulkhead.max_concurrent_calls);
        if self.bulkhead_permit.is_none() && bulkhead.max_wait_duration > 0 && bulkhead.max_concurrent_calls > 0 {
            let timeout = Duration::from_millis(bulkhead.max_wait_duration).min(timeout.unwrap_or(Duration::MAX));
            self.bulkhead_permit = Box::pin(semaphore.wait_for_permit(bulkhead.max_concurrent_calls, timeout)).await;
            self.has_waited = true;
            self.restart();
        }
        self.bulkhead_permit.is_some()
    }

    /// Whether the call has waited for the bulkhead.
    #[inline]
    pub fn has_waited(&self) -> bool {
        self.has_waited
    }

    /// Restarts the measurement of the response time, to exclude the time that the call has waited in a queue.
    pub fn restart(&mut self) {
        if let Some(call) = &mut self.breaker_call {
            call.started_at = call.breaker.clock.now();
        }
    }

    /// Measures the response time from the start of `entry`, to exclude any earlier wait.
    #[inline]
    pub fn start_with(&mut self, entry: &Entry) {
        if let Some(call) = &mut self.breaker_call {
            call.started_at = entry.started_at;
        }
    }

    /// Reports `verdict` to the circuit breaker. Only the first verdict counts.
    #[inline]
    pub fn record(&mut self, verdict: Verdict) {
        self.record_outcome(verdict.into());
    }

    #[inline]
    fn record_outcome(&mut self, outcome: Outcome) {
        if let Some(BreakerCall { breaker, probe_round, started_at }) = self.breaker_call.take() {
            let now = breaker.clock.now();
            breaker.record_outcome(probe_round, outcome, now.saturating_sub(started_at), now);
        }
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if self.breaker_call.is_some() {
            self.record_outcome(if std::thread::panicking() { Outcome::Failure } else { Outcome::Cancelled });
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").finish_non_exhaustive()
    }
}
