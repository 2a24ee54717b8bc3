use tempfile::TempDir;
use tokio::sync::Mutex;

use crate::http_client::build_http_client;
use crate::ports::allocate_port;

/// The role of a Redis process, other than master, in a Redis Sentinel deployment.
#[derive(Clone, Copy, Debug)]
pub enum RedisRole {
    /// A replica of the master at this port.
    ReplicaOf(u16),
    /// A sentinel that monitors the master at this port under the name `rules`.
    SentinelOf(u16),
}

/// The configuration of one server, and the clients through which a driver calls it.
#[derive(Debug)]
pub(crate) struct ServerContext {
    /// The port for clients.
    pub(crate) port: u16,
    /// The port for mutual TLS, if enabled.
    pub(crate) tls_port: Option<u16>,
    /// The port for Raft traffic, on etcd and Consul.
    pub(crate) peer_port: u16,
    /// The peer ports of all nodes in the etcd cluster, including this node's.
    pub(crate) cluster_peer_ports: Vec<u16>,
    /// The port for Consul's LAN gossip.
    pub(crate) gossip_port: u16,
    /// `None` for a Redis master, and for other stores.
    pub(crate) redis_role: Option<RedisRole>,
    /// Whether the server requires authentication.
    pub(crate) is_secured: bool,
    /// The working directory of the process.
    pub(crate) directory: TempDir,
    pub(crate) http_client: reqwest::Client,
    /// The ZooKeeper session, which is reused until the server process restarts.
    pub(crate) zookeeper_client: Mutex<Option<zookeeper_client::Client>>,
}

impl ServerContext {
    /// Allocates the ports and the directory of a single-node server without authentication or TLS.
    pub(crate) fn new() -> Self {
        let peer_port = allocate_port();
        Self {
            port: allocate_port(),
            tls_port: None,
            peer_port,
            cluster_peer_ports: vec![peer_port],
            gossip_port: allocate_port(),
            redis_role: None,
            is_secured: false,
            directory: TempDir::new().unwrap(),
            http_client: build_http_client(),
            zookeeper_client: Mutex::default(),
        }
    }
}
