//! The statistics of all inbound calls together, which system rules read.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::stats::counter::Counter;
use crate::stats::sliding_window::SlidingWindow;
use crate::types::clock::{MILLISECOND, SECOND, round_to_micros};
use crate::types::outcome::Outcome;

/// Java clamps the minimum response time to this range.
const MIN_TIME_MICROS: RangeInclusive<u64> = 1_000..=5_000_000;
/// Divides every bucket length. A timestamp in this unit leaves `TIME_BITS` bits of a `u64` free.
const TIMESTAMP_UNIT: u64 = 5 * MILLISECOND;
const TIME_BITS: u32 = 23;
const TIME_MASK: u64 = (1 << TIME_BITS) - 1;

pub(crate) struct InboundStats {
    pub(crate) counter: Counter,
    completion_window: SlidingWindow,
    response_micros_window: SlidingWindow,
    /// One packed value for each bucket. The high bits are the bucket's end in units of `TIMESTAMP_UNIT`,
    /// and the low `TIME_BITS` bits are its minimum response time, inverted. Both a later bucket and a
    /// shorter time make the value larger, so `fetch_max` updates it correctly.
    packed_min_times: Box<[AtomicU64]>,
    /// The largest value in `packed_min_times`.
    latest_packed_min_time: AtomicU64,
}

/// The totals at the start of the sliding windows.
struct WindowBases {
    completed: u64,
    response_micros: u64,
}

impl InboundStats {
    pub(crate) fn new(bucket_count: u32) -> Self {
        Self {
            counter: Counter::new(bucket_count),
            completion_window: SlidingWindow::new(bucket_count),
            response_micros_window: SlidingWindow::new(bucket_count),
            packed_min_times: (0..bucket_count).map(|_| AtomicU64::new(0)).collect(),
            latest_packed_min_time: AtomicU64::new(0),
        }
    }

    #[inline]
    fn advance_windows(&self, now: u64) -> WindowBases {
        WindowBases {
            completed: self.completion_window.advance_to(now, || self.counter.sum_completed()),
            response_micros: self.response_micros_window.advance_to(now, || self.counter.sum_response_micros()),
        }
    }

    /// Records the end of an admitted inbound call.
    pub(crate) fn record_outcome(&self, outcome: Outcome, elapsed_nanos: u64, now: u64) {
        self.advance_windows(now);
        self.counter.record_outcome(outcome, elapsed_nanos, now);
        if !outcome.is_completed() {
            return;
        }
        let micros = round_to_micros(elapsed_nanos).clamp(*MIN_TIME_MICROS.start(), *MIN_TIME_MICROS.end());
        let packed_time = (self.completion_window.bucket_end() / TIMESTAMP_UNIT) << TIME_BITS | (TIME_MASK - micros);
        // Finding the bucket takes divisions, and few calls set a new minimum.
        if packed_time > self.latest_packed_min_time.load(SeqCst) {
            self.latest_packed_min_time.fetch_max(packed_time, SeqCst);
            let index = self.completion_window.find_bucket(now) as usize % self.packed_min_times.len();
            self.packed_min_times[index].fetch_max(packed_time, SeqCst);
        }
    }

    /// Returns the mean response time in the sliding window, in milliseconds.
    pub(crate) fn compute_mean_millis(&self, now: u64) -> f64 {
        let bases = self.advance_windows(now);
        let response_micros = self.counter.sum_response_micros().saturating_sub(bases.response_micros);
        match self.counter.sum_completed().saturating_sub(bases.completed) {
            0 => 0.0,
            completed => response_micros as f64 / 1000.0 / completed as f64,
        }
    }

    /// Estimates the sustainable number of calls in flight, as the peak completion rate times the
    /// minimum response time in the sliding window.
    pub(crate) fn estimate_capacity(&self, now: u64) -> f64 {
        self.advance_windows(now);
        let window = &self.completion_window;
        let window_end = window.bucket_end() / TIMESTAMP_UNIT;
        let peak_per_second = window.find_peak(now, self.counter.sum_completed()).max(1) * window.bucket_count();
        let min_micros = self
            .packed_min_times
            .iter()
            .map(|packed_time| packed_time.load(SeqCst))
            .filter(|packed_time| (packed_time >> TIME_BITS) + SECOND / TIMESTAMP_UNIT > window_end)
            .map(|packed_time| TIME_MASK - (packed_time & TIME_MASK))
            .fold(*MIN_TIME_MICROS.end(), u64::min);
        peak_per_second as f64 * (min_micros as f64 / 1000.0) / 1000.0
    }
}
