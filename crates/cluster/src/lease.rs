//! The quota of one rule. Calls run this code: it consumes local tokens and records demand, and never waits.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_engine::quota::{AcquireResult, CallMode, Quota};

use crate::counters::LeaseCounters;
use crate::planner::LeasePlanner;
use crate::slot::{SLOT_NANOS, TokenBalance};
use crate::state::ClusterState;

/// The leased tokens of one rule, and the planner that renews them.
pub(crate) struct Lease {
    cluster: Arc<ClusterState>,
    /// The Redis key of the rule's sliding window.
    pub(crate) redis_key: Arc<str>,
    pub(crate) counters: LeaseCounters,
    pub(crate) planner: Mutex<LeasePlanner>,
}

impl Lease {
    pub(crate) fn new(cluster: Arc<ClusterState>, redis_key: Arc<str>) -> Self {
        Self { cluster, redis_key, counters: LeaseCounters::default(), planner: Mutex::default() }
    }

    /// Returns the slot that contains the engine time `now`.
    #[inline]
    fn get_slot(&self, now: u64) -> u64 {
        self.cluster.estimate_redis_time(now) / SLOT_NANOS
    }

    /// Triggers a round that refills the current slot. Only the first call since the last round notifies the loop.
    #[inline]
    fn request_refill(&self) {
        let needs_refill = &self.counters.needs_refill;
        if !needs_refill.load(Relaxed) && !needs_refill.swap(true, SeqCst) {
            self.cluster.round_trigger.notify_one();
        }
    }

    #[inline]
    fn record_call_size(&self, permit_count: u64) {
        let max_permit_count = &self.counters.max_permit_count;
        if permit_count > 1 && permit_count > max_permit_count.load(Relaxed) {
            max_permit_count.fetch_max(permit_count, Relaxed);
        }
    }

    /// Decides a call for which `balance` has too few tokens, records its demand, and requests a refill if the
    /// cluster may have more tokens.
    fn handle_miss(&self, balance: TokenBalance, permit_count: u64, now: u64, mode: CallMode) -> AcquireResult {
        let counters = &self.counters;
        if permit_count > counters.total_limit.load(Relaxed) {
            return if self.cluster.is_connected() { AcquireResult::Exhausted(0) } else { AcquireResult::Unavailable };
        }
        self.record_call_size(permit_count);

        let result = if !self.cluster.is_connected() {
            AcquireResult::Unavailable
        } else if balance.is_exhausted {
            let nanos_until_next_slot = SLOT_NANOS - self.cluster.estimate_redis_time(now) % SLOT_NANOS;
            AcquireResult::Exhausted(nanos_until_next_slot)
        } else {
            AcquireResult::NeedsLease
        };
        let needs_lease = result == AcquireResult::NeedsLease;

        if needs_lease && mode == CallMode::Waiting {
            counters.awaited_permits.fetch_add(permit_count, SeqCst);
        } else {
            counters.missed_permits.fetch_add(permit_count, SeqCst);
        }
        if mode == CallMode::Nonblocking && !counters.has_nonblocking_callers.load(Relaxed) {
            counters.has_nonblocking_callers.store(true, Relaxed);
        }
        if needs_lease {
            self.request_refill();
        }
        result
    }
}

impl Quota for Lease {
    fn try_acquire(&self, count: u32, now: u64, mode: CallMode) -> AcquireResult {
        let permit_count = u64::from(count);
        let slot = self.get_slot(now);
        let tokens = self.counters.get_slot_tokens(slot);
        match tokens.try_consume_tokens(slot, permit_count) {
            Ok(remaining) => {
                self.record_call_size(permit_count);
                if tokens.is_refill_due(remaining, permit_count) && permit_count > 0 {
                    self.request_refill();
                }
                AcquireResult::Granted
            }
            Err(balance) => self.handle_miss(balance, permit_count, now, mode),
        }
    }

    fn request_lease_if_needed(&self, count: u32, now: u64) -> bool {
        let permit_count = u64::from(count);
        let slot = self.get_slot(now);
        let balance = self.counters.get_slot_tokens(slot).load_balance(slot);
        if balance.token_count >= permit_count || balance.is_exhausted || !self.cluster.is_connected() {
            return false;
        }
        self.handle_miss(balance, permit_count, now, CallMode::Waiting) == AcquireResult::NeedsLease
    }

    fn register_waker(&self, waker: Waker) {
        self.cluster.register_waker(waker);
    }

    fn response_count(&self) -> u64 {
        self.cluster.response_count()
    }

    fn timeout(&self) -> Duration {
        self.cluster.timeout
    }
}
