//! Cluster limits on a real Redis, in real time. The `cluster` crate tests the bounds in virtual time.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use axum::http::Request;
use serde_json::Value;
use tidegate::source::MemorySource;
use tidegate::{Binding, Builder, Tidegate};
use tidegate_testkit::{PASSWORD, Process, Proxy, Server, Store, call_at_rate, get_epoch_second, wait_until};

use crate::fixture::{call_router, fetch_admin_page, get_state_directory, parse_settings};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Makes the test binary run as one instance of the cluster. Its value is `[redis_port, call_rate, start_second]`.
const INSTANCE_VARIABLE: &str = "TIDEGATE_TEST_CLUSTER_INSTANCE";

fn format_cluster_rule(resource: &str, count: u32, extra_config: &str) -> String {
    format!(
        "{{resource: {resource}, count: {count}, clusterMode: true, clusterConfig: {{flowId: 7, thresholdType: 1, {extra_config}}}}}"
    )
}

async fn start_gate(redis_settings: Option<&str>, rules: &str) -> Tidegate {
    // The lease timeout is long, because the machine that runs the tests is under load.
    let cluster_settings = match redis_settings {
        Some(redis_settings) => format!("cluster: {{timeout: 2s, redis: {{{redis_settings}}}}}"),
        None => String::new(),
    };
    let settings = parse_settings(&format!("app: shop\n{cluster_settings}")).unwrap();
    let source = MemorySource::new("rules");
    source.set(rules);
    let builder = Builder::from(settings).state_dir(get_state_directory());
    builder.binding(Binding::new("rules", source)).start().await.unwrap()
}

async fn fetch_cluster_status(gate: &Tidegate) -> Value {
    serde_json::from_str::<Value>(&fetch_admin_page(gate, "/status").await).unwrap()["cluster"].take()
}

async fn wait_for_state(gate: &Tidegate, state: &str) {
    wait_until(state, TIMEOUT, async || (fetch_cluster_status(gate).await["state"] == state).then_some(())).await;
}

fn count_warnings(gate: &Tidegate, text: &str) -> usize {
    gate.status().bindings[0].warnings.iter().filter(|warning| warning.message.contains(text)).count()
}

/// Calls the resource for 12 seconds, and prints the number of calls that passed in each second.
async fn run_child_instance(parameters: &str) {
    let [redis_port, call_rate, start_second] = serde_json::from_str::<[u64; 3]>(parameters).unwrap();
    let rules = format!("- {}", format_cluster_rule("api", 100, ""));
    let resource = start_gate(Some(&format!("port: {redis_port}")), &rules).await.resource("api");
    let seconds = start_second..start_second + 12;
    let pass_counts = call_at_rate(call_rate as f64, seconds, async || resource.enter().await.is_ok()).await;
    std::io::stdout().write_all(format!("\npassed {pass_counts:?}\n").as_bytes()).unwrap();
}

#[tokio::test]
#[ignore = "needs a server: run scripts/test"]
async fn four_processes_share_one_limit() {
    if let Ok(parameters) = std::env::var(INSTANCE_VARIABLE) {
        return run_child_instance(&parameters).await;
    }
    let server = Server::start(Store::Redis).await;
    let start_second = get_epoch_second() + 3;
    let instances = [450, 17, 17, 16].map(|call_rate| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--ignored", "--exact", "cluster::four_processes_share_one_limit"]);
        Process::spawn(command.env(INSTANCE_VARIABLE, format!("[{}, {call_rate}, {start_second}]", server.port)))
    });
    let mut totals_by_second = [0; 10];
    for instance in &instances {
        let line = instance.wait_for_line("passed [").await;
        let pass_counts: Vec<u64> = serde_json::from_str(&line["passed".len()..]).unwrap();
        for (total, pass_count) in totals_by_second.iter_mut().zip(&pass_counts[1..]) {
            *total += pass_count;
        }
    }
    assert!((948..=1022).contains(&totals_by_second.iter().sum::<u64>()), "{totals_by_second:?}");
    assert!(totals_by_second.iter().all(|total| *total <= 114), "{totals_by_second:?}");

    drop(instances);
    let client = redis::Client::open(format!("redis://127.0.0.1:{}", server.port)).unwrap();
    let mut connection = client.get_connection().unwrap();
    wait_until("idle keys to expire", TIMEOUT, async || {
        (redis::cmd("DBSIZE").query::<u64>(&mut connection).unwrap() == 0).then_some(())
    })
    .await;
}

enum Outage {
    ServerKilled,
    BlackHole,
}

#[tokio::test]
#[ignore = "needs a server: run scripts/test"]
async fn outage_is_reported_and_limit_falls_back_and_recovers() {
    let mut server = Server::start_secured(Store::Redis).await;
    let proxy = Proxy::start(server.port).await;
    let rules = format!("- {}", format_cluster_rule("api", 0, "fallbackToLocalWhenFail: false"));
    let gate = start_gate(Some(&format!("port: {}, password: {PASSWORD}, database: 3", proxy.port)), &rules).await;
    assert_eq!(count_warnings(&gate, "cluster"), 0);
    for outage in [Outage::ServerKilled, Outage::BlackHole] {
        wait_for_state(&gate, "connected").await;
        assert!(gate.resource("api").enter().await.is_err());
        assert!(fetch_admin_page(&gate, "/metrics").await.contains(r#"tidegate_cluster_rules{enforced="fleet"} 1"#));
        match outage {
            Outage::ServerKilled => server.kill(),
            Outage::BlackHole => proxy.set_black_hole(true),
        }
        wait_for_state(&gate, "unreachable").await;
        wait_until("the last lease to expire", TIMEOUT, async || gate.resource("api").try_enter().ok().map(drop)).await;
        assert_eq!(fetch_cluster_status(&gate).await["rules"][0]["enforced"], "nowhere");
        assert!(fetch_admin_page(&gate, "/metrics").await.contains("tidegate_cluster_connected 0"));
        match outage {
            Outage::ServerKilled => server.start_process().await,
            Outage::BlackHole => proxy.set_black_hole(false),
        }
    }
    wait_for_state(&gate, "connected").await;
    gate.shutdown().await;
    wait_for_state(&gate, "unreachable").await;

    let denied_gate = start_gate(Some(&format!("port: {}, password: not-it", server.port)), "[]").await;
    let denied_status = wait_until("a denial", TIMEOUT, async || {
        let status = fetch_cluster_status(&denied_gate).await.to_string();
        status.contains("denied").then_some(status)
    })
    .await;
    assert!(!denied_status.contains("not-it"));
}

#[tokio::test]
#[ignore = "needs a server: run scripts/test"]
async fn layer_blocking_call_and_command_wait_for_first_lease() {
    let server = Server::start_with_tls(Store::Redis).await;
    let redis_settings = format!(
        "port: {0}, tls: {{ca-file: {1}/ca.pem, cert-file: {1}/client.pem, key-file: {1}/client.key}}",
        server.tls_port.unwrap(),
        server.directory().display()
    );
    let flow_rules = ["group", "blocking", "command"].map(|resource| format_cluster_rule(resource, 100, "")).join(", ");
    let rules = format!(
        "flow: [{flow_rules}, {{resource: /a, count: 1}}]\ngw-api-group: [{{apiName: group, predicateItems: [{{pattern: /a}}]}}]"
    );
    let gate = start_gate(Some(&redis_settings), &rules).await;
    wait_for_state(&gate, "connected").await;

    let router = axum::Router::new().route("/a", axum::routing::get(async || "")).layer(gate.layer());
    assert_eq!(call_router(router, Request::get("/a")).await.status(), 200);
    assert!(gate.resource("blocking").try_enter().is_err());
    assert!(gate.resource("blocking").enter_blocking().is_ok());
    assert!(gate.command("command").run(async || Ok::<_, ()>(())).await.is_ok());
    for resource in ["/a", "group", "command"] {
        let stats = gate.resource(resource).stats();
        assert_eq!((stats.passed, stats.blocked()), (1, 0), "{resource}");
    }
}

#[tokio::test]
async fn status_without_redis_shows_where_each_rule_is_enforced() {
    let fallback_rule = format_cluster_rule("a", 0, "");
    let fail_open_rule = format_cluster_rule("b", 0, "fallbackToLocalWhenFail: false");
    let concurrency_rule = fail_open_rule.replace(": b", ": c, grade: 0");
    let parameter_rule = fail_open_rule.replace(": b", ": d, paramIdx: 0");
    let rules =
        format!("flow: [{fallback_rule}, {fail_open_rule}, {concurrency_rule}]\nparam-flow: [{parameter_rule}]");
    let gate = start_gate(None, &rules).await;
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| gate.call(name).args(&[1.into()]).try_enter().is_ok()),
        [false, true, false, false]
    );
    let status = fetch_cluster_status(&gate).await;
    assert_eq!(status["state"], "not-configured");
    assert_eq!(
        [0, 1, 2, 3].map(|index| status["rules"][index]["enforced"].clone()),
        ["instance", "nowhere", "instance", "instance"]
    );
    assert_eq!(count_warnings(&gate, "without a cluster store"), 2);
    assert_eq!(count_warnings(&gate, "only QPS flow rules"), 2);
}
