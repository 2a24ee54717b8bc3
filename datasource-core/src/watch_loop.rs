//! The loop that keeps local state synchronized with a store.
//!
//! It starts a watch, reads, and reads again after each notification or poll interval. The watch of every store can
//! fail without reporting an error, so the loop never depends on a notification.

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::error::SourceError;
use crate::timeout::describe_panic;

const MAX_BACKOFF_DELAY: Duration = Duration::from_secs(1);

/// The delays between attempts to start a watch. Jitter makes each delay up to twice as long.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(MAX_BACKOFF_DELAY)
    .without_max_times()
    .with_jitter();

/// The maximum number of notifications that one read consumes, so that a stream that is always ready cannot prevent
/// the read.
const MAX_COALESCED_NOTIFICATIONS: usize = 1024;

/// A notification that arrives within this time after a read continues a burst.
const BURST_GAP: Duration = Duration::from_millis(5);
/// After this many reads in one burst, each further read is delayed by `BURST_READ_DELAY`.
const MAX_BURST_READS: u32 = 16;
const BURST_READ_DELAY: Duration = Duration::from_millis(100);

/// A stream of notifications that the watched data may have changed.
///
/// Notifications carry no data, and may be spurious or coalesced. The stream ends when the watch is lost.
pub type Hints = futures_util::stream::BoxStream<'static, ()>;

/// Local state that [`run`] keeps synchronized with a store, such as a binding's rules or a service's instances.
pub trait WatchTarget {
    /// Returns the maximum interval between reads while no notification arrives.
    fn poll_interval(&self) -> Duration;

    /// Starts a watch.
    ///
    /// # Errors
    ///
    /// Fails if the store denies the watch or is unreachable. The loop still reads, and retries the watch with
    /// backoff.
    fn watch(&mut self) -> impl Future<Output = Result<Hints, SourceError>> + Send;

    /// Reads from the store once and updates the local state. It may return a deadline for the next read.
    ///
    /// `watch_denial` is the error with which the store denied the watch just before this read.
    ///
    /// # Errors
    ///
    /// Fails if the store denies the read or is unreachable. The loop then drops the watch, and retries both with
    /// backoff.
    fn read(
        &mut self,
        read_mode: ReadMode,
        watch_denial: Option<SourceError>,
    ) -> impl Future<Output = Result<Option<Instant>, SourceError>> + Send;
}

/// Whether a read may rely on the revision that the previous read returned. A reset store can reuse a revision.
#[derive(Clone, Copy, Debug)]
pub enum ReadMode {
    /// The watch is active and has sent no notification since the previous read, so the revision is reliable.
    Conditional,
    /// The read must return the whole document.
    Unconditional,
}

#[derive(Clone, Copy, PartialEq)]
enum WakeReason {
    Timer,
    Notification,
    WatchLost,
}

/// Keeps `target` synchronized with its store. The future never completes: drop it to stop the loop and its watch.
pub async fn run(mut target: impl WatchTarget) {
    let poll_interval = target.poll_interval();
    let mut watch = None;
    let mut watch_start = Instant::now();
    let mut backoff = BACKOFF.build();
    let mut burst_read_count = 0;
    let mut wake_reason = WakeReason::WatchLost;
    loop {
        let is_watch_idle = wake_reason == WakeReason::Timer && watch.is_some();
        let read_mode = if is_watch_idle { ReadMode::Conditional } else { ReadMode::Unconditional };
        let mut watch_denial = None;
        if watch.is_none() {
            match target.watch().await {
                Ok(notifications) => {
                    watch = Some(end_on_panic(notifications));
                    watch_start = Instant::now();
                }
                Err(error) => {
                    tracing::debug!(%error, "cannot start the watch");
                    if !error.is_outage() {
                        watch_denial = Some(error);
                    }
                }
            }
        }

        let read_result = target.read(read_mode, watch_denial).await;
        if read_result.is_err() {
            // The watch may use the same failed connection without reporting an error.
            watch = None;
        }

        let delay = match watch {
            Some(_) => poll_interval.mul_f64(0.8 + 0.2 * fastrand::f64()),
            None => backoff.next().unwrap_or_default().min(poll_interval),
        };
        let mut deadline = Instant::now() + delay;
        if let Ok(Some(requested_deadline)) = read_result {
            deadline = deadline.min(requested_deadline);
        }

        let had_watch = watch.is_some();
        let wait_start = Instant::now();
        wake_reason = wait_for_notification(&mut watch, deadline).await;
        // Only a watch that has lasted ends an outage. One that fails repeatedly may send a notification each time.
        if had_watch && watch_start.elapsed() >= MAX_BACKOFF_DELAY {
            backoff = BACKOFF.build();
        }
        let is_burst = wake_reason == WakeReason::Notification && wait_start.elapsed() < BURST_GAP;
        burst_read_count = if is_burst { MAX_BURST_READS.min(burst_read_count + 1) } else { 0 };
        if wake_reason == WakeReason::WatchLost {
            sleep(backoff.next().unwrap_or_default()).await;
        } else if burst_read_count == MAX_BURST_READS {
            sleep(BURST_READ_DELAY).await;
        }
    }
}

/// Returns `notifications` as a stream that ends if polling it panics.
fn end_on_panic(notifications: Hints) -> Hints {
    let log_panic = |payload: Box<_>| tracing::error!("the watch is restarted: {}", describe_panic(&*payload));
    AssertUnwindSafe(notifications).catch_unwind().filter_map(move |item| ready(item.map_err(log_panic).ok())).boxed()
}

/// Waits for a notification until `deadline`. It sets `watch` to `None` if the stream has ended.
async fn wait_for_notification(watch: &mut Option<Hints>, deadline: Instant) -> WakeReason {
    let Some(notifications) = watch else {
        sleep_until(deadline).await;
        return WakeReason::Timer;
    };
    let Ok(first_item) = timeout_at(deadline, notifications.next()).await else { return WakeReason::Timer };
    if first_item.is_none() {
        *watch = None;
        return WakeReason::WatchLost;
    }
    // One read covers every notification that has already arrived.
    for _ in 1..MAX_COALESCED_NOTIFICATIONS {
        let Some(item) = notifications.next().now_or_never() else { break };
        if item.is_none() {
            *watch = None;
            return WakeReason::WatchLost;
        }
    }
    WakeReason::Notification
}
