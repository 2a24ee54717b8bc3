//! The statistics of a resource's last 60 seconds.
//!
//! No timer samples the counter. The first call in a new second closes the previous second, as the
//! difference between two readings of the totals, so every call belongs to exactly one second.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::stats::call_stats::{Second, Stats};
use crate::stats::counter::Counter;
use crate::stats::histogram::Histogram;
use crate::stats::sharded::Sharded;
use crate::types::clock::{SECOND, round_to_micros};
use crate::types::outcome::Outcome;

const RETENTION_SECONDS: u64 = 60;

#[repr(C)]
pub(crate) struct History {
    /// The time at which the open second ends.
    open_second_end: AtomicU64,
    response_times: Sharded<HistogramBuckets>,
    closed: Mutex<ClosedSeconds>,
}

struct HistogramBuckets([AtomicU64; Histogram::BUCKET_COUNT]);

impl Default for HistogramBuckets {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }
}

struct ClosedSeconds {
    /// Sorted from oldest to newest.
    seconds: VecDeque<ClosedSecond>,
    /// The totals at the start of the open second.
    end_totals: Summary,
    /// The totals at the start of the oldest element of `seconds`.
    start_totals: Summary,
}

struct ClosedSecond {
    /// The number of seconds since the epoch, in engine time.
    epoch_second: u64,
    summary: Summary,
}

/// The statistics and the response times of one time range.
#[derive(Clone, Default)]
pub(crate) struct Summary {
    pub(crate) stats: Stats,
    pub(crate) response_times: Histogram,
}

/// The result of [`History::read_since`].
#[derive(Default)]
pub(crate) struct HistoryReading {
    /// The requested seconds.
    pub(crate) seconds: Vec<Second>,
    /// The sum of all retained seconds.
    pub(crate) minute: Summary,
}

impl History {
    pub(crate) fn new(counter: &Counter, now: u64) -> Self {
        let totals = Summary { stats: counter.read_stats(), response_times: Histogram::default() };
        let closed = ClosedSeconds { seconds: VecDeque::new(), start_totals: totals.clone(), end_totals: totals };
        Self {
            open_second_end: AtomicU64::new((now / SECOND + 1) * SECOND),
            response_times: Sharded::default(),
            closed: Mutex::new(closed),
        }
    }

    /// Closes the open second if it has ended by `now`.
    #[inline]
    pub(crate) fn advance_to(&self, counter: &Counter, now: u64) {
        if now >= self.open_second_end.load(SeqCst) {
            self.close_second(counter, now);
        }
    }

    /// Records the response time of a completed call. The histogram becomes sharded when `counter` does.
    #[inline]
    pub(crate) fn record_outcome(&self, counter: &Counter, outcome: Outcome, elapsed_nanos: u64) {
        if outcome.is_completed() {
            if counter.is_sharded() && !self.response_times.is_sharded() {
                self.response_times.enable_sharding();
            }
            let shard = self.response_times.current_shard();
            shard.fetch_add(&shard.totals.0[Histogram::find_bucket(round_to_micros(elapsed_nanos))], 1);
        }
    }

    #[cold]
    fn close_second(&self, counter: &Counter, now: u64) {
        let closed = &mut *self.closed.lock();
        let open_second = self.open_second_end.load(SeqCst) / SECOND - 1;
        let current_second = now / SECOND;
        if current_second <= open_second {
            return;
        }
        let totals = counter.read_stats();
        let stats = totals.subtract_totals(&closed.end_totals.stats);
        closed.end_totals.stats = totals;
        let has_activity = stats != Stats { in_flight: stats.in_flight, ..Stats::default() };
        if has_activity {
            let total_times = self.sum_response_times();
            let response_times = total_times.subtract_counts(&closed.end_totals.response_times);
            closed.end_totals.response_times = total_times;
            closed
                .seconds
                .push_back(ClosedSecond { epoch_second: open_second, summary: Summary { stats, response_times } });
        }
        closed.remove_expired(current_second);
        self.open_second_end.store((current_second + 1) * SECOND, SeqCst);
    }

    fn sum_response_times(&self) -> Histogram {
        (0..Histogram::BUCKET_COUNT)
            .map(|bucket| (bucket as u8, self.response_times.sum_shards(|buckets| &buckets.0[bucket])))
            .collect()
    }

    /// Returns the closed seconds that start at or after `since`, and the sum of all closed seconds.
    pub(crate) fn read_since(
        &self,
        since: SystemTime,
        counter: &Counter,
        now: u64,
        wall_offset_seconds: i64,
    ) -> HistoryReading {
        self.advance_to(counter, now);
        let ClosedSeconds { seconds, end_totals, start_totals } = &*self.closed.lock();
        let compute_start = |second: &ClosedSecond| {
            SystemTime::UNIX_EPOCH + Duration::from_secs(second.epoch_second.saturating_add_signed(wall_offset_seconds))
        };
        let first_index = seconds.partition_point(|second| compute_start(second) < since);
        let requested_seconds = seconds.range(first_index..).map(|second| Second {
            start: compute_start(second),
            stats: second.summary.stats,
            times: second.summary.response_times.clone(),
        });
        HistoryReading {
            seconds: requested_seconds.collect(),
            minute: Summary {
                stats: end_totals.stats.subtract_totals(&start_totals.stats),
                response_times: end_totals.response_times.subtract_counts(&start_totals.response_times),
            },
        }
    }

    /// Whether the history is empty, and no started call will add to it.
    pub(crate) fn is_idle(&self, counter: &Counter) -> bool {
        let closed = self.closed.lock();
        let totals = &closed.end_totals.stats;
        closed.seconds.is_empty() && totals.in_flight == 0 && *totals == counter.read_stats()
    }
}

impl ClosedSeconds {
    fn remove_expired(&mut self, current_second: u64) {
        let is_expired = |second: &mut ClosedSecond| second.epoch_second + RETENTION_SECONDS < current_second;
        while let Some(ClosedSecond { summary, .. }) = self.seconds.pop_front_if(is_expired) {
            self.start_totals.stats = summary.stats.add_totals(&self.start_totals.stats);
            self.start_totals.response_times.merge(&summary.response_times);
        }
    }
}
