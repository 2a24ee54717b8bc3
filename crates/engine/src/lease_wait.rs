//! Waits for the lease of a cluster quota.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};

use tokio::time::Instant;

use crate::blocked::Blocked;
use crate::types::quota::{LeaseMissAction, Quota};

/// One call's wait for the tokens of rules in cluster mode. [`Call::enter`](crate::Call::enter) and
/// [`Call::run`](crate::Call::run) use it as follows:
///
/// ```
/// # async fn example(call: tidegate_engine::Call<'_>) {
/// let mut lease_wait = tidegate_engine::quota::LeaseWait::default();
/// let result = loop {
///     match call.leasing(&lease_wait).reserve() {
///         Err(blocked) if blocked.awaits_lease() => lease_wait.wait(&blocked).await,
///         decision => break decision,
///     }
/// };
/// # }
/// ```
#[derive(Debug, Default)]
pub struct LeaseWait {
    active_wait: Option<ActiveWait>,
    /// Set once the deadline has passed.
    timeout_action: Option<LeaseMissAction>,
}

#[derive(Clone, Copy, Debug)]
struct ActiveWait {
    deadline: Instant,
    /// The quota's response count when the wait began.
    initial_response_count: u64,
}

/// Unparks a thread that waits for a lease.
struct ThreadWaker(Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl LeaseWait {
    #[inline]
    pub(crate) fn lease_miss_action(&self) -> LeaseMissAction {
        self.timeout_action.unwrap_or(LeaseMissAction::Wait)
    }

    /// Waits until the lease request for `blocked` succeeds or fails, or until the quota's timeout has
    /// elapsed since the first wait. After that timeout, the next admission is final. Returns immediately
    /// unless `blocked` [awaits a lease](Blocked::awaits_lease).
    ///
    /// Dropping the future does not cancel the lease request or reset the timeout.
    ///
    /// # Panics
    ///
    /// Panics if it must wait outside a tokio runtime that has its timer enabled.
    pub async fn wait(&mut self, blocked: &Blocked) {
        let Some(quota) = blocked.awaited_quota() else { return };
        let deadline = self.get_or_start_deadline(quota);
        let mut unregistered_quota = Some(quota);
        let wakeup = std::future::poll_fn(|context| match unregistered_quota.take() {
            Some(quota) => {
                quota.register_waker(context.waker().clone());
                Poll::Pending
            }
            None => Poll::Ready(()),
        });
        let _ = tokio::time::timeout_at(deadline, wakeup).await;
        self.update_timeout_action(quota);
    }

    /// Like [`wait`](Self::wait), but blocks the thread.
    pub(crate) fn wait_blocking(&mut self, blocked: &Blocked) {
        let Some(quota) = blocked.awaited_quota() else { return };
        let deadline = self.get_or_start_deadline(quota);
        quota.register_waker(Waker::from(Arc::new(ThreadWaker(thread::current()))));
        thread::park_timeout(deadline - Instant::now());
        self.update_timeout_action(quota);
    }

    fn get_or_start_deadline(&mut self, quota: &dyn Quota) -> Instant {
        let wait = self.active_wait.get_or_insert_with(|| ActiveWait {
            deadline: Instant::now() + quota.timeout(),
            initial_response_count: quota.response_count(),
        });
        wait.deadline
    }

    fn update_timeout_action(&mut self, quota: &dyn Quota) {
        let Some(wait) = self.active_wait else { return };
        if Instant::now() < wait.deadline {
            return;
        }
        let has_new_response = quota.response_count() != wait.initial_response_count;
        self.timeout_action =
            Some(if has_new_response { LeaseMissAction::BlockAfterTimeout } else { LeaseMissAction::FallBack });
    }
}
