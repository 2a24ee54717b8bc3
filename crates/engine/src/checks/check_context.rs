//! The input of a check for one call.

use crate::context::EngineContext;
use crate::types::call_info::CallInfo;

/// What happens to a call that a queueing rule would delay.
#[derive(Clone, Copy)]
pub(crate) enum QueueMode {
    /// The call is blocked, and takes no slot in the queue.
    Block,
    /// The call is admitted with a delay.
    Wait,
}

/// The state of one call while the checks run.
pub(crate) struct CheckContext<'a> {
    pub(crate) call: &'a CallInfo<'a>,
    pub(crate) engine: &'a EngineContext,
    pub(crate) now: u64,
    pub(crate) queue_mode: QueueMode,
    /// The longest delay that a queue has imposed on the call so far.
    pub(crate) wait_nanos: &'a mut u64,
}

impl CheckContext<'_> {
    /// Extends the delay of the call so that it starts no earlier than `start_at`.
    pub(crate) fn delay_until(&mut self, start_at: u64) {
        *self.wait_nanos = (start_at - self.now).max(*self.wait_nanos);
    }
}
