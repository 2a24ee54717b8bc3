//! ServiceComb's inbound policies in the server layer.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use futures_util::stream;
use tidegate_engine::{BlockKind, Engine, ManualClock};
use tidegate_middleware::ServerLayer;
use tidegate_testkit::wait_until;

use crate::fixture::{ServerFixture, TIMEOUT, create_engine_with_clock, start_server};

struct PolicyFixture {
    server: ServerFixture,
    engine: Engine,
    clock: ManualClock,
}

/// Starts a server under `policy`, which may refer to the match group `g`. That group's only item is `match_item`.
async fn start_fixture(match_item: &str, policy: &str) -> PolicyFixture {
    let clock = ManualClock::new();
    let rules = format!("servicecomb: {{matchGroup: {{g: {{matches: [{match_item}]}}}}, {policy}}}");
    let engine = create_engine_with_clock(&rules, &clock);
    let app = Router::new()
        .route("/status/{code}", get(async |Path(code)| StatusCode::from_u16(code).unwrap()))
        .route("/status/overridden", get(async || [("X-HTTP-STATUS-CODE", "503")]))
        .route("/stream", get(async || Body::from_stream(stream::pending::<std::io::Result<String>>())));
    let server = start_server(app.layer(ServerLayer::new(&engine))).await;
    PolicyFixture { server, engine, clock }
}

#[tokio::test]
async fn rate_limit_is_shared_by_match_group_and_counted_on_route() {
    let PolicyFixture { server, engine, clock } =
        start_fixture("{apiPath: {prefix: /status/2}, method: [GET]}", "rateLimiting: {g: {rate: 2}}").await;
    let paths = ["/status/200", "/status/201", "/status/202?x", "/status/404"];
    assert_eq!(server.get_statuses(&paths).await, [200, 201, 429, 404]);
    assert_eq!(server.send_request("HEAD", "/status/200", &[]).await.status(), 429);
    assert_eq!(engine.resource("/status/{code}").stats().blocked_by(BlockKind::RateLimiting), 2);
    clock.advance(Duration::from_secs(1));
    assert_eq!(server.get_status("/status/200", &[]).await, 200);
}

#[tokio::test]
async fn origin_is_read_from_huawei_header_and_limited_per_identifier() {
    let policy = "identifierRateLimiting: {g: {rate: 1, identifier: User}}";
    let server = start_fixture("{serviceName: order}", policy).await.server;
    let plain_context = r#"{"x-microservice-name":"order"}"#;
    let encoded_context = "%7B%22x-microservice-name%22%3A%22order%22%7D";
    let mut statuses = Vec::new();
    for (context, user) in [(plain_context, "a"), (encoded_context, "a"), (plain_context, "b"), ("invalid", "a")] {
        statuses.push(server.get_status("/status/200", &[("x-invocation-context", context), ("user", user)]).await);
    }
    assert_eq!(statuses, [200, 429, 200, 200]);
}

#[tokio::test]
async fn circuit_breaker_opens_on_its_failure_statuses() {
    let policy = "circuitBreaker: {g: {minimumNumberOfCalls: 2, failureRateThreshold: 60}}";
    let server = start_fixture("{apiPath: {prefix: /}}", policy).await.server;
    let paths = ["/status/500", "/status/503", "/status/overridden", "/status/200"];
    assert_eq!(server.get_statuses(&paths).await, [500, 503, 200, 429]);
}

#[tokio::test]
async fn bulkhead_permit_is_held_until_body_ends() {
    let server = start_fixture("{apiPath: {prefix: /}}", "bulkhead: {g: {maxConcurrentCalls: 1}}").await.server;
    let streaming_response = server.send_request("GET", "/stream", &[]).await;
    assert_eq!(server.get_status("/status/200", &[]).await, 429);
    drop(streaming_response);
    wait_until("the release of the bulkhead permit", TIMEOUT, async || {
        (server.get_status("/status/200", &[]).await == 200).then_some(())
    })
    .await;
}
