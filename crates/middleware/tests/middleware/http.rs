//! The layer on axum and on plain hyper.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::http::{Request, Response, StatusCode};
use axum::routing::{any, get};
use bytes::Bytes;
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tidegate_engine::{Engine, ManualClock};
use tidegate_middleware::ServerLayer;
use tidegate_testkit::wait_until;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tower::{Layer, ServiceExt};

use crate::fixture::{TIMEOUT, bind_listener, create_engine, create_engine_with_clock, list_resources, start_server};

fn build_app(layer: ServerLayer) -> Router {
    let status_handler = get(async |Path(code): Path<u16>| (StatusCode::from_u16(code).unwrap(), "text"));
    let orders = Router::new().route("/{id}", get(async || "order"));
    Router::new()
        .route("/users/{id}", any(async || "user"))
        .route("/status/{code}", status_handler)
        .nest("/orders", orders)
        .layer(layer)
}

#[tokio::test]
async fn resource_is_route_template_and_unmatched_path_creates_no_resource() {
    let clock = ManualClock::new();
    let engine = create_engine_with_clock("gw-flow: [{resource: '/users/{id}', count: 2, intervalSec: 30}]", &clock);
    let server = start_server(build_app(ServerLayer::new(&engine))).await;
    let paths = ["/users/1", "/users/2", "/users/3", "/orders/1", "/unmatched"];
    assert_eq!(server.get_statuses(&paths).await, [200, 200, 429, 200, 404]);
    assert_eq!(list_resources(&engine), ["/orders/{id}", "/users/{id}"]);

    clock.advance(Duration::from_millis(10_500));
    let response = server.send_request("GET", "/users/1", &[("content-type", "application/grpc")]).await;
    assert_eq!(response.status(), 429);
    assert_eq!(response.headers()["retry-after"], "20");
    assert_eq!(response.text().await.unwrap(), "blocked: gw-flow\n");
}

#[tokio::test]
async fn resource_name_can_include_method_and_paths_can_be_excluded() {
    let engine = create_engine("flow: [{resource: 'POST:/users/{id}', count: 0}]\nsystem: [{qps: 3}]");
    let server = start_server(build_app(ServerLayer::new(&engine).with_method(true).only_paths(&["/users/**"]))).await;
    for (method, expected_status) in [("GET", 200), ("POST", 429), ("CUSTOM", 200), ("OTHERWISE", 200), ("GET", 429)] {
        assert_eq!(server.send_request(method, "/users/1", &[]).await.status(), expected_status, "{method}");
    }
    assert_eq!(server.get_status("/orders/1", &[]).await, 200);
    assert_eq!(list_resources(&engine), ["GET:/users/{id}", "OTHER:/users/{id}", "POST:/users/{id}"]);

    let unguarded_server = start_server(build_app(ServerLayer::new(&engine).enabled(false))).await;
    assert_eq!(unguarded_server.get_status("/users/1", &[]).await, 200);
}

#[tokio::test]
async fn server_errors_open_circuit_breaker_and_successful_probe_closes_it() {
    let clock = ManualClock::new();
    let rules = "degrade: [{resource: '/status/{code}', grade: 2, count: 1, timeWindow: 5, minRequestAmount: 1}]";
    let engine = create_engine_with_clock(rules, &clock);
    let server = start_server(build_app(ServerLayer::new(&engine))).await;
    let paths = ["/status/404", "/status/404", "/status/500", "/status/503", "/status/200"];
    assert_eq!(server.get_statuses(&paths).await, [404, 404, 500, 503, 429]);
    clock.advance(Duration::from_secs(5));
    assert_eq!(server.get_statuses(&["/status/200", "/status/500", "/status/200"]).await, [200, 500, 200]);
}

#[tokio::test]
async fn allowlist_blocks_request_without_origin() {
    let engine = create_engine(
        "
authority: [{resource: '/users/{id}', limitApp: billing}]
flow: [{resource: '/orders/{id}', limitApp: other, count: 0}]",
    );
    let server = start_server(build_app(ServerLayer::new(&engine).origin_header("x-origin".parse().unwrap()))).await;
    for (path, headers, expected_status) in [
        ("/users/1", &[("x-origin", "billing")][..], 200),
        ("/users/1", &[("x-origin", "guest")], 403),
        ("/users/1", &[("x-origin", "")], 403),
        ("/users/1", &[], 403),
        ("/orders/1", &[("x-origin", "guest")], 429),
        ("/orders/1", &[], 200),
    ] {
        assert_eq!(server.get_status(path, headers).await, expected_status, "{path} {headers:?}");
    }
}

#[tokio::test]
async fn origin_and_entrance_propagate_to_guarded_calls_in_handler() {
    let engine = create_engine(
        "
flow:
  - {resource: db, strategy: 2, refResource: /a, limitApp: x, count: 0}
  - {resource: db, strategy: 2, refResource: sentinel_spring_web_context, limitApp: y, count: 0}
authority: [{resource: db, limitApp: anonymous, strategy: 1}]",
    );
    let database = engine.resource("db");
    let handler = get(async move || {
        tokio::task::yield_now().await;
        database.try_enter().map(drop).map_err(|_| StatusCode::IM_A_TEAPOT)
    });
    let layer = ServerLayer::new(&engine).origin_header("x-origin".parse().unwrap());
    let requests = [("/a", "x"), ("/b", "x"), ("/b", "y"), ("/b", "")];
    for (layer, expected_statuses) in
        [(layer.clone(), [200, 200, 418, 418]), (layer.entrance_per_resource(), [418, 200, 200, 418])]
    {
        let app = Router::new().route("/a", handler.clone()).route("/b", handler.clone());
        let server = start_server(app.layer(layer)).await;
        for ((path, origin), expected_status) in requests.into_iter().zip(expected_statuses) {
            assert_eq!(server.get_status(path, &[("x-origin", origin)]).await, expected_status, "{path} {origin}");
        }
    }
}

#[tokio::test]
async fn name_origin_arguments_failure_classifier_and_blocked_response_are_configurable() {
    let engine = create_engine(
        "param-flow: [{resource: status, paramIdx: 0, count: 1}]\nauthority: [{resource: status, limitApp: GET}]",
    );
    let layer = ServerLayer::new(&engine)
        .name(|request| request.uri.path().split('/').nth(1).filter(|name| *name != "users").map(Into::into))
        .origin(|request| Some(request.method.as_str().into()))
        .args(|request| vec![request.uri.path().to_owned()])
        .is_failure(|status, _| status == 404)
        .on_blocked(|blocked, _| Response::builder().status(503).body(blocked.kind().name().into()).unwrap());
    let server = start_server(build_app(layer)).await;
    let paths = ["/status/404", "/status/500", "/status/404", "/users/1"];
    assert_eq!(server.get_statuses(&paths).await, [404, 500, 503, 200]);
    assert_eq!(list_resources(&engine), ["status"]);
    assert_eq!(engine.resource("status").stats().failed, 1);
}

#[tokio::test]
async fn plain_hyper_server_is_guarded_by_route_list() {
    let engine = create_engine("flow: [{resource: '/users/{id}', count: 1}]");
    let (listener, server) = bind_listener().await;
    let handler = tower::service_fn(async |_| Ok::<_, Infallible>(Response::new(Full::new(Bytes::from("hello")))));
    let service = TowerToHyperService::new(ServerLayer::new(&engine).routes(["/users/{id}"]).unwrap().layer(handler));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
        }
    });
    assert_eq!(server.get_statuses(&["/users/1", "/users/2", "/other"]).await, [200, 429, 200]);
    assert!(ServerLayer::new(&Engine::new()).routes(["/{a"]).unwrap_err().to_string().contains("/{a"));
}

/// The queueing interval is 500 seconds, so a wait that blocked a worker thread would hang the test.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn queued_requests_do_not_delay_another_route() {
    let engine = create_engine(
        "flow: [{resource: '/users/{id}', count: 0.002, controlBehavior: 2, maxQueueingTimeMs: 2000000000}]",
    );
    let server = start_server(build_app(ServerLayer::new(&engine))).await;
    let users = engine.resource("/users/{id}");
    server.get_status("/users/0", &[]).await;
    let mut queued_requests = JoinSet::new();
    for server in std::iter::repeat_n(server.clone(), 200) {
        queued_requests.spawn(async move { server.get_status("/users/1", &[]).await });
    }
    wait_until("200 queued requests", TIMEOUT, async || (users.stats().in_flight == 200).then_some(())).await;
    assert_eq!(server.get_status("/orders/1", &[]).await, 200);
    queued_requests.shutdown().await;
    wait_until("zero queued requests", TIMEOUT, async || (users.stats().in_flight == 0).then_some(())).await;
}

#[tokio::test(start_paused = true)]
async fn queued_request_is_served_after_its_queueing_delay() {
    let engine = create_engine("flow: [{resource: '/users/{id}', count: 4, controlBehavior: 2}]");
    let app = build_app(ServerLayer::new(&engine));
    let start_time = Instant::now();
    let send_request = async || {
        let request = Request::get("/users/1").body(Body::empty()).unwrap();
        let response = app.clone().oneshot(request).await.unwrap();
        (response.status().as_u16(), start_time.elapsed().as_millis())
    };
    let statuses_and_delays = tokio::join!(biased; send_request(), send_request(), send_request(), send_request());
    assert_eq!(statuses_and_delays, ((200, 0), (200, 250), (200, 500), (429, 0)));
}

#[tokio::test]
async fn rule_for_get_also_applies_to_head() {
    let engine = create_engine("flow: [{resource: 'GET:/a', count: 0}]");
    let layer = ServerLayer::new(&engine).with_method(true);
    let server = start_server(Router::new().route("/a", get(async || "")).layer(layer)).await;
    assert_eq!(server.send_request("HEAD", "/a", &[]).await.status(), 429);
}
