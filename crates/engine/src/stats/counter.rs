//! Counts the calls of one resource, origin or entrance.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use crate::stats::call_stats::Stats;
use crate::stats::counter_limits::{CounterLimits, LimitExceeded};
use crate::stats::sharded::{Shard, Sharded};
use crate::stats::sliding_window::SlidingWindow;
use crate::types::block_kind::BlockKind;
use crate::types::clock::{MILLISECOND, round_to_micros};
use crate::types::outcome::Outcome;

/// A counter enables sharding when this many calls complete, or are blocked, within `SHARDING_INTERVAL`.
const SHARDING_THRESHOLD: u64 = 1024;
const SHARDING_INTERVAL: u64 = 100 * MILLISECOND;

/// A set of monotonic totals. The permits in the sliding window and the calls in flight are both
/// differences from `passed`, so one compare-and-swap on `passed` enforces both limits.
///
/// Admission writes only the first cache line, which the end of a call does not access.
#[repr(C, align(64))]
pub(crate) struct Counter {
    passed: AtomicU64,
    window: SlidingWindow,
    /// The calls that acquired no permit. They are in flight without being included in `passed`.
    zero_permit_calls: AtomicU64,
    /// A recent result of `sum_released`. A stale value is too low, so it can only overstate the calls in flight.
    cached_released: AtomicU64,
    totals: Sharded<CallTotals>,
    /// The time at which a total in the shared shard last reached a multiple of `SHARDING_THRESHOLD`.
    threshold_reached_at: AtomicU64,
}

#[derive(Default)]
#[repr(C)]
struct CallTotals {
    completed: AtomicU64,
    response_micros: AtomicU64,
    failed: AtomicU64,
    /// The part of `passed` that is neither completed nor in flight: ignored and cancelled calls,
    /// and each call's permits after the first.
    uncounted: AtomicU64,
    blocked: [AtomicU64; BlockKind::ALL.len()],
}

impl Counter {
    pub(crate) fn new(bucket_count: u32) -> Self {
        Self {
            passed: AtomicU64::new(0),
            window: SlidingWindow::new(bucket_count),
            zero_permit_calls: AtomicU64::new(0),
            cached_released: AtomicU64::new(0),
            totals: Sharded::default(),
            threshold_reached_at: AtomicU64::new(0),
        }
    }

    /// Counts a call with `permit_count` permits, unless it would exceed `limits`.
    #[inline(always)]
    pub(crate) fn try_acquire(&self, permit_count: u32, limits: &CounterLimits, now: u64) -> Result<(), LimitExceeded> {
        let permit_count = u64::from(permit_count);
        let window_base = self.advance_window(now);
        if limits.has_any_limit() {
            let mut passed = self.passed.load(SeqCst);
            loop {
                self.check_totals(passed, window_base, permit_count, limits, now)?;
                match self.passed.compare_exchange_weak(passed, passed + permit_count, SeqCst, SeqCst) {
                    Ok(_) => break,
                    Err(current) => passed = current,
                }
            }
        } else {
            self.passed.fetch_add(permit_count, SeqCst);
        }
        if permit_count != 1 {
            self.count_as_one_in_flight(permit_count);
        }
        Ok(())
    }

    /// Checks a call with `permit_count` permits against `limits`, without counting it.
    #[inline]
    pub(crate) fn check_limits(
        &self,
        permit_count: u32,
        limits: &CounterLimits,
        now: u64,
    ) -> Result<(), LimitExceeded> {
        let window_base = self.advance_window(now);
        self.check_totals(self.passed.load(SeqCst), window_base, permit_count.into(), limits, now)
    }

    /// Advances the sliding window to `now`, and returns the value of `passed` at the start of the window.
    #[inline]
    fn advance_window(&self, now: u64) -> u64 {
        self.window.advance_to(now, || self.passed.load(SeqCst))
    }

    #[inline(always)]
    fn check_totals(
        &self,
        passed: u64,
        window_base: u64,
        permit_count: u64,
        limits: &CounterLimits,
        now: u64,
    ) -> Result<(), LimitExceeded> {
        if passed.saturating_sub(window_base) + permit_count > limits.passes.max {
            let can_pass_later = permit_count <= limits.passes.max;
            let retry_after_nanos =
                if can_pass_later { self.window.next_expiry().saturating_sub(now).max(1) } else { 0 };
            return Err(LimitExceeded { rule_id: limits.passes.rule_id, retry_after_nanos });
        }
        if limits.has_concurrency_limit() { self.check_concurrency(passed, permit_count, limits) } else { Ok(()) }
    }

    #[inline]
    fn check_concurrency(&self, passed: u64, permit_count: u64, limits: &CounterLimits) -> Result<(), LimitExceeded> {
        let find_exceeded_rule = |released: u64| {
            let others_in_flight = (passed + self.zero_permit_calls.load(SeqCst)).saturating_sub(released);
            if others_in_flight + permit_count > limits.in_flight.max {
                Some(limits.in_flight.rule_id)
            } else if others_in_flight > limits.others_in_flight.max {
                Some(limits.others_in_flight.rule_id)
            } else {
                None
            }
        };
        // Summing costs a cache miss for each shard, so it is skipped if the cached sum admits the call.
        if find_exceeded_rule(self.cached_released.load(SeqCst)).is_none() {
            return Ok(());
        }
        let released = self.sum_released();
        if let Some(rule_id) = find_exceeded_rule(released) {
            return Err(LimitExceeded { rule_id, retry_after_nanos: 0 });
        }
        self.cached_released.fetch_max(released, SeqCst);
        Ok(())
    }

    #[cold]
    fn count_as_one_in_flight(&self, permit_count: u64) {
        let shard = self.totals.current_shard();
        if permit_count == 0 {
            self.zero_permit_calls.fetch_add(1, SeqCst);
        } else {
            shard.fetch_add(&shard.totals.uncounted, permit_count - 1);
        }
    }

    /// Records the end of an admitted call.
    #[inline(always)]
    pub(crate) fn record_outcome(&self, outcome: Outcome, elapsed_nanos: u64, now: u64) {
        let shard = self.totals.current_shard();
        if !outcome.is_completed() {
            shard.fetch_add(&shard.totals.uncounted, 1);
            return;
        }
        shard.fetch_add(&shard.totals.response_micros, round_to_micros(elapsed_nanos));
        self.add_to_total(&shard, &shard.totals.completed, 1, now);
        if outcome == Outcome::Failure {
            shard.fetch_add(&shard.totals.failed, 1);
        }
    }

    #[inline]
    pub(crate) fn record_block(&self, kind: BlockKind, permit_count: u32, now: u64) {
        let shard = self.totals.current_shard();
        self.add_to_total(&shard, &shard.totals.blocked[kind as usize], permit_count.into(), now);
    }

    /// Adds `amount` to `total`, and enables sharding if the rate of additions is high.
    #[inline]
    fn add_to_total(&self, shard: &Shard<'_, CallTotals>, total: &AtomicU64, amount: u64, now: u64) {
        let previous_total = shard.fetch_add(total, amount);
        let reaches_threshold = shard.is_shared && previous_total % SHARDING_THRESHOLD == SHARDING_THRESHOLD - 1;
        if reaches_threshold && now.saturating_sub(self.threshold_reached_at.swap(now, SeqCst)) < SHARDING_INTERVAL {
            self.totals.enable_sharding();
        }
    }

    #[inline]
    pub(super) fn is_sharded(&self) -> bool {
        self.totals.is_sharded()
    }

    /// Returns the part of `passed` plus `zero_permit_calls` that is not in flight.
    fn sum_released(&self) -> u64 {
        self.sum_completed() + self.totals.sum_shards(|totals| &totals.uncounted)
    }

    pub(super) fn sum_completed(&self) -> u64 {
        self.totals.sum_shards(|totals| &totals.completed)
    }

    pub(super) fn sum_response_micros(&self) -> u64 {
        self.totals.sum_shards(|totals| &totals.response_micros)
    }

    pub(crate) fn count_in_flight(&self) -> u64 {
        (self.passed.load(SeqCst) + self.zero_permit_calls.load(SeqCst)).saturating_sub(self.sum_released())
    }

    pub(crate) fn was_called(&self) -> bool {
        self.passed.load(SeqCst) > 0 || self.read_stats() != Stats::default()
    }

    /// Returns the permits that passed in the sliding window.
    pub(crate) fn count_window_passes(&self, now: u64) -> u64 {
        let window_base = self.advance_window(now);
        self.passed.load(SeqCst).saturating_sub(window_base)
    }

    /// Returns the permits that passed in the whole clock second before the second of `now`.
    pub(crate) fn count_previous_second_passes(&self, now: u64) -> u64 {
        self.advance_window(now);
        self.window.sum_previous_second(now)
    }

    pub(crate) fn read_stats(&self) -> Stats {
        // The totals are read in the reverse order of their updates, so that no total exceeds one that includes it.
        let failed = self.totals.sum_shards(|totals| &totals.failed);
        let completed = self.sum_completed();
        Stats {
            failed,
            completed,
            total_time: Duration::from_micros(self.sum_response_micros()),
            in_flight: self.count_in_flight(),
            passed: self.passed.load(SeqCst),
            blocked: std::array::from_fn(|kind| self.totals.sum_shards(|totals| &totals.blocked[kind])),
        }
    }
}
