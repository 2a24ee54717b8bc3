//! The state that all leases share: the connection status, the estimate of Redis's clock, and the waiting calls.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_engine::quota::QuotaStatus;
use tokio::sync::{Notify, watch};

#[derive(Debug)]
pub(crate) struct ClusterState {
    /// The prefix of all Redis keys of the namespace.
    pub(crate) key_prefix: String,
    /// The maximum time that a call waits for a lease, and that a request may take before calls fall back.
    pub(crate) timeout: Duration,
    /// Redis's time minus the engine's time, in nanoseconds.
    clock_offset: AtomicI64,
    /// Whether `status` has no error. Calls read this copy, because reading `status` takes a lock.
    is_connected: AtomicBool,
    response_count: AtomicU64,
    pub(crate) status: watch::Sender<QuotaStatus>,
    /// Wakes the renewal loop when a lease needs a round before the next renewal.
    pub(crate) round_trigger: Notify,
    /// The calls that wait for the result of a round.
    waiters: Mutex<Vec<Waker>>,
}

impl ClusterState {
    pub(crate) fn new(namespace: &str, timeout: Duration) -> Self {
        let error = Some("no response from Redis yet".to_owned());
        Self {
            key_prefix: format!("tidegate:{namespace}"),
            timeout,
            clock_offset: AtomicI64::new(0),
            is_connected: AtomicBool::new(false),
            response_count: AtomicU64::new(0),
            status: watch::Sender::new(QuotaStatus { error, ..QuotaStatus::default() }),
            round_trigger: Notify::new(),
            waiters: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn is_connected(&self) -> bool {
        self.is_connected.load(Relaxed)
    }

    /// The number of valid responses from Redis so far.
    pub(crate) fn response_count(&self) -> u64 {
        self.response_count.load(Relaxed)
    }

    /// The number of live instances in the latest response.
    pub(crate) fn instance_count(&self) -> u64 {
        self.status.borrow().instances
    }

    /// Converts `engine_time` to Redis's clock. Both are in nanoseconds.
    #[inline]
    pub(crate) fn estimate_redis_time(&self, engine_time: u64) -> u64 {
        engine_time.saturating_add_signed(self.clock_offset.load(Relaxed))
    }

    /// Counts a response, and corrects the clock offset.
    ///
    /// Redis read `redis_micros` from its clock between the engine times `sent_at` and `received_at`, which bounds the
    /// offset on both sides. The estimate moves only as far as those bounds require, so variations in latency do not
    /// move the slot boundaries.
    pub(crate) fn record_response(&self, redis_micros: i64, sent_at: u64, received_at: u64) {
        self.response_count.fetch_add(1, Relaxed);
        let redis_nanos = redis_micros.saturating_mul(1000);
        let min_offset = redis_nanos - received_at.max(sent_at) as i64;
        let max_offset = redis_nanos - sent_at as i64;
        self.clock_offset.store(self.clock_offset.load(Relaxed).clamp(min_offset, max_offset), Relaxed);
    }

    /// Triggers a round, and wakes `waker` when the next result is published.
    pub(crate) fn register_waker(&self, waker: Waker) {
        self.waiters.lock().push(waker);
        self.round_trigger.notify_one();
    }

    /// Publishes `result` as the connection status, logs a change of status, and wakes all waiting calls to retry.
    pub(crate) fn publish_result(&self, result: Result<(), String>) {
        let was_connected = self.is_connected.swap(result.is_ok(), Relaxed);
        match &result {
            Ok(()) if !was_connected => tracing::info!("limits in cluster mode are shared through Redis"),
            // The initial status is disconnected, so a failure of the first request is not a change, but is logged.
            Err(error) if was_connected || self.status.borrow().requests == 1 => {
                tracing::error!("rules in cluster mode follow `fallbackToLocalWhenFail`: {error}");
            }
            _ => {}
        }
        self.status.send_modify(|status| status.error = result.err());
        for waker in mem::take(&mut *self.waiters.lock()) {
            waker.wake();
        }
    }
}
