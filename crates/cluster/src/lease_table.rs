//! Maps the rules in cluster mode to their leases.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidegate_rules::{FlowRule, ThresholdType};

use crate::lease::Lease;
use crate::protocol::QuotaConfig;
use crate::state::ClusterState;

/// The largest limit of one window. In millitokens, it is still exact in Lua's floating-point numbers.
const MAX_LIMIT: f64 = 1e12;

/// Identifies a rule across swaps.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct LeaseId {
    /// This field sorts first, so leases that share a key are adjacent in a request. The script then reads and writes
    /// that key once.
    redis_key: Arc<str>,
    resource: String,
    origin: String,
}

/// The leases of one engine. The engine owns them, so a lease ends when the engine drops its rule.
#[derive(Debug, Default)]
pub(crate) struct LeaseTable {
    leases: Mutex<BTreeMap<LeaseId, Weak<Lease>>>,
}

impl LeaseTable {
    /// Returns the lease of `rule`, configured with the rule's current limit. A rule whose `count` has changed keeps
    /// its lease, and therefore its demand estimate.
    pub(crate) fn get_or_create_lease(&self, cluster: &Arc<ClusterState>, rule: &FlowRule) -> Arc<Lease> {
        let config = build_quota_config(rule);
        let redis_key = format_redis_key(&cluster.key_prefix, rule, config.window_seconds);
        let id = LeaseId {
            redis_key: Arc::clone(&redis_key),
            resource: rule.resource.clone(),
            origin: rule.limit_app.clone(),
        };

        let mut leases = self.leases.lock();
        let weak_lease = leases.entry(id).or_default();
        let lease = weak_lease.upgrade().unwrap_or_else(|| Arc::new(Lease::new(Arc::clone(cluster), redis_key)));
        *weak_lease = Arc::downgrade(&lease);
        lease.planner.lock().config = config;
        lease.counters.total_limit.store(config.compute_total_limit(cluster.instance_count()), Relaxed);
        lease
    }

    /// Returns the leases that the engine still holds, ordered by Redis key, and removes the others from the table.
    pub(crate) fn collect_live_leases(&self) -> Vec<Arc<Lease>> {
        let mut live_leases = Vec::new();
        self.leases.lock().retain(|_, weak_lease| {
            let Some(lease) = weak_lease.upgrade() else { return false };
            live_leases.push(lease);
            true
        });
        live_leases
    }
}

fn build_quota_config(rule: &FlowRule) -> QuotaConfig {
    let cluster_config = rule.cluster_config.as_ref();
    let window_seconds = cluster_config.map_or(1, |config| config.window_interval_ms.div_ceil(1000).max(1));
    QuotaConfig {
        limit: (rule.count * f64::from(window_seconds)).min(MAX_LIMIT) as i64,
        is_per_instance: cluster_config.is_some_and(|config| config.threshold_type == ThresholdType::PerInstance),
        window_seconds,
    }
}

/// Windows of different lengths have buckets of different lengths, so they use different keys.
fn format_redis_key(key_prefix: &str, rule: &FlowRule, window_seconds: u32) -> Arc<str> {
    let flow_id = rule.cluster_config.as_ref().map_or(0, |config| config.flow_id);
    let window_suffix = if window_seconds == 1 { String::new() } else { format!(":{window_seconds}s") };
    format!("{key_prefix}:flow:{flow_id}{window_suffix}").into()
}
