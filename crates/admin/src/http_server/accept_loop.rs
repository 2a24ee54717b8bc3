//! Accepts connections up to a limit, and evicts stalled connections to admit new ones.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, Id, JoinError, JoinSet};
use tokio::time::timeout;

use super::activity::{Activity, Phase};
use super::connection::{Connection, serve_connection};

/// The stall time below which a connection is never evicted, so that a burst of connections cannot evict a peer before
/// its request has been read.
const EVICTION_GRACE_PERIOD: Duration = Duration::from_millis(100);
/// The interval between searches for a connection to evict, while there is none.
const EVICTION_RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// Serves `router` over HTTP/1 on at most `max_connections` connections. Each request has the extension
/// `ConnectInfo<SocketAddr>`.
///
/// A connection is closed at accept if `is_peer_allowed` returns false, and later if its peer stalls for 10 seconds.
/// At the limit, a new connection replaces a stalled one, or else waits. A request that is being processed is never
/// evicted.
///
/// The future never completes. Dropping it closes the listener and every connection.
pub async fn serve_http(
    mut listener: TcpListener,
    router: Router,
    max_connections: usize,
    is_peer_allowed: impl Fn(IpAddr) -> bool,
) {
    let mut connections = ConnectionTable::default();
    loop {
        // axum's `accept` retries after an error, with a delay if the process has no free descriptor.
        let (stream, peer_address) = Listener::accept(&mut listener).await;
        if !is_peer_allowed(peer_address.ip().to_canonical()) {
            continue;
        }
        connections.wait_for_free_slot(max_connections).await;
        // An eviction can coincide with the next request on a persistent connection. Only half of the slots are
        // persistent, so that a large number of regular clients causes no eviction.
        let keep_alive = connections.tasks.len() < max_connections / 2;
        // The stall time starts when the task first runs.
        let activity = Arc::new(Activity::new(Phase::Processing));
        connections.spawn_task(Connection { stream, peer_address, activity, keep_alive }, router.clone());
    }
}

#[derive(Default)]
struct ConnectionTable {
    tasks: JoinSet<()>,
    entries: HashMap<Id, ConnectionEntry>,
}

struct ConnectionEntry {
    abort_handle: AbortHandle,
    activity: Arc<Activity>,
}

impl ConnectionTable {
    fn spawn_task(&mut self, connection: Connection, router: Router) {
        let activity = Arc::clone(&connection.activity);
        let abort_handle = self.tasks.spawn(serve_connection(connection, router));
        self.entries.insert(abort_handle.id(), ConnectionEntry { abort_handle, activity });
    }

    /// Waits until fewer than `max_connections` sockets are open, and evicts a connection if that is necessary.
    async fn wait_for_free_slot(&mut self, max_connections: usize) {
        while let Some(result) = self.tasks.try_join_next_with_id() {
            self.remove_entry(result);
        }
        while self.tasks.len() >= max_connections {
            if let Some(victim) = self.select_victim() {
                victim.abort();
            }
            if let Ok(Some(result)) = timeout(EVICTION_RETRY_INTERVAL, self.tasks.join_next_with_id()).await {
                self.remove_entry(result);
            }
        }
    }

    fn remove_entry(&mut self, task_result: Result<(Id, ()), JoinError>) {
        self.entries.remove(&task_result.map_or_else(|error| error.id(), |(id, ())| id));
    }

    /// Selects the idle connection with the longest stall, or else the transfer with the longest stall.
    fn select_victim(&self) -> Option<&AbortHandle> {
        self.entries
            .values()
            .map(|entry| (entry.activity.measure_stall(), &entry.abort_handle))
            .filter(|(stall, _)| stall.duration >= EVICTION_GRACE_PERIOD)
            .max_by_key(|(stall, _)| (stall.is_idle, stall.duration))
            .map(|(_, abort_handle)| abort_handle)
    }
}
