use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::certificates::write_certificates;
use crate::ports::allocate_port;
use crate::stores::context::{RedisRole, ServerContext};
use crate::stores::nacos::api::NacosApi;
use crate::stores::nacos::launch::NacosKind;
use crate::stores::store::Store;
use crate::stores::{consul, etcd};
use crate::wait::wait_until;

/// The number of r-nacos starts with a short timeout, before the final start with the full timeout.
const NACOS_START_ATTEMPTS: usize = 10;

/// A store's server process, with a temporary directory. Dropping it kills the process.
///
/// # Panics
///
/// The methods that start a process panic if it cannot be spawned, exits, or is not ready within two minutes.
#[derive(Debug)]
pub struct Server {
    /// The store that this server runs.
    pub store: Store,
    /// The port for clients.
    pub port: u16,
    /// The port for mutual TLS, if enabled. The certificates are in [`directory`](Self::directory).
    pub tls_port: Option<u16>,
    context: ServerContext,
    process: Option<Child>,
}

impl Server {
    /// Allocates a server's ports and directory, without starting its process.
    pub fn new(store: Store) -> Self {
        Self::from_context(store, ServerContext::new())
    }

    /// Starts a server that requires no authentication.
    pub async fn start(store: Store) -> Self {
        Self::start_with_context(store, ServerContext::new()).await
    }

    /// Starts a server that allows only [`Store::format_credentials`], and whose tokens expire within seconds.
    pub async fn start_secured(store: Store) -> Self {
        let context = ServerContext { is_secured: true, ..ServerContext::new() };
        let server = Self::start_with_context(store, context).await;
        if store == Store::Etcd {
            etcd::enable_auth(&server.context).await;
        }
        server
    }

    /// Starts a server that also listens on [`tls_port`](Self::tls_port).
    pub async fn start_with_tls(store: Store) -> Self {
        let mut context = ServerContext::new();
        write_certificates(context.directory.path());
        context.tls_port = Some(allocate_port());
        Self::start_with_context(store, context).await
    }

    /// Starts a Redis replica or sentinel.
    pub async fn start_redis(role: RedisRole) -> Self {
        let context = ServerContext { redis_role: Some(role), ..ServerContext::new() };
        Self::start_with_context(Store::Redis, context).await
    }

    /// Starts an etcd cluster of three nodes.
    pub async fn start_etcd_cluster() -> [Self; 3] {
        let mut nodes: [Self; 3] = std::array::from_fn(|_| Self::new(Store::Etcd));
        let peer_ports: Vec<_> = nodes.iter().map(|node| node.context.peer_port).collect();
        for node in &mut nodes {
            node.context.cluster_peer_ports = peer_ports.clone();
            node.spawn_process();
        }
        for node in &mut nodes {
            node.wait_until_ready().await;
        }
        nodes
    }

    /// The server's working directory, which holds its data, log and certificates.
    pub fn directory(&self) -> &Path {
        self.context.directory.path()
    }

    /// Starts the process with its existing data, and waits until it is ready.
    pub async fn start_process(&mut self) {
        if self.store == Store::Nacos && NacosKind::detect() == NacosKind::RNacos && self.try_start_nacos().await {
            return;
        }
        self.spawn_process();
        self.wait_until_ready().await;
    }

    /// Kills the process, to simulate a crash.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take()
            && process.kill().is_ok()
        {
            let _ = process.wait();
        }
    }

    /// Kills the process and deletes its data.
    ///
    /// # Panics
    ///
    /// Panics if a new temporary directory cannot be created.
    pub fn kill_and_delete_data(&mut self) {
        self.kill();
        self.context.directory = TempDir::new().unwrap();
    }

    /// Writes `body` to `key` through the store's native API.
    ///
    /// # Panics
    ///
    /// Panics if no write succeeds within 20 seconds.
    pub async fn put(&self, key: &str, body: &str) {
        let deadline = Instant::now() + Duration::from_secs(20);
        // Retry, because writes fail while a cluster elects a leader.
        while self.store.driver().put_document(&self.context, key, body).await.is_none() {
            assert!(Instant::now() < deadline, "timed out writing {key:?} to {:?}", self.store);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Reads `key` through the store's native API. Returns `None` if the key is missing or the request fails.
    pub async fn get(&self, key: &str) -> Option<String> {
        self.store.driver().get_document(&self.context, key).await
    }

    /// Deletes `key` through the store's native API.
    ///
    /// # Panics
    ///
    /// Panics if the request fails.
    pub async fn delete(&self, key: &str) {
        self.store.driver().delete_document(&self.context, key).await.expect("the server should delete the key");
    }

    /// Waits until all tokens that a secured server has issued so far have expired.
    ///
    /// # Panics
    ///
    /// Panics if the server issues no tokens, or if they are still valid after about 15 seconds.
    pub async fn wait_for_token_expiry(&self) {
        let driver = self.store.driver();
        // Using a token can renew it, so each check uses a token that was never used before.
        let mut tokens = Vec::new();
        for _ in 0..30 {
            if let Some(token) = driver.request_token(&self.context).await {
                tokens.push(token);
            }
        }
        assert!(!tokens.is_empty(), "{:?} issued no tokens", self.store);
        for token in tokens {
            if !driver.is_token_valid(&self.context, &token).await {
                return;
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        panic!("the tokens of {:?} did not expire", self.store);
    }

    /// Creates a management token on a secured Consul server. Returns its secret and its accessor id.
    ///
    /// # Panics
    ///
    /// Panics if the request fails.
    pub async fn issue_token(&self) -> (String, String) {
        consul::issue_token(&self.context).await.expect("Consul should issue a token")
    }

    /// Deletes the Consul token with `accessor_id`, which has the same effect as its expiry.
    ///
    /// # Panics
    ///
    /// Panics if the request fails.
    pub async fn revoke_token(&self, accessor_id: &str) {
        consul::revoke_token(&self.context, accessor_id).await.expect("Consul should revoke the token");
    }

    /// Compacts etcd's history up to the current revision.
    ///
    /// # Panics
    ///
    /// Panics if the request fails.
    pub async fn compact_history(&self) {
        etcd::compact_history(&self.context).await.expect("etcd should compact its history");
    }

    /// The HTTP API of a Nacos server.
    pub fn nacos_api(&self) -> NacosApi<'_> {
        NacosApi::new(&self.context)
    }

    /// Formats the data source URL of `key`.
    pub fn format_url(&self, key: &str) -> String {
        let (scheme, key_prefix) = match self.store {
            Store::Nacos => ("nacos", "G/"),
            Store::Etcd => ("etcd", ""),
            Store::Consul => ("consul", ""),
            Store::ZooKeeper => ("zk", "rules/"),
            Store::Redis => ("redis", ""),
        };
        format!("{scheme}://127.0.0.1:{}/{key_prefix}{key}", self.port)
    }

    /// Formats the settings of a binding to `key` on this server. See [`Store::format_settings`].
    pub fn format_settings(&self, key: &str, extra_keys: &str) -> String {
        self.store.format_settings(self.port, key, extra_keys)
    }

    fn from_context(store: Store, context: ServerContext) -> Self {
        Self { store, port: context.port, tls_port: context.tls_port, context, process: None }
    }

    async fn start_with_context(store: Store, context: ServerContext) -> Self {
        let mut server = Self::from_context(store, context);
        server.start_process().await;
        server
    }

    /// Restarts r-nacos until it becomes ready, and returns whether it did.
    ///
    /// r-nacos sometimes starts in a broken state, in which it loses every write or never creates its user.
    async fn try_start_nacos(&mut self) -> bool {
        let has_data = self.directory().join("data").exists();
        let timeout = Duration::from_secs(if has_data { 20 } else { 4 });
        for _ in 0..NACOS_START_ATTEMPTS {
            self.spawn_process();
            if tokio::time::timeout(timeout, self.wait_until_ready()).await.is_ok() {
                return true;
            }
            if has_data {
                self.kill();
            } else {
                self.kill_and_delete_data();
            }
        }
        false
    }

    fn spawn_process(&mut self) {
        *self.context.zookeeper_client.get_mut() = None;
        let mut command = self.store.driver().build_command(&self.context);
        let log_file = File::create(self.log_path()).unwrap();
        command.current_dir(self.directory()).stdout(log_file.try_clone().unwrap()).stderr(log_file);
        match command.spawn() {
            Ok(process) => self.process = Some(process),
            Err(error) => {
                panic!("cannot start {}: {error}; run this test through scripts/test", command.get_program().display())
            }
        }
    }

    async fn wait_until_ready(&mut self) {
        let check_ready = async || {
            if let Some(exit_status) = self.process.as_mut()?.try_wait().unwrap() {
                let log = fs::read_to_string(self.log_path()).unwrap();
                panic!("{:?} exited with {exit_status}:\n{log}", self.store);
            }
            self.store.driver().check_ready(&self.context).await
        };
        wait_until("the server to start", Duration::from_secs(120), check_ready).await;
    }

    fn log_path(&self) -> PathBuf {
        self.directory().join("log")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
