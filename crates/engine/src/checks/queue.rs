//! Even spacing of calls, for flow rules and hot-parameter rules.

use crate::checks::check_context::{CheckContext, QueueMode};
use crate::types::clock::SECOND;

/// One call's request for a slot in a queue.
///
/// A call reserves a slot in every queue on arrival, and waits for the latest slot. Reserving from the
/// end of an earlier wait would delay all other calls behind a call that has not reached the queue yet.
pub(super) struct QueueSlot {
    now: u64,
    /// The minimum interval between the previous call and this call.
    interval_nanos: u64,
    /// The latest permitted start. As in Java, a queue's maximum wait is added to the waits of earlier queues.
    deadline: u64,
}

impl QueueSlot {
    /// Creates a request to a queue that grants `rate` permits every `period_seconds`.
    ///
    /// The interval is in nanoseconds, because Java's milliseconds turn a rate of 1,500 per second into 1,000.
    pub(super) fn new(context: &CheckContext<'_>, rate: f64, period_seconds: u32, max_wait_nanos: u64) -> Self {
        let interval_nanos =
            (SECOND as f64 * f64::from(context.call.count) * f64::from(period_seconds) / rate).round() as u64;
        let timeout_nanos = match context.queue_mode {
            QueueMode::Block => 0,
            QueueMode::Wait => *context.wait_nanos + max_wait_nanos,
        };
        Self { now: context.now, interval_nanos, deadline: context.now + timeout_nanos }
    }

    /// Returns the start time of this call after a call that starts at `previous_start`, which is 0 if
    /// there is no such call. If the start time is after the deadline, the error is the excess in nanoseconds.
    pub(super) fn schedule_after(&self, previous_start: u64) -> Result<u64, u64> {
        let start_at = match previous_start {
            0 => self.now,
            _ => previous_start.saturating_add(self.interval_nanos).max(self.now),
        };
        if start_at <= self.deadline { Ok(start_at) } else { Err(start_at - self.deadline) }
    }
}
