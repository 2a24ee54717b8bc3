//! The renewal loop. It runs one round at a time, and each round sends at most one request, for all rules.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tidegate_engine::Engine;
use tokio::time::{sleep, timeout};

use crate::lease::Lease;
use crate::lease_table::LeaseTable;
use crate::planner::Round;
use crate::protocol::{LEASE_SCRIPT, ScriptResponse};
use crate::scripts::ScriptRunner;
use crate::slot::SLOT_NANOS;
use crate::state::ClusterState;

/// How long before the start of a slot its leases are requested. Redis grants tokens in the order of arrival, so the
/// lead time is random for each slot, and no instance is always first.
const LEAD_TIME_NANOS: Range<u64> = 25_000_000..50_000_000;
/// An idle instance sends an empty request at this interval, so that Redis still counts it as live.
const HEARTBEAT_INTERVAL_NANOS: u64 = 4 * SLOT_NANOS;
/// How long a request may continue after its timeout. Opening a connection can take longer than the timeout.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// The delay after a failed round. It doubles with each consecutive failure.
const MIN_RETRY_DELAY: Duration = Duration::from_millis(10);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(500);

/// Runs rounds until the future is dropped.
pub(crate) async fn run_renewal_loop(
    cluster: &ClusterState,
    table: &LeaseTable,
    engine: &Engine,
    redis: impl ScriptRunner,
) {
    let _disconnect_guard = DisconnectGuard(cluster);
    let instance_id = fastrand::i64(0..);
    let instances_key = Arc::<str>::from(format!("{}:instances", cluster.key_prefix));
    let mut lead_time = fastrand::u64(LEAD_TIME_NANOS);
    let mut last_sent_at = 0;
    let mut retry_delay = MIN_RETRY_DELAY;
    loop {
        let started_at = engine.now();
        let leases = table.collect_live_leases();
        let redis_time = cluster.estimate_redis_time(started_at);
        let round = Round {
            redis_time,
            instance_count: cluster.instance_count(),
            is_renewal: SLOT_NANOS - redis_time % SLOT_NANOS <= lead_time,
        };
        let mut request = ScriptRequest::new(Arc::clone(&instances_key), instance_id);
        for lease in &leases {
            request.add_entries(lease, round);
        }

        let has_entries = !request.targets.is_empty();
        let result = if has_entries || !cluster.is_connected() || started_at - last_sent_at >= HEARTBEAT_INTERVAL_NANOS
        {
            last_sent_at = started_at;
            let response = redis.run_script(LEASE_SCRIPT, &request.keys, &request.args);
            complete_request(cluster, engine, response, &request.targets, started_at).await
        } else {
            Ok(())
        };
        cluster.publish_result(result);
        // Holding the leases during the wait would keep the leases of removed rules alive.
        drop(leases);

        if cluster.is_connected() {
            retry_delay = MIN_RETRY_DELAY;
            if round.is_renewal {
                lead_time = fastrand::u64(LEAD_TIME_NANOS);
            }
            wait_for_next_round(cluster, engine, round, lead_time).await;
        } else {
            sleep(retry_delay).await;
            retry_delay = (2 * retry_delay).min(MAX_RETRY_DELAY);
        }
    }
}

/// Marks the cluster as disconnected when the loop is dropped, so that calls fall back instead of waiting.
struct DisconnectGuard<'a>(&'a ClusterState);

impl Drop for DisconnectGuard<'_> {
    fn drop(&mut self) {
        self.0.publish_result(Err("lease renewal has stopped".to_owned()));
    }
}

/// The `KEYS` and `ARGV` of one round.
struct ScriptRequest<'a> {
    keys: Vec<Arc<str>>,
    args: Vec<i64>,
    /// One element for each entry, in order.
    targets: Vec<GrantTarget<'a>>,
}

/// The lease and the slot that receive the grant of one entry.
struct GrantTarget<'a> {
    lease: &'a Lease,
    slot: u64,
}

impl<'a> ScriptRequest<'a> {
    /// Creates a request without entries, which only registers the instance as live.
    fn new(instances_key: Arc<str>, instance_id: i64) -> Self {
        Self { keys: vec![instances_key], args: vec![instance_id], targets: Vec::new() }
    }

    fn add_entries(&mut self, lease: &'a Lease, round: Round) {
        lease.planner.lock().plan_round(&lease.counters, round, |entry| {
            self.keys.push(Arc::clone(&lease.redis_key));
            self.args.extend(entry.to_args());
            self.targets.push(GrantTarget { lease, slot: entry.slot });
        });
    }
}

/// Awaits `response` and applies it to `targets`. `sent_at` is the engine time of the request.
///
/// When the timeout expires, calls fall back at once, but the request continues for [`GRACE_PERIOD`]. A response in
/// that period is still applied, although the round counts as failed.
async fn complete_request(
    cluster: &ClusterState,
    engine: &Engine,
    response: impl Future<Output = Result<Vec<i64>, String>>,
    targets: &[GrantTarget<'_>],
    sent_at: u64,
) -> Result<(), String> {
    cluster.status.send_modify(|status| status.requests += 1);
    let mut response = pin!(response);
    if let Ok(result) = timeout(cluster.timeout, &mut response).await {
        return apply_response(cluster, engine, &result?, targets, sent_at);
    }

    let timeout_error = format!("Redis request timed out after {:?}", cluster.timeout);
    cluster.publish_result(Err(timeout_error.clone()));
    if let Ok(result) = timeout(GRACE_PERIOD, response).await {
        apply_response(cluster, engine, &result?, targets, sent_at)?;
    }
    Err(timeout_error)
}

/// Updates the clock offset and the instance count from the response `values`, and adds each grant to its lease.
fn apply_response(
    cluster: &ClusterState,
    engine: &Engine,
    values: &[i64],
    targets: &[GrantTarget<'_>],
    sent_at: u64,
) -> Result<(), String> {
    let response = ScriptResponse::decode(values, targets.len())?;
    cluster.record_response(response.redis_micros, sent_at, engine.now());
    cluster.status.send_modify(|status| status.instances = response.instance_count);
    for (GrantTarget { lease, slot }, grant) in targets.iter().zip(response.grants()) {
        lease.planner.lock().apply_grant(&lease.counters, *slot, grant);
    }
    Ok(())
}

/// Waits until `lead_time` before the first slot that has not been renewed, or until a call triggers a round.
async fn wait_for_next_round(cluster: &ClusterState, engine: &Engine, last_round: Round, lead_time: u64) {
    let slot_to_renew = last_round.slot() + if last_round.is_renewal { 2 } else { 1 };
    let renewal_time = slot_to_renew * SLOT_NANOS - lead_time;
    // The upper bound applies if the last response moved the estimate of Redis's clock backwards.
    let wait_nanos = renewal_time.saturating_sub(cluster.estimate_redis_time(engine.now())).min(2 * SLOT_NANOS);
    let _ = timeout(Duration::from_nanos(wait_nanos), cluster.round_trigger.notified()).await;
}
