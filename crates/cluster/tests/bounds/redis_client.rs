//! A Redis client that runs the lease script in virtual time, with injectable latency and outages.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tidegate_cluster::ScriptRunner;
use tidegate_testkit::{Server, Store};
use tokio::time::{Instant, sleep};

/// The Unix time at which Redis's virtual clock starts. It differs from the engines' clock by hours.
const REDIS_START_TIME: Duration = Duration::from_secs(1_700_010_000);

/// Starts Redis on a separate runtime. The test's runtime is paused from its start, so that its timers are rounded
/// identically in every run.
pub(crate) fn start_redis_server() -> Server {
    let thread = std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(Server::start(Store::Redis))
    });
    thread.join().unwrap()
}

#[derive(Clone)]
pub(crate) struct VirtualTimeRedis {
    connection: Arc<Mutex<redis::Connection>>,
    /// The lease script, which is the only script that is run, after [`patch_script`].
    patched_script: OnceLock<String>,
    pub(crate) started_at: Instant,
    drops_requests: Arc<AtomicBool>,
    one_way_latency_millis: Arc<AtomicU64>,
}

impl VirtualTimeRedis {
    /// Connects to `server` and deletes all its keys.
    pub(crate) fn connect(server: &Server) -> Self {
        let client = redis::Client::open(format!("redis://127.0.0.1:{}", server.port)).unwrap();
        let mut connection = client.get_connection().unwrap();
        redis::cmd("FLUSHALL").exec(&mut connection).unwrap();
        Self {
            connection: Arc::new(Mutex::new(connection)),
            patched_script: OnceLock::new(),
            started_at: Instant::now(),
            drops_requests: Arc::default(),
            one_way_latency_millis: Arc::new(AtomicU64::new(1)),
        }
    }

    /// Until [`Self::end_outage`], no request receives a response.
    pub(crate) fn start_outage(&self) {
        self.drops_requests.store(true, SeqCst);
    }

    pub(crate) fn end_outage(&self) {
        self.drops_requests.store(false, SeqCst);
    }

    pub(crate) fn set_one_way_latency(&self, millis: u64) {
        self.one_way_latency_millis.store(millis, SeqCst);
    }

    async fn simulate_latency(&self) {
        sleep(Duration::from_millis(self.one_way_latency_millis.load(SeqCst))).await;
    }
}

impl ScriptRunner for VirtualTimeRedis {
    async fn run_script(&self, script: &'static str, keys: &[Arc<str>], args: &[i64]) -> Result<Vec<i64>, String> {
        self.simulate_latency().await;
        if self.drops_requests.load(SeqCst) {
            std::future::pending::<()>().await;
        }
        let script = self.patched_script.get_or_init(|| patch_script(script));
        let redis_time = REDIS_START_TIME + self.started_at.elapsed();
        let keys: Vec<&str> = keys.iter().map(|key| &**key).collect();
        let mut command = redis::cmd("EVAL");
        command
            .arg(script)
            .arg(keys.len())
            .arg(keys)
            .arg(args)
            .arg(redis_time.as_secs())
            .arg(redis_time.subsec_micros());
        let response = command.query(&mut *self.connection.lock().unwrap());
        self.simulate_latency().await;
        Ok(response.unwrap())
    }
}

/// Makes `script` read the time from two extra arguments. Its expiry times become seconds instead of milliseconds, so
/// that no key expires by the real clock.
fn patch_script(script: &str) -> String {
    script
        .replace("redis.call('TIME')", "{ ARGV[#ARGV - 1], ARGV[#ARGV] }")
        .replace("'PX', ", "'EX', ")
        .replace("PEXPIRE", "EXPIRE")
}
