//! The public handle, which connects an engine to the lease table and the renewal loop.

use std::sync::Arc;
use std::time::Duration;

use tidegate_engine::Engine;
use tidegate_engine::quota::{Quota, QuotaProvider, QuotaStatus};
use tidegate_rules::FlowRule;

use crate::lease_table::LeaseTable;
use crate::renewal;
use crate::scripts::ScriptRunner;
use crate::state::ClusterState;

/// This instance's share of the limits of one namespace. Clones are cheap and share their state.
#[derive(Clone, Debug)]
pub struct Cluster {
    state: Arc<ClusterState>,
    leases: Arc<LeaseTable>,
}

impl Cluster {
    /// A timeout that suits a Redis server in the same region.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_millis(50);

    /// Creates a quota provider that shares limits with the other instances of `namespace`.
    ///
    /// No call waits for Redis longer than `timeout`, and Redis counts as unreachable if a request takes longer.
    pub fn new(namespace: &str, timeout: Duration) -> Self {
        Self { state: Arc::new(ClusterState::new(namespace, timeout)), leases: Arc::default() }
    }

    /// Requests and renews the leases of `engine` through `redis`. The future never completes.
    ///
    /// Dropping the future stops leasing and wakes every call that waits for a lease. Before the future is polled and
    /// after it is dropped, rules in cluster mode follow `fallbackToLocalWhenFail`.
    pub async fn run(&self, engine: &Engine, redis: impl ScriptRunner) {
        renewal::run_renewal_loop(&self.state, &self.leases, engine, redis).await;
    }

    /// Waits until the latest request to Redis has succeeded within the timeout.
    ///
    /// Requests are sent only while [`run`](Self::run) is polled. Dropping this future has no effect on them.
    pub async fn wait_until_connected(&self) {
        // The channel cannot close, because `self` owns the sender.
        let _ = self.state.status.subscribe().wait_for(|status| status.error.is_none()).await;
    }
}

impl QuotaProvider for Cluster {
    fn quota(&self, rule: &FlowRule) -> Arc<dyn Quota> {
        self.leases.get_or_create_lease(&self.state, rule)
    }

    fn status(&self) -> QuotaStatus {
        self.state.status.borrow().clone()
    }
}
