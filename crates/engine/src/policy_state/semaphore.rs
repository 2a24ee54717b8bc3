//! The semaphore of a bulkhead. Each caller passes the limit, so the limit can change while permits are held.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

#[derive(Default)]
pub(crate) struct Semaphore {
    in_flight: AtomicU32,
    waiter_count: AtomicU32,
    permit_released: Notify,
}

/// A permit for one call in flight, which is released on drop.
pub(crate) struct SemaphorePermit(Arc<Semaphore>);

/// Removes a waiter from `waiter_count` when its wait ends or is cancelled.
struct WaiterGuard<'a>(&'a Semaphore);

impl Semaphore {
    /// Acquires a permit, unless `limit` permits are held or other calls are waiting for one.
    #[inline]
    pub(crate) fn try_acquire(self: &Arc<Self>, limit: u32) -> Option<SemaphorePermit> {
        if self.waiter_count.load(SeqCst) == 0 { self.take_free_permit(limit) } else { None }
    }

    #[inline]
    fn take_free_permit(self: &Arc<Self>, limit: u32) -> Option<SemaphorePermit> {
        self.in_flight.try_update(SeqCst, SeqCst, |in_flight| (in_flight < limit).then_some(in_flight + 1)).ok()?;
        Some(SemaphorePermit(Arc::clone(self)))
    }

    /// Waits up to `timeout` for a permit, behind the calls that are already waiting.
    pub(crate) async fn wait_for_permit(self: &Arc<Self>, limit: u32, timeout: Duration) -> Option<SemaphorePermit> {
        let deadline = Instant::now() + timeout;
        let acquisition = async {
            let mut is_next = self.waiter_count.fetch_add(1, SeqCst) == 0;
            let _waiter_guard = WaiterGuard(self);
            loop {
                if is_next && let Some(permit) = self.take_free_permit(limit) {
                    return Some(permit);
                }
                self.permit_released.notified().await;
                if Instant::now() >= deadline {
                    return None;
                }
                is_next = true;
            }
        };
        tokio::time::timeout_at(deadline, acquisition).await.ok().flatten()
    }

    #[inline]
    fn wake_next_waiter(&self) {
        if self.waiter_count.load(SeqCst) > 0 {
            self.permit_released.notify_one();
        }
    }
}

impl Drop for SemaphorePermit {
    #[inline]
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, SeqCst);
        self.0.wake_next_waiter();
    }
}

/// `Notify` coalesces notifications while no task awaits it, so each waiter that leaves the queue wakes the next.
impl Drop for WaiterGuard<'_> {
    fn drop(&mut self) {
        self.0.waiter_count.fetch_sub(1, SeqCst);
        self.0.wake_next_waiter();
    }
}
