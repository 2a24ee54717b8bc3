//! The statistics that the engine reports.

use std::time::{Duration, SystemTime};

use crate::stats::histogram::Histogram;
use crate::types::block_kind::BlockKind;

/// The statistics of a resource's calls, in total or in one [`Second`].
///
/// `passed` and the blocked totals count permits, so a call with a count of 3 adds 3. The other totals count calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The permits of the admitted calls.
    pub passed: u64,
    /// The calls that ended in success or failure. Ignored and cancelled calls are excluded.
    pub completed: u64,
    /// The calls that ended in failure.
    pub failed: u64,
    /// The calls that are admitted and have not ended, including calls that wait in a queue.
    pub in_flight: u64,
    /// The sum of the response times of the completed calls.
    pub total_time: Duration,
    pub(crate) blocked: [u64; BlockKind::ALL.len()],
}

impl Stats {
    /// The permits of the calls that any kind of check blocked.
    pub fn blocked(&self) -> u64 {
        self.blocked.iter().sum()
    }

    /// The permits of the calls that a check of `kind` blocked.
    pub fn blocked_by(&self, kind: BlockKind) -> u64 {
        self.blocked[kind as usize]
    }

    /// The mean response time, or `None` if no call has completed.
    pub fn mean_time(&self) -> Option<Duration> {
        self.total_time.as_nanos().checked_div(self.completed.into()).map(Duration::from_nanos_u128)
    }

    /// Returns the increase of each total since `earlier`, with the `in_flight` of `self`.
    pub(crate) fn subtract_totals(&self, earlier: &Self) -> Self {
        self.combine_totals(earlier, u64::saturating_sub, Duration::saturating_sub)
    }

    /// Returns the sum of each total and that of `earlier`, with the `in_flight` of `self`.
    pub(crate) fn add_totals(&self, earlier: &Self) -> Self {
        self.combine_totals(earlier, u64::saturating_add, Duration::saturating_add)
    }

    fn combine_totals(
        &self,
        other: &Self,
        combine_counts: fn(u64, u64) -> u64,
        combine_times: fn(Duration, Duration) -> Duration,
    ) -> Self {
        Self {
            passed: combine_counts(self.passed, other.passed),
            completed: combine_counts(self.completed, other.completed),
            failed: combine_counts(self.failed, other.failed),
            in_flight: self.in_flight,
            total_time: combine_times(self.total_time, other.total_time),
            blocked: std::array::from_fn(|kind| combine_counts(self.blocked[kind], other.blocked[kind])),
        }
    }
}

/// One finished second in which a resource had activity.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Second {
    /// The start of the second, according to the current wall clock.
    pub start: SystemTime,
    /// The statistics of the second. `in_flight` is the value at the end of the second.
    pub stats: Stats,
    /// The response times of the calls that completed in the second.
    pub times: Histogram,
}
