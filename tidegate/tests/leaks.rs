//! Checks that tasks, file descriptors and memory do not leak. The test measures the whole process, so it has a
//! separate test binary.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

use std::alloc::System;
use std::time::Duration;

use futures_util::future::join_all;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tidegate::source::suite::{SyncProbe, document};
use tidegate::{Binding, Settings, State};
use tidegate_testkit::{Proxy, Server, Store, wait_until};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const WARM_UP_ROUNDS: u32 = 10;
const MEASURED_ROUNDS: u32 = 50;
const LAST_ROUND: u32 = WARM_UP_ROUNDS + MEASURED_ROUNDS;

/// Half a task, half a descriptor and 20 KiB for each measured round.
const GROWTH_LIMIT: ResourceUsage = ResourceUsage { task_count: 25, descriptor_count: 25, memory_kib: 1000 };

#[derive(Debug)]
struct ResourceUsage {
    task_count: usize,
    descriptor_count: usize,
    memory_kib: usize,
}

impl ResourceUsage {
    fn is_within_growth_limit(&self, baseline: &Self) -> bool {
        self.task_count < baseline.task_count + GROWTH_LIMIT.task_count
            && self.descriptor_count < baseline.descriptor_count + GROWTH_LIMIT.descriptor_count
            && self.memory_kib < baseline.memory_kib + GROWTH_LIMIT.memory_kib
    }
}

fn measure_usage() -> ResourceUsage {
    let allocations = ALLOCATOR.stats();
    ResourceUsage {
        task_count: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
        descriptor_count: std::fs::read_dir("/proc/self/fd").unwrap().count(),
        memory_kib: (allocations.bytes_allocated - allocations.bytes_deallocated) >> 10,
    }
}

/// Calls `run_round` with each round number, and asserts that usage after the warm-up grows by less than the limit.
async fn assert_no_leak(scenario: &str, run_round: impl AsyncFn(u32)) {
    for round in 1..=WARM_UP_ROUNDS {
        run_round(round).await;
    }
    let baseline = measure_usage();
    for round in WARM_UP_ROUNDS + 1..=LAST_ROUND {
        run_round(round).await;
    }
    let description = format!("the usage after {scenario} to decrease from {:?} to {baseline:?}", measure_usage());
    let check_usage = async || measure_usage().is_within_growth_limit(&baseline).then_some(());
    wait_until(&description, Duration::from_secs(20), check_usage).await;
}

/// A server, and a probe that watches it through a proxy.
struct WatchedServer {
    probe: SyncProbe,
    server: Server,
    proxy: Proxy,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs every server: run scripts/test"]
async fn disconnects_and_restarts_leak_no_resources() {
    let directory = tempfile::tempdir().unwrap();
    let parse_binding = |source: &str| -> Binding {
        let path = directory.path().join("tidegate.yaml");
        std::fs::write(&path, format!("state-dir: state\ndatasource:\n  test:\n    {source}")).unwrap();
        Settings::from_file(path).unwrap().bindings()[0].clone().poll_interval(Duration::from_millis(100))
    };
    let mut watched_servers = Vec::new();
    for store in Store::ALL {
        let server = Server::start(store).await;
        let proxy = Proxy::start(server.port).await;
        server.put("a", &document(0)).await;
        let probe = SyncProbe::start(parse_binding(&store.format_settings(proxy.port, "a", ""))).await;
        watched_servers.push(WatchedServer { probe, server, proxy });
    }

    assert_no_leak("disconnects", async |round| {
        join_all(watched_servers.iter().map(async |watched| {
            watched.proxy.close_connections();
            watched.server.put("a", &document(round)).await;
            watched.probe.wait_for_rules(State::Applied, round).await;
        }))
        .await;
    })
    .await;

    std::fs::write(directory.path().join("rules.json"), document(LAST_ROUND)).unwrap();
    assert_no_leak("starts and shutdowns", async |_| {
        let sources = watched_servers.iter().map(|watched| watched.server.format_settings("a", ""));
        join_all(sources.chain(["file: {file: rules.json}".to_owned()]).map(async |source| {
            let probe = SyncProbe::start(parse_binding(&source)).await;
            probe.wait_for_rules(State::Applied, LAST_ROUND).await;
            probe.sync.shutdown().await;
        }))
        .await;
    })
    .await;
}
