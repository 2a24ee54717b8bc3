//! The heartbeat, the access control of the command port, and the monitoring commands.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate::engine::ManualClock;
use tidegate::rules::{FlowRule, RuleSet, RuleType};
use tidegate_testkit::{allocate_port, build_http_client, wait_until};

use crate::dashboard::fixture::{TIMEOUT, start_custom_instance, start_instance};
use crate::dashboard::mock_dashboard::{RulePage, spawn_machine_registry};

/// Returns the status code and the body of the response.
async fn send_request(request: reqwest::RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// Returns the fields of each line that the `metric` command reports for the interval.
async fn fetch_metric_rows(command_url: &str, start_ms: u64, end_ms: u64) -> Vec<Vec<String>> {
    let url = format!("{command_url}/metric?startTime={start_ms}&endTime={end_ms}&refetch=false");
    let (status, body) = send_request(build_http_client().get(url)).await;
    assert_eq!(status, 200);
    assert!(body.is_empty() || body.ends_with('\n'));
    body.lines().map(|line| line.split('|').map(str::to_owned).collect()).collect()
}

#[tokio::test]
async fn heartbeat_announces_bound_port() {
    let occupying_listener = std::net::TcpListener::bind(("127.0.0.1", allocate_port())).unwrap();
    let _fallback_port = allocate_port();
    let port = occupying_listener.local_addr().unwrap().port();
    let mut instance =
        start_instance(&format!("transport: {{port: {port}, gateway: true, heartbeat-interval-ms: 20}}")).await;
    for _ in 0..2 {
        let heartbeat = instance.heartbeats.recv().await.unwrap();
        assert_eq!(heartbeat["app"], "shop");
        assert_eq!(heartbeat["app_type"], "1");
        assert_eq!(heartbeat["ip"], "127.0.0.1");
        assert_eq!(&heartbeat["v"][..11], "1.8.9-rust-");
        assert!(heartbeat["port"].parse::<u16>().unwrap() > port);
        assert!(instance.command_url.ends_with(&heartbeat["port"]));
    }
    instance.gate.shutdown().await;
    wait_until("the port to close", TIMEOUT, async || {
        build_http_client().get(&instance.command_url).send().await.err()
    })
    .await;
}

#[tokio::test]
async fn heartbeat_reaches_dashboard_under_context_path() {
    let (port, mut heartbeats) = spawn_machine_registry("/tools/sentinel").await;
    let instance = start_instance(&format!("transport.dashboard: http://127.0.0.1:{port}/tools/sentinel/")).await;
    assert_eq!(instance.gate.admin().dashboard_status().unwrap().error, None);
    assert_eq!(heartbeats.recv().await.unwrap()["app"], "shop");
}

#[tokio::test]
async fn rejected_heartbeat_is_in_status_and_no_port_opens_without_dashboard() {
    let instance = start_instance(&format!("app: {}", "x".repeat(300))).await;
    assert!(instance.gate.admin().dashboard_status().unwrap().error.unwrap().contains("invalid appName"));
    assert_eq!(tidegate::Tidegate::builder().start().await.unwrap().admin().dashboard_status(), None);
}

#[tokio::test]
async fn command_port_accepts_only_dashboard_requests_from_allowed_peers() {
    let instance = start_instance("transport.allow: 127.0.1.0/24").await;
    let format_url = |command: &str| format!("{}/{command}", instance.command_url);
    let create_client = |source_ip: [u8; 4]| {
        reqwest::Client::builder().no_proxy().local_address(std::net::IpAddr::from(source_ip)).build().unwrap()
    };
    create_client([127, 0, 0, 2]).get(format_url("version")).send().await.expect_err("the connection should be closed");
    for (request, expected_status) in [
        (create_client([127, 0, 0, 1]).get(format_url("version")), 200),
        (create_client([127, 0, 1, 9]).get(format_url("version")), 200),
        (build_http_client().get(format_url("version")).header("origin", "http://example.com"), 403),
        (build_http_client().get(format_url("version")).header("host", "example.com"), 403),
        (build_http_client().get(format_url("setRules?type=flow&data=[]")), 405),
        (build_http_client().post(format_url("setRules?type=flow")).body("data=[]"), 415),
        (build_http_client().post(format_url("setRules")).form(&[("type", "flow")]), 400),
        (build_http_client().post(format_url("setRules")).form(&[("data", "x".repeat(32 << 20))]), 413),
        (build_http_client().get(format_url("getRules?type=servicecomb")), 400),
        (build_http_client().get(format_url("setClusterMode?mode=1")), 400),
    ] {
        let description = format!("{request:?}");
        assert_eq!(send_request(request).await.0, expected_status, "{description}");
    }
    assert_eq!(
        send_request(build_http_client().get(format_url("setSwitch?value=false"))).await,
        (400, "Unknown command `setSwitch`".to_owned())
    );
    let mode: Value = build_http_client().get(format_url("getClusterMode")).send().await.unwrap().json().await.unwrap();
    assert_eq!(json!([mode["mode"], mode["clientAvailable"], mode["serverAvailable"]]), json!([-1, false, false]));
}

#[tokio::test]
async fn edits_are_rejected_without_write_back() {
    let instance = start_instance("transport.write-back: false").await;
    let error = RulePage::open(&instance.command_url, RuleType::Flow)
        .await
        .add_rule(json!({"resource": "a", "count": 1}))
        .await
        .unwrap_err();
    assert!(error.contains("transport.write-back"));
}

#[tokio::test]
async fn metric_rows_sum_to_totals_without_missing_or_duplicate_seconds() {
    const START_MS: u64 = 1_700_000_040_000;
    let clock = ManualClock::new();
    let instance = start_custom_instance("", |builder| builder.engine(|engine| engine.clock(&clock))).await;
    let engine = instance.gate.engine();
    engine.load(RuleSet::new([FlowRule::qps("a|b\n", 20.0)]).unwrap());
    let mut rows = Vec::new();
    let mut query_start_ms = START_MS;
    let mut call_count = 0;
    for tick in 0..1000_u64 {
        if tick < 900 {
            call_count += 1;
            let result = engine.call("a|b\n").try_enter();
            clock.advance(Duration::from_millis(7));
            if let Ok(entry) = result
                && tick % 10 == 0
            {
                entry.fail();
            }
        }
        let elapsed_ms = (tick + 1) * 41;
        clock.advance_to(Duration::from_millis(elapsed_ms));
        // The dashboard queries seven seconds at a time, when the last of them is two seconds old.
        if START_MS + elapsed_ms >= query_start_ms + 8000 || tick == 999 {
            rows.extend(fetch_metric_rows(&instance.command_url, query_start_ms, query_start_ms + 6000).await);
            query_start_ms += 7000;
        }
    }
    let parse_column = |index: usize| rows.iter().map(move |row| row[index].parse::<u64>().unwrap());
    assert!(parse_column(0).eq((0..37).map(|second| START_MS + second * 1000)), "{rows:?}");
    assert!(rows.iter().all(|row| row.len() == 10 && row[1] == "a_b_" && row[6] == "7"), "{rows:?}");
    let stats = engine.resource("a|b\n").stats();
    assert_eq!(
        [2, 3, 4, 5].map(|index| parse_column(index).sum::<u64>()),
        [stats.passed, call_count - stats.passed, stats.completed, stats.failed]
    );
    assert!(stats.blocked() > 0);
    assert!(stats.failed > 0);
}

#[tokio::test]
async fn resource_tree_has_one_root_and_lists_parents_before_children() {
    let clock = ManualClock::new();
    let instance = start_custom_instance("", |builder| builder.engine(|engine| engine.clock(&clock))).await;
    let fetch_nodes = async |command: &str| {
        build_http_client()
            .get(format!("{}/{command}", instance.command_url))
            .send()
            .await
            .unwrap()
            .json::<Vec<Value>>()
            .await
            .unwrap()
    };
    assert_eq!(fetch_nodes("jsonTree?type=root").await[0]["resource"], "machine-root");

    let _idle_resource = instance.gate.resource("idle");
    for call_count in [3, 2] {
        for _ in 0..call_count {
            drop(instance.gate.call("busy").try_enter());
        }
        clock.advance(Duration::from_secs(1));
    }
    let tree = fetch_nodes("jsonTree?type=root").await;
    let links: Vec<_> = tree.iter().map(|node| json!([node["id"], node.get("parentId")])).collect();
    assert_eq!(links, [json!(["0", null]), json!(["1", "0"]), json!(["2", "1"]), json!(["3", "1"])]);
    assert_eq!(json!([tree[2]["resource"], tree[2]["passQps"], tree[2]["oneMinuteTotal"]]), json!(["busy", 2, 5]));
    assert_eq!(
        [fetch_nodes("clusterNode?type=zero").await.len(), fetch_nodes("clusterNode?type=notZero").await.len()],
        [2, 1]
    );
}
