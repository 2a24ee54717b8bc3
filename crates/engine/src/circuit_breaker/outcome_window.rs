//! The outcomes of a circuit breaker's recent calls.

use std::collections::VecDeque;
use std::ops::{AddAssign, SubAssign};

#[derive(Clone, Copy)]
pub(super) enum WindowSize {
    /// This many of the most recent calls.
    Calls(u64),
    /// The current bucket and the buckets before it. Buckets are aligned to the epoch.
    Time { bucket_count: u64, bucket_nanos: u64 },
}

#[derive(Clone, Copy, Default)]
pub(super) struct OutcomeCounts {
    pub(super) calls: u64,
    pub(super) failed: u64,
    pub(super) slow: u64,
}

impl OutcomeCounts {
    /// Whether no call has failed or been slow.
    #[inline]
    pub(super) fn is_healthy(self) -> bool {
        self.failed + self.slow == 0
    }
}

impl AddAssign for OutcomeCounts {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.failed += other.failed;
        self.slow += other.slow;
    }
}

impl SubAssign for OutcomeCounts {
    fn sub_assign(&mut self, other: Self) {
        self.calls -= other.calls;
        self.failed -= other.failed;
        self.slow -= other.slow;
    }
}

#[derive(Default)]
pub(super) struct OutcomeWindow {
    /// Oldest first. A count-based window has one bucket for each failed or slow call, and none for other calls.
    buckets: VecDeque<Bucket>,
    /// The sum of `buckets`.
    total: OutcomeCounts,
    /// The sequence number of the latest bucket or, in a count-based window, of the latest call.
    latest_sequence: u64,
}

struct Bucket {
    sequence: u64,
    counts: OutcomeCounts,
}

impl OutcomeWindow {
    /// Records the `healthy_calls` that ended since the last update, and then `call`. Returns the counts
    /// of the whole window.
    pub(super) fn record_calls(
        &mut self,
        size: WindowSize,
        healthy_calls: u64,
        call: OutcomeCounts,
        now: u64,
    ) -> OutcomeCounts {
        match size {
            WindowSize::Calls(call_count) => {
                self.latest_sequence += healthy_calls + 1;
                if !call.is_healthy() {
                    self.add_to_latest_bucket(call);
                }
                self.remove_expired(call_count);
                OutcomeCounts { calls: self.latest_sequence.min(call_count), ..self.total }
            }
            WindowSize::Time { bucket_count, bucket_nanos } => {
                self.add_to_latest_bucket(OutcomeCounts { calls: healthy_calls, ..OutcomeCounts::default() });
                self.latest_sequence = self.latest_sequence.max(now / bucket_nanos);
                self.add_to_latest_bucket(call);
                self.remove_expired(bucket_count);
                self.total
            }
        }
    }

    /// The time until which healthy calls belong to the latest bucket.
    pub(super) fn bucket_end(&self, size: WindowSize) -> u64 {
        match size {
            WindowSize::Calls(_) => u64::MAX,
            WindowSize::Time { bucket_nanos, .. } => (self.latest_sequence + 1) * bucket_nanos,
        }
    }

    fn add_to_latest_bucket(&mut self, counts: OutcomeCounts) {
        self.total += counts;
        match self.buckets.back_mut() {
            Some(bucket) if bucket.sequence == self.latest_sequence => bucket.counts += counts,
            _ => self.buckets.push_back(Bucket { sequence: self.latest_sequence, counts }),
        }
    }

    /// Removes the buckets that are at least `max_age` sequence numbers old.
    fn remove_expired(&mut self, max_age: u64) {
        while let Some(expired) = self.buckets.pop_front_if(|bucket| bucket.sequence + max_age <= self.latest_sequence)
        {
            self.total -= expired.counts;
        }
    }
}
