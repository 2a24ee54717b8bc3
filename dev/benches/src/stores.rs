//! The `stores` group: the latency from the start of a write until its rules are enforced, and the idle traffic.

use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tidegate::{Builder, Settings, Tidegate};
use tidegate_testkit::{Proxy, Server, Store};
use tokio::time::sleep;

use crate::measure::{compute_quantile, print_table_header};
use crate::native_watch::{ArrivalRecorder, watch_key};

const RULE_COUNTS: [usize; 2] = [10, 2000];
const WRITE_COUNT: usize = 100;
/// The delay before each write, so that the watchers are idle when it starts.
const WRITE_DELAY: Duration = Duration::from_millis(25);
const IDLE_DURATION: Duration = Duration::from_secs(20);

pub(crate) fn run_group() {
    run_for_stores(&Store::ALL);
}

/// Runs the part of the group that depends on `NACOS_HOME`.
pub(crate) fn run_nacos_group() {
    run_for_stores(&[Store::Nacos]);
}

fn run_for_stores(stores: &[Store]) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let directory = tempfile::tempdir().unwrap();
    runtime.block_on(measure_stores(directory.path(), stores));
}

async fn measure_stores(directory: &Path, stores: &[Store]) {
    print_table_header(&["Write to enforced, ms", "Rules", "p50", "p99", "Bare client p50", "p99"]);
    for rule_count in RULE_COUNTS {
        measure_file_latency(directory, rule_count).await;
    }
    let mut servers = Vec::new();
    for &store in stores {
        let server = Server::start(store).await;
        for rule_count in RULE_COUNTS {
            measure_server_latency(directory, &server, rule_count).await;
        }
        servers.push(server);
    }

    print_table_header(&["Idle, bytes a second", "10 rules", "2,000 rules"]);
    join_all(servers.iter().map(async |server| {
        let byte_rates =
            join_all(RULE_COUNTS.map(|rule_count| measure_idle_traffic(directory, server, rule_count))).await;
        println!("| {:?} | {} | {} |", server.store, byte_rates[0], byte_rates[1]);
    }))
    .await;

    measure_nacos_recovery(directory, servers.iter_mut().find(|server| server.store == Store::Nacos).unwrap()).await;
    if let Some(server) = servers.iter().find(|server| server.store == Store::Etcd) {
        measure_fan_out(directory, server).await;
    }
}

/// Builds a document in which only the first rule depends on `version`.
fn build_document(rule_count: usize, version: usize) -> String {
    let build_rule = |index| {
        let count = if index == 0 { version } else { 100 };
        json!({"resource": format!("/api/{index}"), "count": count})
    };
    (0..rule_count).map(build_rule).collect::<Value>().to_string()
}

/// Formats the store key of the document with `rule_count` rules.
fn format_key(rule_count: usize) -> String {
    format!("n{rule_count}")
}

async fn start_gate(directory: &Path, binding_settings: &str) -> Tidegate {
    let path = directory.join("tidegate.yaml");
    std::fs::write(&path, format!("state-dir: state\ndatasource:\n  rules:\n    {binding_settings}")).unwrap();
    Builder::from(Settings::from_file(path).unwrap()).start().await.unwrap()
}

/// Subscribes immediately, and returns a future of the time at which `gate` next swaps its rules.
///
/// That time comes from `applied_at`, because the status is published later, after the snapshot is written.
fn wait_for_swap(gate: &Tidegate) -> impl Future<Output = Instant> + use<> {
    let mut status_receiver = gate.subscribe();
    let initial_reloads = gate.status().bindings[0].reloads;
    async move {
        let status = status_receiver.wait_for(|status| status.bindings[0].reloads > initial_reloads).await.unwrap();
        Instant::now() - status.bindings[0].applied_at.unwrap().elapsed().unwrap_or_default()
    }
}

/// Formats the p50 and the p99 of `latencies` as two table cells, in milliseconds.
fn format_percentiles(latencies: &[Duration]) -> String {
    let latencies_ms: Vec<_> = latencies.iter().map(|latency| latency.as_secs_f64() * 1e3).collect();
    format!("{:.1} | {:.1}", compute_quantile(latencies_ms.clone(), 0.5), compute_quantile(latencies_ms, 0.99))
}

async fn measure_file_latency(directory: &Path, rule_count: usize) {
    let gate = start_gate(directory, &format!("file: {{file: {rule_count}.json, required: false}}")).await;
    let mut latencies = Vec::new();
    for version in 1..=WRITE_COUNT {
        sleep(WRITE_DELAY).await;
        let document = build_document(rule_count, version);
        let swap = wait_for_swap(&gate);
        let start_time = Instant::now();
        std::fs::write(directory.join(format!("{rule_count}.json")), document).unwrap();
        latencies.push(swap.await - start_time);
    }
    println!("| JSON file | {rule_count} | {} | | |", format_percentiles(&latencies));
    gate.shutdown().await;
}

async fn measure_server_latency(directory: &Path, server: &Server, rule_count: usize) {
    let key = format_key(rule_count);
    let (arrival_sender, mut arrival_receiver) = tokio::sync::mpsc::unbounded_channel();
    server.put(&key, &build_document(rule_count, 0)).await;
    let gate = start_gate(directory, &server.format_settings(&key, "")).await;
    let mut tidegate_latencies = Vec::new();
    let mut native_latencies = Vec::new();
    let writes = async {
        // Java's client needs time to start, and nacos-sdk registers its listeners in the background.
        sleep(Duration::from_secs(if server.store == Store::Nacos { 6 } else { 2 })).await;
        for version in 1..=WRITE_COUNT {
            sleep(WRITE_DELAY).await;
            while arrival_receiver.try_recv().is_ok() {}
            let document = build_document(rule_count, version);
            let swap = wait_for_swap(&gate);
            let start_time = Instant::now();
            server.put(&key, &document).await;
            tidegate_latencies.push(swap.await - start_time);
            native_latencies.push(arrival_receiver.recv().await.unwrap() - start_time);
        }
    };
    tokio::select! {
        () = writes => {}
        () = watch_key(server, &key, ArrivalRecorder(arrival_sender)) => unreachable!("the native client's watch ended"),
    }
    let tidegate_cells = format_percentiles(&tidegate_latencies);
    let native_cells = format_percentiles(&native_latencies);
    println!("| {:?} | {rule_count} | {tidegate_cells} | {native_cells} |", server.store);
    gate.shutdown().await;
}

/// Returns the bytes per second that one idle binding sends and receives.
async fn measure_idle_traffic(directory: &Path, server: &Server, rule_count: usize) -> u64 {
    let proxy = Proxy::start(server.port).await;
    let gate = start_gate(directory, &server.store.format_settings(proxy.port, &format_key(rule_count), "")).await;
    sleep(Duration::from_secs(2)).await;
    let initial_byte_count = proxy.byte_count();
    sleep(IDLE_DURATION).await;
    let byte_rate = (proxy.byte_count() - initial_byte_count) / IDLE_DURATION.as_secs();
    gate.shutdown().await;
    byte_rate
}

/// Measures the time from the end of each fault until a document that was written during it is enforced.
async fn measure_nacos_recovery(directory: &Path, server: &mut Server) {
    print_table_header(&["Nacos, fault to enforced", "ms"]);
    let key = format_key(10);
    let proxy = Proxy::start(server.port).await;
    let gate = start_gate(directory, &server.store.format_settings(proxy.port, &key, "")).await;
    let mut version = WRITE_COUNT;
    let mut write_document = async |server: &Server| {
        version += 1;
        server.put(&key, &build_document(10, version)).await;
    };
    let print_row = |fault: &str, time: Duration| println!("| {fault} | {} |", time.as_millis());

    let swap = wait_for_swap(&gate);
    let cut_time = Instant::now();
    proxy.close_connections();
    write_document(server).await;
    print_row("Cut", swap.await - cut_time);

    // The shortest black hole is the worst case: all of the detection time comes after its end.
    for seconds in [0, 5, 12] {
        let swap = wait_for_swap(&gate);
        proxy.set_black_hole(true);
        write_document(server).await;
        sleep(Duration::from_secs(seconds)).await;
        proxy.set_black_hole(false);
        let end_time = Instant::now();
        print_row(&format!("Black hole of {seconds} s"), swap.await - end_time);
    }

    server.kill();
    sleep(Duration::from_secs(5)).await;
    server.start_process().await;
    let ready_time = Instant::now();
    // A crashed server can come back with an earlier document, so a swap alone does not show that this one arrived.
    server.put(&key, &build_document(1, 0)).await;
    gate.subscribe().wait_for(|status| status.bindings[0].rules == 1).await.unwrap();
    print_row("Restart", ready_time.elapsed());
    gate.shutdown().await;
}

/// Measures the time until 500 instances that watch one key have all applied a write.
async fn measure_fan_out(directory: &Path, server: &Server) {
    let key = format_key(10);
    let mut gates = Vec::new();
    for _ in 0..500 {
        gates.push(start_gate(directory, &server.format_settings(&key, "")).await);
    }
    let swaps = join_all(gates.iter().map(wait_for_swap).collect::<Vec<_>>());
    let start_time = Instant::now();
    server.put(&key, &build_document(10, 0)).await;
    let last_swap_time = swaps.await.into_iter().max().unwrap();
    println!("\n500 instances on one etcd key converge in {:.0?}", last_swap_time - start_time);
    join_all(gates.iter().map(Tidegate::shutdown)).await;
}
