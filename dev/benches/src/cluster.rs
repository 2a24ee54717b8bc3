//! The `cluster` group: cluster-wide limits on a real Redis server.

use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tidegate::Tidegate;
use tidegate::source::Redis;
use tidegate_datasource_core::{Binding, MemorySource};
use tidegate_engine::Resource;
use tidegate_testkit::{Server, Store, call_at_rate, get_epoch_second};
use tokio::runtime::Runtime;

use crate::measure::{create_loop_benchmark, measure_medians, print_table_header};
use crate::support::{HIGH_LIMIT, build_child_command, build_current_thread_runtime};

/// Makes this process one instance of a cluster. The value is an [`InstanceConfig`] in JSON.
pub(crate) const INSTANCE_VARIABLE: &str = "TIDEGATE_BENCH_INSTANCE";
/// The duration of an instance's load. Its first second is a warm-up.
const LOAD_SECONDS: u64 = 11;

#[derive(Serialize, Deserialize)]
struct InstanceConfig {
    redis_port: u16,
    limit: u32,
    calls_per_second: f64,
    start_epoch_second: u64,
}

#[derive(Serialize, Deserialize)]
struct InstanceResult {
    /// The passed calls in each second after the warm-up.
    pass_counts: Vec<u64>,
    redis_request_count: u64,
}

/// How the calls are distributed over four instances.
struct Distribution {
    label: &'static str,
    shares: [f64; 4],
}

const EVEN: Distribution = Distribution { label: "Evenly", shares: [0.25; 4] };
const SKEWED: Distribution = Distribution { label: "90% on one", shares: [0.9, 0.1 / 3.0, 0.1 / 3.0, 0.1 / 3.0] };

pub(crate) fn run_group() {
    let runtime = build_current_thread_runtime();
    let server = runtime.block_on(Server::start(Store::Redis));
    let redis_port = server.port;
    measure_call_time(&runtime, redis_port);

    print_table_header(&[
        "Four processes",
        "Limit",
        "Calls a second",
        "Admitted",
        "Busiest second",
        "Most requests a second",
    ]);
    for limit in [5, 100, 1000] {
        measure_accuracy(redis_port, &EVEN, limit, 5 * limit);
        measure_accuracy(redis_port, &SKEWED, limit, 5 * limit);
    }
    measure_accuracy(redis_port, &EVEN, 1_000_000, 400_000);
    measure_accuracy(redis_port, &EVEN, 1000, 400_000);

    print_table_header(&[
        "Load on Redis: instances",
        "Busy rules",
        "Requests a second from each",
        "µs of script for a request",
    ]);
    let mut connection = connect_to_redis(redis_port);
    for (instance_count, rule_count) in [(10, 0), (1, 1), (10, 1), (50, 1), (10, 10), (10, 100)] {
        runtime.block_on(measure_redis_load(redis_port, &mut connection, instance_count, rule_count));
    }
}

/// Runs one instance in a child process, and prints its [`InstanceResult`] in JSON.
pub(crate) fn run_instance(config_json: &str) {
    let config: InstanceConfig = serde_json::from_str(config_json).unwrap();
    build_current_thread_runtime().block_on(async {
        let gate = start_gate(config.redis_port, 1, config.limit.into()).await;
        let resource = gate.resource("api0");
        let seconds = config.start_epoch_second..config.start_epoch_second + LOAD_SECONDS;
        let pass_counts = call_at_rate(config.calls_per_second, seconds, async || resource.enter().await.is_ok()).await;
        let result = InstanceResult {
            pass_counts: pass_counts[1..].to_vec(),
            redis_request_count: gate.engine().quota_provider().unwrap().status().requests,
        };
        println!("{}", serde_json::to_string(&result).unwrap());
    });
}

/// Starts a gate with a local rule on `local`, and `rule_count` cluster rules on `api0`, `api1` and so on.
async fn start_gate(redis_port: u16, rule_count: usize, limit: u64) -> Tidegate {
    let mut document = String::new();
    for index in 0..rule_count {
        let cluster_config = format!("{{flowId: {}, thresholdType: 1}}", index + 1);
        document += &format!(
            "- {{resource: api{index}, count: {limit}, clusterMode: true, clusterConfig: {cluster_config}}}\n"
        );
    }
    document += &format!("- {{resource: local, count: {limit}}}");
    let source = MemorySource::new("rules");
    source.set(document);
    Tidegate::builder()
        .app("bench")
        .state_dir(std::env::temp_dir().join("tidegate-bench"))
        .cluster(Redis::new("127.0.0.1", redis_port))
        .binding(Binding::new("rules", source))
        .start()
        .await
        .unwrap()
}

fn connect_to_redis(port: u16) -> redis::Connection {
    redis::Client::open(format!("redis://127.0.0.1:{port}")).unwrap().get_connection().unwrap()
}

/// Compares a passing call under a cluster rule with one under a local rule, and with a round trip to Redis.
fn measure_call_time(runtime: &Runtime, redis_port: u16) {
    let gate = runtime.block_on(start_gate(redis_port, 1, 100 * u64::from(HIGH_LIMIT)));
    let _reporter = gate.engine().reporter();
    let local_resource = gate.resource("local");
    let cluster_resource = gate.resource("api0");
    let connection = Mutex::new(connect_to_redis(redis_port));
    let [local_ns, cluster_ns, round_trip_ns] = measure_medians([
        create_loop_benchmark(1, |_| assert!(local_resource.enter_blocking().is_ok())),
        create_loop_benchmark(1, |_| assert!(cluster_resource.enter_blocking().is_ok())),
        create_loop_benchmark(1, |_| redis::cmd("INCR").arg("count").exec(&mut *connection.lock().unwrap()).unwrap()),
    ]);
    runtime.block_on(gate.shutdown());
    print_table_header(&["A passing call", "ns", "a local rule", "of that", "one `INCR` on Redis", "faster by"]);
    println!(
        "| In cluster mode | {cluster_ns:.1} | {local_ns:.1} | {:.2}x | {round_trip_ns:.0} | {:.0}x |",
        cluster_ns / local_ns,
        round_trip_ns / cluster_ns
    );
}

/// Measures how closely four processes, which make `total_rate` calls per second together, enforce a shared `limit`.
fn measure_accuracy(redis_port: u16, distribution: &Distribution, limit: u32, total_rate: u32) {
    let start_epoch_second = get_epoch_second() + 3;
    let processes = distribution.shares.map(|share| {
        let calls_per_second = f64::from(total_rate) * share;
        let config = InstanceConfig { redis_port, limit, calls_per_second, start_epoch_second };
        let mut command = build_child_command(INSTANCE_VARIABLE, serde_json::to_string(&config).unwrap());
        command.stdout(Stdio::piped()).spawn().unwrap()
    });
    let results: [InstanceResult; 4] =
        processes.map(|process| serde_json::from_slice(&process.wait_with_output().unwrap().stdout).unwrap());

    let pass_counts: Vec<u64> = (0..LOAD_SECONDS as usize - 1)
        .map(|second| results.iter().map(|result| result.pass_counts[second]).sum())
        .collect();
    let expected_pass_count = f64::from(limit.min(total_rate)) * pass_counts.len() as f64;
    let admitted_percentage = 100.0 * pass_counts.iter().sum::<u64>() as f64 / expected_pass_count;
    let peak_pass_count = pass_counts.iter().max().unwrap();
    // The count includes the heartbeats of the idle seconds before the load, so the rate is an overestimate.
    let max_request_count = results.iter().map(|result| result.redis_request_count).max().unwrap();
    let request_rate = max_request_count as f64 / LOAD_SECONDS as f64;
    println!(
        "| {} | {limit} | {total_rate} | {admitted_percentage:.1}% | {peak_pass_count} | {request_rate:.0} |",
        distribution.label
    );
}

/// Reads from Redis's command statistics the rate and the duration of lease requests.
async fn measure_redis_load(
    redis_port: u16,
    connection: &mut redis::Connection,
    instance_count: u64,
    rule_count: usize,
) {
    const MEASURED_SECONDS: u64 = 5;
    let gates = join_all((0..instance_count).map(|_| start_gate(redis_port, rule_count, HIGH_LIMIT.into()))).await;
    let resources: Vec<_> =
        gates.iter().flat_map(|gate| (0..rule_count).map(|index| gate.resource(&format!("api{index}")))).collect();
    generate_load(&resources, 1).await;
    redis::cmd("CONFIG").arg("RESETSTAT").exec(connection).unwrap();
    generate_load(&resources, MEASURED_SECONDS).await;

    let stats: String = redis::cmd("INFO").arg("commandstats").query(connection).unwrap();
    let script_stats = stats.lines().find_map(|line| line.strip_prefix("cmdstat_evalsha:")).unwrap();
    let parse_field =
        |prefix| script_stats.split(',').find_map(|field| field.strip_prefix(prefix)).unwrap().parse::<f64>().unwrap();
    let request_rate = parse_field("calls=") / (instance_count * MEASURED_SECONDS) as f64;
    let script_micros = parse_field("usec_per_call=");
    println!("| {instance_count} | {rule_count} | {request_rate:.1} | {script_micros:.0} |");
    join_all(gates.iter().map(Tidegate::shutdown)).await;
}

/// Calls each of `resources` every 10 ms for `seconds`.
async fn generate_load(resources: &[Resource], seconds: u64) {
    let mut ticker = tokio::time::interval(Duration::from_millis(10));
    for _ in 0..100 * seconds {
        ticker.tick().await;
        for resource in resources {
            drop(resource.try_enter());
        }
    }
}
