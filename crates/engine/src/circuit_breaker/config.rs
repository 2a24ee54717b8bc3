//! The parameters of a circuit breaker, from a Sentinel rule or a ServiceComb policy.

use tidegate_rules::{BreakerPolicy, DegradeGrade, DegradeRule, WindowType};

use crate::circuit_breaker::outcome_window::{OutcomeCounts, WindowSize};
use crate::types::clock::{MILLISECOND, SECOND};
use crate::types::outcome::Outcome;

pub(crate) struct BreakerConfig {
    pub(super) window_size: WindowSize,
    min_calls: u64,
    threshold: Threshold,
    counts_failures: bool,
    /// A call that takes longer than this is slow. If it is `None`, no call is slow.
    slow_call_nanos: Option<u64>,
    /// How long the circuit breaker stays open before it admits probes.
    pub(super) open_nanos: u64,
    pub(super) probes_per_round: u32,
    /// The number of probe results after which the circuit breaker closes or opens again.
    pub(super) required_probe_results: u64,
}

/// The condition that opens the circuit breaker. Sentinel's rules count either failed or slow calls, never both.
enum Threshold {
    Ratio(f64),
    Count(f64),
    Percentages { failed: f32, slow: f32 },
}

impl From<&DegradeRule> for BreakerConfig {
    fn from(rule: &DegradeRule) -> Self {
        let threshold = match rule.grade {
            DegradeGrade::SlowRatio => Threshold::Ratio(rule.slow_ratio_threshold),
            DegradeGrade::ErrorRatio => Threshold::Ratio(rule.count),
            DegradeGrade::ErrorCount => Threshold::Count(rule.count),
        };
        let counts_slow_calls = rule.grade == DegradeGrade::SlowRatio;
        let bucket_nanos = u64::from(rule.stat_interval_ms) * MILLISECOND;
        Self {
            window_size: WindowSize::Time { bucket_count: 1, bucket_nanos },
            min_calls: rule.min_request_amount.into(),
            threshold,
            counts_failures: !counts_slow_calls,
            slow_call_nanos: counts_slow_calls.then(|| (rule.count.round() as u64).saturating_mul(MILLISECOND)),
            open_nanos: u64::from(rule.time_window) * SECOND,
            probes_per_round: 1,
            required_probe_results: 1,
        }
    }
}

impl From<&BreakerPolicy> for BreakerConfig {
    fn from(policy: &BreakerPolicy) -> Self {
        let size = u64::from(policy.sliding_window_size);
        let window_size = match policy.sliding_window_type {
            WindowType::CountBased => WindowSize::Calls(size),
            WindowType::TimeBased => WindowSize::Time { bucket_count: size, bucket_nanos: SECOND },
        };
        let configured_min_calls = u64::from(policy.minimum_number_of_calls);
        let min_calls = match window_size {
            WindowSize::Calls(call_count) => configured_min_calls.min(call_count),
            WindowSize::Time { .. } => configured_min_calls,
        };
        let probes_per_round = policy.permitted_number_of_calls_in_half_open_state;
        Self {
            window_size,
            min_calls,
            threshold: Threshold::Percentages {
                failed: policy.failure_rate_threshold as f32,
                slow: policy.slow_call_rate_threshold as f32,
            },
            counts_failures: true,
            slow_call_nanos: Some(policy.slow_call_duration_threshold * MILLISECOND),
            // The circuit breaker is still open at the deadline itself.
            open_nanos: policy.wait_duration_in_open_state * MILLISECOND + 1,
            probes_per_round,
            required_probe_results: configured_min_calls.min(probes_per_round.into()),
        }
    }
}

impl BreakerConfig {
    /// Returns the counts that one call adds to the window, or `None` if its outcome does not count.
    #[inline]
    pub(super) fn classify_outcome(&self, outcome: Outcome, elapsed_nanos: u64) -> Option<OutcomeCounts> {
        let is_slow = self.slow_call_nanos.is_some_and(|limit| elapsed_nanos > limit);
        let is_failed = self.counts_failures && outcome == Outcome::Failure;
        let is_counted = outcome.is_completed() || (outcome == Outcome::Cancelled && is_slow);
        is_counted.then_some(OutcomeCounts { calls: 1, failed: is_failed.into(), slow: is_slow.into() })
    }

    pub(super) fn should_open(&self, window_counts: OutcomeCounts) -> bool {
        window_counts.calls >= self.min_calls && self.exceeds_threshold(window_counts)
    }

    pub(super) fn should_reopen(&self, probe_outcomes: OutcomeCounts) -> bool {
        match self.threshold {
            Threshold::Percentages { .. } => self.exceeds_threshold(probe_outcomes),
            // One error does not exceed a count of five, but a failed probe must reopen Sentinel's circuit breaker.
            Threshold::Ratio(_) | Threshold::Count(_) => !probe_outcomes.is_healthy(),
        }
    }

    fn exceeds_threshold(&self, counts: OutcomeCounts) -> bool {
        let unhealthy_calls = counts.failed + counts.slow;
        if unhealthy_calls == 0 {
            return false;
        }
        let to_percentage = |count: u64| count as f32 * 100.0 / counts.calls as f32;
        match self.threshold {
            // A ratio of 1 cannot be exceeded, so reaching it opens the circuit breaker.
            Threshold::Ratio(ratio) => {
                unhealthy_calls == counts.calls || unhealthy_calls as f64 / counts.calls as f64 > ratio
            }
            Threshold::Count(count) => unhealthy_calls as f64 > count,
            Threshold::Percentages { failed, slow } => {
                to_percentage(counts.failed) >= failed || to_percentage(counts.slow) >= slow
            }
        }
    }
}
