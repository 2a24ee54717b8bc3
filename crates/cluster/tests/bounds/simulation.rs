//! A cluster of engines that share one Redis and one virtual clock.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tidegate_cluster::Cluster;
use tidegate_engine::quota::{QuotaProvider, QuotaStatus};
use tidegate_engine::{Engine, ManualClock};
use tidegate_rules::RuleSet;
use tidegate_testkit::Server;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::redis_client::VirtualTimeRedis;

const TICK: Duration = Duration::from_millis(1);
const MAX_SIMULATED_SECONDS: usize = 100;

/// Whether calls wait for a lease (`enter`) or not (`try_enter`).
#[derive(Clone, Copy, Debug)]
pub(crate) enum CallMode {
    Waiting,
    Nonblocking,
}

/// How random calls are distributed over the instances.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Distribution {
    Uniform,
    /// The first instance receives 90% of the calls, and the other instances receive equal parts of the remainder.
    Skewed,
}

impl Distribution {
    fn select_instance(self, rng: &mut Rng, instance_count: usize) -> usize {
        let uniform_index = rng.usize(..instance_count);
        match self {
            Self::Uniform => uniform_index,
            Self::Skewed if rng.f64() < 0.9 => 0,
            Self::Skewed => rng.usize(1..instance_count),
        }
    }
}

pub(crate) struct Instance {
    pub(crate) engine: Engine,
    cluster: Cluster,
    /// The renewal loop and the calls. Dropping the instance aborts them.
    tasks: JoinSet<()>,
    pub(crate) permits_per_call: u32,
}

struct CallResults {
    /// The number of admitted calls in each second of Redis's clock.
    admitted_per_second: Vec<u32>,
    blocked_count: u32,
    max_wait: Duration,
}

pub(crate) struct ClusterSimulation {
    pub(crate) redis: VirtualTimeRedis,
    clock: ManualClock,
    pub(crate) instances: Vec<Instance>,
    results: Arc<Mutex<CallResults>>,
    rng: Rng,
}

impl ClusterSimulation {
    /// Starts `instance_count` instances with `rules`, and runs them for one second without calls.
    pub(crate) async fn start(server: &Server, instance_count: usize, rules: &RuleSet) -> Self {
        fastrand::seed(1);
        let results = CallResults {
            admitted_per_second: vec![0; MAX_SIMULATED_SECONDS],
            blocked_count: 0,
            max_wait: Duration::ZERO,
        };
        let mut simulation = Self {
            redis: VirtualTimeRedis::connect(server),
            clock: ManualClock::new(),
            instances: Vec::new(),
            results: Arc::new(Mutex::new(results)),
            rng: Rng::with_seed(2),
        };
        for _ in 0..instance_count {
            simulation.add_instance(rules);
        }
        simulation.run_idle(1).await;
        simulation
    }

    pub(crate) fn add_instance(&mut self, rules: &RuleSet) {
        let cluster = Cluster::new("shop", Cluster::DEFAULT_TIMEOUT);
        let engine = Engine::builder().clock(&self.clock).quota_provider(cluster.clone()).build().unwrap();
        engine.load(rules.clone());
        let mut tasks = JoinSet::new();
        tasks.spawn({
            let cluster = cluster.clone();
            let engine = engine.clone();
            let redis = self.redis.clone();
            async move { cluster.run(&engine, redis).await }
        });
        self.instances.push(Instance { engine, cluster, tasks, permits_per_call: 1 });
    }

    /// Runs for `second_count` seconds, and returns the number of admitted calls in each second.
    ///
    /// `schedule` receives each millisecond since the start, and returns one instance index for each call to make.
    pub(crate) async fn run_schedule(
        &mut self,
        second_count: u64,
        mode: CallMode,
        mut schedule: impl FnMut(u64, &mut Rng) -> Vec<usize>,
    ) -> Vec<u32> {
        let started_at = self.redis.started_at;
        let first_second = started_at.elapsed().as_secs();
        let end_second = first_second + second_count;
        while started_at.elapsed().as_secs() < end_second {
            for instance_index in schedule(started_at.elapsed().as_millis() as u64, &mut self.rng) {
                self.spawn_call(instance_index, mode);
            }
            // Let every ready task run before either clock advances.
            for _ in 0..4 {
                tokio::task::yield_now().await;
            }
            self.clock.advance(TICK);
            tokio::time::advance(TICK).await;
        }
        self.results.lock().unwrap().admitted_per_second[first_second as usize..end_second as usize].to_vec()
    }

    pub(crate) async fn run_idle(&mut self, second_count: u64) {
        self.run_schedule(second_count, CallMode::Nonblocking, |_, _| Vec::new()).await;
    }

    /// Like [`Self::run_schedule`], with an average of `calls_per_second` calls at random times.
    pub(crate) async fn run_random_load(
        &mut self,
        second_count: u64,
        mode: CallMode,
        calls_per_second: u32,
        distribution: Distribution,
    ) -> Vec<u32> {
        let instance_count = self.instances.len();
        self.run_schedule(second_count, mode, |_, rng| {
            let call_count = sample_calls_per_tick(rng, calls_per_second);
            (0..call_count).map(|_| distribution.select_instance(rng, instance_count)).collect()
        })
        .await
    }

    fn spawn_call(&mut self, instance_index: usize, mode: CallMode) {
        let started_at = self.redis.started_at;
        let results = Arc::clone(&self.results);
        let instance = &mut self.instances[instance_index];
        let resource = instance.engine.resource("api");
        let permit_count = instance.permits_per_call;
        // Release the memory of completed calls.
        while instance.tasks.try_join_next().is_some() {}
        instance.tasks.spawn(async move {
            let arrived_at = Instant::now();
            let is_admitted = match mode {
                CallMode::Waiting => resource.call().count(permit_count).enter().await.is_ok(),
                CallMode::Nonblocking => resource.call().count(permit_count).try_enter().is_ok(),
            };
            let mut results = results.lock().unwrap();
            if is_admitted {
                results.admitted_per_second[started_at.elapsed().as_secs() as usize] += 1;
            } else {
                results.blocked_count += 1;
            }
            results.max_wait = results.max_wait.max(arrived_at.elapsed());
        });
    }

    /// Returns the number of blocked calls, and resets it to zero.
    pub(crate) fn take_blocked_count(&self) -> u32 {
        std::mem::take(&mut self.results.lock().unwrap().blocked_count)
    }

    /// The longest time that any call has waited.
    pub(crate) fn max_wait(&self) -> Duration {
        self.results.lock().unwrap().max_wait
    }

    pub(crate) fn first_instance_status(&self) -> QuotaStatus {
        self.instances[0].cluster.status()
    }

    /// Asserts the documented accuracy: the total is 95% to 102% of `limit` per second, within two calls, and no second
    /// exceeds 1.1 times `limit` plus one call for each instance.
    #[track_caller]
    pub(crate) fn assert_within_bounds(&self, admitted_per_second: &[u32], limit: u32, case: impl Debug) {
        let expected_total = f64::from(limit) * admitted_per_second.len() as f64;
        let admitted_total = f64::from(admitted_per_second.iter().sum::<u32>());
        let max_per_second = 1.1 * f64::from(limit) + self.instances.len() as f64;
        let message =
            format!("{case:?}: admitted {admitted_total}, expected {expected_total}, {admitted_per_second:?}");
        assert!((0.95 * expected_total - 2.0..=1.02 * expected_total + 2.0).contains(&admitted_total), "{message}");
        assert!(admitted_per_second.iter().all(|&count| f64::from(count) <= max_per_second), "{message}");
    }
}

/// Returns the number of calls in one millisecond, from a binomial distribution with a mean of `calls_per_second` calls
/// per second.
fn sample_calls_per_tick(rng: &mut Rng, calls_per_second: u32) -> u32 {
    const TRIALS_PER_TICK: u32 = 20;
    const TRIALS_PER_SECOND: u32 = 1000 * TRIALS_PER_TICK;
    let constant_count = calls_per_second / TRIALS_PER_SECOND * TRIALS_PER_TICK;
    let remaining_rate = calls_per_second % TRIALS_PER_SECOND;
    let random_count = (0..TRIALS_PER_TICK).filter(|_| rng.u32(..TRIALS_PER_SECOND) < remaining_rate).count();
    constant_count + random_count as u32
}
