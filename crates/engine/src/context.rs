//! The settings and the state of an engine that are independent of its rules.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use tokio::sync::broadcast;

use crate::circuit_breaker::state::BreakerChange;
use crate::stats::counter::Counter;
use crate::stats::inbound::InboundStats;
use crate::types::call_info::CallInfo;
use crate::types::clock::{Clock, SECOND};
use crate::types::host::HostMetrics;
use crate::types::quota::QuotaProvider;
use crate::value_cache::{Evictable, SlotBudget, ValueCache};

/// The capacity of a value cache grows with the period of its rule, up to a period of this many seconds.
const MAX_CAPACITY_SECONDS: u32 = 20;

/// The numeric settings of [`EngineBuilder`](crate::EngineBuilder).
#[derive(Clone, Copy, Debug)]
pub(crate) struct EngineConfig {
    pub(crate) bucket_count: u32,
    pub(crate) cold_factor: u32,
    pub(crate) max_resources: usize,
    pub(crate) max_values: usize,
}

#[derive(Clone)]
pub(crate) struct CustomCheck {
    pub(crate) name: String,
    /// Returns false to block the call.
    pub(crate) predicate: Arc<dyn Fn(&CallInfo<'_>) -> bool + Send + Sync>,
}

impl fmt::Debug for CustomCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

/// The part of an engine that all versions of its rules share.
pub(crate) struct EngineContext {
    pub(crate) clock: Clock,
    pub(crate) config: EngineConfig,
    pub(crate) custom_checks: Vec<CustomCheck>,
    pub(crate) has_shadow: bool,
    /// Computes the fingerprints that value caches store instead of the callers' values.
    pub(crate) hasher: foldhash::quality::RandomState,
    /// The slots that the value caches of all regex rules share.
    pub(crate) regex_budget: SlotBudget,
    pub(crate) inbound_stats: InboundStats,
    pub(crate) host_metrics: HostMetrics,
    pub(crate) app: String,
    pub(crate) quota_provider: Option<Arc<dyn QuotaProvider>>,
    pub(crate) breaker_change_sender: broadcast::Sender<BreakerChange>,
}

/// What bounds the size of a value cache.
#[derive(Clone, Copy)]
pub(crate) enum CacheBound {
    /// Only the capacity of the cache.
    Capacity,
    /// The capacity of the cache, and the budget that all regex rules share.
    RegexBudget,
}

impl EngineContext {
    pub(crate) fn create_counter(&self) -> Arc<Counter> {
        Arc::new(Counter::new(self.config.bucket_count))
    }

    /// Creates the cache of the values that one rule, with a period of `period_seconds`, tracks for one resource.
    pub(crate) fn create_value_cache<V: Evictable>(
        &self,
        bound: CacheBound,
        period_seconds: u32,
    ) -> Arc<ValueCache<V>> {
        let capacity = self.config.max_values.saturating_mul(period_seconds.min(MAX_CAPACITY_SECONDS) as usize);
        let budget = match bound {
            CacheBound::Capacity => None,
            CacheBound::RegexBudget => Some(Arc::clone(&self.regex_budget)),
        };
        Arc::new(ValueCache::new(capacity, u64::from(period_seconds) * SECOND, budget))
    }

    #[inline]
    pub(crate) fn compute_fingerprint(&self, value: &[u8]) -> u64 {
        self.hasher.hash_one(value)
    }
}
