//! Decides whether a failed attempt is retried, and after which delay.

use std::time::Duration;

use tidegate_engine::policies::{Policies, RetryBudget};
use tidegate_rules::{Retry, RetryStrategy};

/// The upper bound of an exponential backoff, before jitter is applied.
const MAX_BACKOFF: Duration = Duration::from_secs(60);
const MIN_DELAY: Duration = Duration::from_millis(1);

/// Whether a retry is charged to the retry budget.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RetryCost {
    Budgeted,
    /// The retry adds no load, for example because the previous attempt was never sent.
    #[cfg(feature = "client")]
    Free,
}

/// The retry state of one call.
pub(crate) struct Retries<'a> {
    policy: &'a Retry,
    budget: &'a RetryBudget,
    policies: &'a Policies,
    retry_count: u32,
}

impl<'a> Retries<'a> {
    /// Counts a call in `budget` and returns its retry state. Returns `None` without a retry policy.
    #[inline]
    pub(crate) fn start_call(policies: &'a Policies, budget: &'a RetryBudget) -> Option<Self> {
        let policy = policies.retry()?;
        budget.record_call(policies.now());
        Some(Self { policy, budget, policies, retry_count: 0 })
    }

    /// Like `start_call`, for a command. A command uses the budget of its retry policy.
    #[inline]
    pub(crate) fn start_command(policies: &'a Policies) -> Option<Self> {
        Self::start_call(policies, policies.retry_budget()?)
    }

    /// Whether `maxAttempts` allows another retry.
    pub(crate) fn has_remaining(&self) -> bool {
        self.retry_count < self.policy.max_attempts
    }

    /// Whether `retryOnSame` sends the current retry to the instance of the previous attempt.
    #[cfg(feature = "client")]
    pub(crate) fn is_on_same_instance(&self) -> bool {
        (1..=self.policy.retry_on_same).contains(&self.retry_count)
    }

    /// Consumes one retry and returns its delay, or `None` if `maxAttempts` or the retry budget is exhausted.
    pub(crate) fn consume_retry(&mut self, cost: RetryCost) -> Option<Duration> {
        if !self.has_remaining() {
            return None;
        }
        if cost == RetryCost::Budgeted && !self.budget.try_acquire(self.policies.now()) {
            return None;
        }
        let delay = self.compute_delay();
        self.retry_count += 1;
        Some(delay.max(MIN_DELAY))
    }

    fn compute_delay(&self) -> Duration {
        let policy = self.policy;
        match policy.retry_strategy {
            RetryStrategy::FixedInterval => Duration::from_millis(policy.wait_duration),
            RetryStrategy::RandomBackoff => {
                let growth_factor = policy.multiplier.powf(self.retry_count.into());
                let mean_millis = (policy.initial_interval as f64 * growth_factor).min(MAX_BACKOFF.as_millis() as f64);
                let jitter_factor = 1.0 + policy.randomization_factor * (2.0 * fastrand::f64() - 1.0);
                Duration::from_millis((mean_millis * jitter_factor) as u64)
            }
        }
    }
}
