//! Runs the lease renewal of cluster limits against Redis.

use std::sync::Arc;
use std::time::Duration;

use tidegate_cluster::{Cluster, ScriptRunner};
use tidegate_datasource_redis::Redis;
use tidegate_engine::Engine;
use tokio::sync::oneshot;

/// How long the start waits for a response from Redis. Without a response, rules start with their fallback.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct ClusterOptions {
    pub(crate) redis: Redis,
    /// The default is the application's name.
    pub(crate) namespace: Option<String>,
    /// The timeout of each lease request.
    pub(crate) timeout: Duration,
}

impl ClusterOptions {
    pub(crate) fn new(redis: Redis) -> Self {
        Self { redis, namespace: None, timeout: Cluster::DEFAULT_TIMEOUT }
    }
}

/// A cluster whose lease renewal has not started. The engine needs the cluster before the renewal can get the engine.
pub(crate) struct LeaseRenewer {
    cluster: Cluster,
    script_runner: RedisScriptRunner,
}

impl LeaseRenewer {
    pub(crate) fn new(options: &ClusterOptions, app: &str) -> Self {
        Self {
            cluster: Cluster::new(options.namespace.as_deref().unwrap_or(app), options.timeout),
            script_runner: RedisScriptRunner(options.redis.unshared()),
        }
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Starts to renew leases, and waits up to [`CONNECT_TIMEOUT`] for Redis.
    ///
    /// The renewal has a dedicated thread, because on an overloaded runtime its requests would time out, and the
    /// fallback would loosen the limits exactly when they are needed.
    pub(crate) async fn spawn_thread(self, engine: Engine) -> std::io::Result<LeaseThread> {
        let (stop_sender, stop_receiver) = oneshot::channel();
        let cluster = self.cluster.clone();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let renew_leases = async move {
            tokio::select! {
                _ = stop_receiver => {}
                () = self.cluster.run(&engine, self.script_runner) => {}
            }
        };
        std::thread::Builder::new().name("tidegate-leases".to_owned()).spawn(move || runtime.block_on(renew_leases))?;
        let _ = tokio::time::timeout(CONNECT_TIMEOUT, cluster.wait_until_connected()).await;
        Ok(LeaseThread { stop_sender })
    }
}

/// A handle on the thread that renews leases. Dropping it stops the thread.
pub(crate) struct LeaseThread {
    stop_sender: oneshot::Sender<()>,
}

impl LeaseThread {
    /// Waits until the renewal ends. Dropping the future stops the thread.
    pub(crate) async fn wait_for_exit(mut self) {
        self.stop_sender.closed().await;
    }
}

struct RedisScriptRunner(Redis);

impl ScriptRunner for RedisScriptRunner {
    async fn run_script(&self, script: &'static str, keys: &[Arc<str>], args: &[i64]) -> Result<Vec<i64>, String> {
        self.0.eval(script, keys, args).await.map_err(|error| error.to_string())
    }
}
