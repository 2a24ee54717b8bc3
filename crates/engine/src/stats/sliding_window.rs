//! A one-second sliding window over a monotonic total.
//!
//! The window stores the value of the total at the start of each bucket. The amount in the window is
//! the total minus one such value, so nothing is ever reset. The stored values are monotonic too, which
//! lets any number of threads advance the window at once: a delayed thread can only write values that
//! have already been exceeded.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::types::clock::SECOND;

pub(super) struct SlidingWindow {
    /// The time at which the current bucket ends.
    bucket_end: AtomicU64,
    /// The total at the start of the oldest bucket in the window.
    base: AtomicU64,
    /// The time at which the oldest non-empty bucket leaves the window.
    next_expiry: AtomicU64,
    /// A ring buffer that spans two seconds, so that it includes the whole previous clock second.
    bucket_start_totals: Box<[AtomicU64]>,
}

impl SlidingWindow {
    pub(super) fn new(bucket_count: u32) -> Self {
        Self {
            bucket_end: AtomicU64::new(0),
            base: AtomicU64::new(0),
            next_expiry: AtomicU64::new(0),
            bucket_start_totals: (0..2 * bucket_count).map(|_| AtomicU64::new(0)).collect(),
        }
    }

    pub(super) fn bucket_count(&self) -> u64 {
        self.bucket_start_totals.len() as u64 / 2
    }

    /// Returns the number, counted from the epoch, of the bucket that contains `timestamp`.
    pub(super) fn find_bucket(&self, timestamp: u64) -> u64 {
        timestamp / (SECOND / self.bucket_count())
    }

    fn start_total(&self, bucket: u64) -> &AtomicU64 {
        &self.bucket_start_totals[(bucket % self.bucket_start_totals.len() as u64) as usize]
    }

    /// Advances the window to `now`, and returns the base to subtract from the total. Call this method
    /// before adding to the total.
    #[inline]
    pub(super) fn advance_to(&self, now: u64, read_total: impl FnOnce() -> u64) -> u64 {
        if now >= self.bucket_end.load(SeqCst) {
            self.rotate_buckets(now, read_total());
        }
        self.base.load(SeqCst)
    }

    /// `total` must be read before `bucket_end`: if `bucket_end` has not changed since that read, no
    /// thread has counted a call in a new bucket yet.
    #[cold]
    fn rotate_buckets(&self, now: u64, total: u64) {
        let bucket_count = self.bucket_count();
        let bucket_nanos = SECOND / bucket_count;
        let current_bucket = self.find_bucket(now);
        let first_new_bucket = self.bucket_end.load(SeqCst) / bucket_nanos;
        let first_stored_bucket = (current_bucket + 1).saturating_sub(2 * bucket_count);
        for bucket in first_new_bucket.max(first_stored_bucket)..=current_bucket {
            self.start_total(bucket).fetch_max(total, SeqCst);
        }
        let oldest_bucket = (current_bucket + 1).saturating_sub(bucket_count);
        let base = self.start_total(oldest_bucket).load(SeqCst);
        let first_non_empty_bucket = (oldest_bucket..current_bucket)
            .find(|bucket| self.start_total(bucket + 1).load(SeqCst) > base)
            .unwrap_or(current_bucket);
        // If another thread has advanced the window in the meantime, `base` may belong to a later bucket.
        if now >= self.bucket_end.load(SeqCst) {
            self.base.fetch_max(base, SeqCst);
            self.next_expiry.store((first_non_empty_bucket + bucket_count) * bucket_nanos, SeqCst);
            self.bucket_end.fetch_max((current_bucket + 1) * bucket_nanos, SeqCst);
        }
    }

    #[inline]
    pub(super) fn bucket_end(&self) -> u64 {
        self.bucket_end.load(SeqCst)
    }

    #[inline]
    pub(super) fn next_expiry(&self) -> u64 {
        self.next_expiry.load(SeqCst)
    }

    /// Returns the amount in the whole clock second before the second of `now`.
    pub(super) fn sum_previous_second(&self, now: u64) -> u64 {
        let first_bucket = now / SECOND * self.bucket_count();
        let end_total = self.start_total(first_bucket).load(SeqCst);
        // In a ring buffer of two seconds, one second later is the same slot as one second earlier.
        let start_total = self.start_total(first_bucket + self.bucket_count()).load(SeqCst);
        end_total.saturating_sub(start_total)
    }

    /// Returns the largest amount in one bucket of the window. `total` is the current total.
    pub(super) fn find_peak(&self, now: u64, total: u64) -> u64 {
        let current_bucket = self.find_bucket(now);
        let mut peak = 0;
        let mut end_total = total;
        for age in 0..self.bucket_count().min(current_bucket + 1) {
            let start_total = self.start_total(current_bucket - age).load(SeqCst);
            peak = peak.max(end_total.saturating_sub(start_total));
            end_total = start_total;
        }
        peak
    }
}
