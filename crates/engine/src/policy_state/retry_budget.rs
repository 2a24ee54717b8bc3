//! The limit on retries. It is in the engine because a policy's budget survives a swap.

use std::fmt;

use crate::stats::counter::Counter;
use crate::stats::counter_limits::CounterLimits;

/// Any second allows `MIN_RETRIES`, plus one retry for every `CALLS_PER_RETRY` calls.
const MIN_RETRIES: u64 = 10;
const CALLS_PER_RETRY: u64 = 5;
/// The number of buckets in the sliding windows of calls and retries.
const BUCKET_COUNT: u32 = 10;

/// Keeps retries from multiplying the load on a failing upstream.
pub struct RetryBudget {
    calls: Counter,
    retries: Counter,
}

impl RetryBudget {
    /// Counts a call at `now`, which comes from [`Policies::now`](crate::policies::Policies::now).
    #[inline]
    pub fn record_call(&self, now: u64) {
        let _ = self.calls.try_acquire(1, &CounterLimits::NONE, now);
    }

    /// Consumes one retry at `now`. Returns `false` if the budget is exhausted.
    pub fn try_acquire(&self, now: u64) -> bool {
        let mut limits = CounterLimits::NONE;
        limits.passes.lower_to(MIN_RETRIES + self.calls.count_window_passes(now) / CALLS_PER_RETRY, 0);
        self.retries.try_acquire(1, &limits, now).is_ok()
    }
}

impl Default for RetryBudget {
    fn default() -> Self {
        Self { calls: Counter::new(BUCKET_COUNT), retries: Counter::new(BUCKET_COUNT) }
    }
}

impl fmt::Debug for RetryBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryBudget").finish_non_exhaustive()
    }
}
