//! Metrics, status, shadow bindings and the layer's settings.

use std::time::Duration;

use axum::Router;
use axum::http::Request;
use axum::routing::get;
use serde_json::{Value, json};
use tidegate::engine::ManualClock;
use tidegate::source::MemorySource;
use tidegate::{Binding, Builder, Mode, State, Tidegate};

use crate::fixture::{call_router, parse_settings, read_body};

/// Returns the response body of an admin endpoint, whose router is nested in an application's router.
async fn fetch_nested_page(gate: &Tidegate, path: &str) -> String {
    let router = Router::new().nest("/admin", gate.admin().router());
    read_body(call_router(router, Request::get(format!("/admin/{path}"))).await).await
}

#[tokio::test]
async fn metrics_and_status_report_calls_breakers_bindings_and_shadow_engine() {
    let clock = ManualClock::new();
    let state_directory = tempfile::tempdir().unwrap();
    let live_store = MemorySource::new("live");
    let shadow_store = MemorySource::new("next");
    live_store.set("flow: [{resource: a, count: 3}]\ndegrade: [{resource: b, grade: 2, count: 0, timeWindow: 9, minRequestAmount: 1}]");
    shadow_store.set("flow: [{resource: a, count: 1}]");
    let builder =
        Tidegate::builder().app("shop").state_dir(state_directory.path()).engine(|engine| engine.clock(&clock));
    let gate = builder
        .binding(Binding::new("live", live_store.clone()))
        .binding(Binding::new("next", shadow_store).mode(Mode::Shadow))
        .start()
        .await
        .unwrap();
    gate.admin();

    let entries: Vec<_> = (0..5).filter_map(|_| gate.call("a").try_enter().ok()).collect();
    clock.advance(Duration::from_millis(2));
    drop(entries);
    gate.call("b").try_enter().unwrap().fail();
    let _entry_with_escaped_name = gate.call("q\"\\\n{").try_enter().unwrap();
    live_store.set("[{");
    gate.subscribe().wait_for(|status| status.bindings[0].state == State::Invalid).await.unwrap();
    clock.advance(Duration::from_secs(1));

    let metrics = fetch_nested_page(&gate, "metrics").await;
    for expected_line in [
        r#"tidegate_passed_total{resource="a"} 3.0"#,
        r#"tidegate_blocked_total{resource="a",kind="flow"} 2.0"#,
        r#"tidegate_response_seconds_total{resource="a"} 0.006"#,
        r#"tidegate_response_p99_seconds{resource="a"} 0.001984"#,
        r#"tidegate_failed_total{resource="b"} 1.0"#,
        r#"tidegate_breaker_state{resource="b",breaker="1"} 1.0"#,
        r#"tidegate_in_flight{resource="q\"\\\n{"} 1.0"#,
        r#"tidegate_shadow_blocked_total{resource="a",kind="flow"} 4.0"#,
        r#"tidegate_binding_state{binding="live",state="invalid"} 1.0"#,
        r#"tidegate_binding_state{binding="live",state="applied"} 0.0"#,
        r#"tidegate_binding_rules{binding="live"} 2.0"#,
        r#"tidegate_binding_reloads_total{binding="live"} 1.0"#,
        "# TYPE tidegate_binding_age_seconds gauge",
        "# EOF",
    ] {
        assert!(metrics.lines().any(|line| line == expected_line), "{expected_line}\n{metrics}");
    }

    let status: Value = serde_json::from_str(&fetch_nested_page(&gate, "status").await).unwrap();
    assert_eq!(
        json!([status["app"], status["bindings"][0]["state"], status["bindings"][1]["mode"]]),
        json!(["shop", "invalid", "shadow"])
    );
    assert_eq!(status["shadow"], json!([{"resource": "a", "would_pass": 1, "would_block": 4}]));
}

#[tokio::test]
async fn shadow_engine_is_absent_without_shadow_binding() {
    assert!(Tidegate::builder().start().await.unwrap().engine().shadow().is_none());
}

#[tokio::test]
async fn filter_settings_configure_server_layer() {
    let rules_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &rules_file,
        "authority: [{resource: 'GET:/api/a', limitApp: x}, {resource: 'GET:/b', limitApp: x}]",
    )
    .unwrap();
    let settings_template = "http-method-specify: true\nfilter: {url-patterns: '/api/**,/v2/**', origin-header: X-Caller, trusted-proxies: 10.0.0.1, enabled: ENABLED}";
    for (enabled, expected_statuses) in [("true", [200, 403, 200]), ("false", [200; 3])] {
        let filter_settings = settings_template.replace("ENABLED", enabled);
        let yaml = format!("{filter_settings}\ndatasource.a.file.file: '{}'", rules_file.path().display());
        let gate = Builder::from(parse_settings(&yaml).unwrap()).start().await.unwrap();
        let router = Router::new().route("/api/a", get(async || "")).route("/b", get(async || "")).layer(gate.layer());
        let requests = [("/api/a", "x"), ("/api/a", "y"), ("/b", "y")];
        for ((path, origin), expected_status) in requests.into_iter().zip(expected_statuses) {
            let response = call_router(router.clone(), Request::get(path).header("x-caller", origin)).await;
            assert_eq!(response.status(), expected_status, "{enabled} {path} {origin}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn readiness_names_the_binding_without_rules_and_a_failing_snapshot_has_a_metric() {
    let regular_file = tempfile::NamedTempFile::new().unwrap();
    let store = MemorySource::new("live");
    store.set("[{");
    let binding = Binding::new("live", store.clone()).required(false);
    let gate = Tidegate::builder().state_dir(regular_file.path()).binding(binding).start().await.unwrap();
    let probe_readiness = async || call_router(gate.admin().router(), Request::get("/ready")).await;
    let response = probe_readiness().await;
    assert!(response.status() == 503 && !gate.is_ready());
    assert!(read_body(response).await.starts_with(r#"binding "live" has no rules, and is invalid: "#));
    assert!(tokio::time::timeout(Duration::from_secs(60), gate.wait_until_ready()).await.is_err());

    store.set("[]");
    gate.wait_until_ready().await;
    store.set("[{");
    gate.subscribe().wait_for(|status| status.bindings[0].state == State::Invalid).await.unwrap();
    assert!(probe_readiness().await.status() == 200 && gate.is_ready());
    assert!(fetch_nested_page(&gate, "metrics").await.contains(r#"binding_snapshot_failing{binding="live"} 1"#));
}

#[tokio::test]
async fn fallback_in_the_settings_is_relative_to_their_file() {
    let directory = tempfile::tempdir().unwrap();
    let settings_path = directory.path().join("tidegate.yaml");
    std::fs::write(&settings_path, "datasource.a.file: {file: absent.json, fallback: 'classpath:seed.json'}").unwrap();
    let error = Tidegate::from_config_file(&settings_path).await.unwrap_err().to_string();
    assert!(error.contains("seed.json of binding \"a\" cannot be used"), "{error}");
    std::fs::write(directory.path().join("seed.json"), r#"[{"resource": "a", "count": 0}]"#).unwrap();
    assert!(Tidegate::from_config_file(&settings_path).await.unwrap().call("a").try_enter().is_err());
}
