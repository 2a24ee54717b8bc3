//! Isolation, timeouts, fallbacks and hashing in the client layer, on hyper, tonic and reqwest.

use std::assert_matches;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{Request, Response};
use futures_util::stream;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tidegate_engine::BlockKind;
use tidegate_outbound::ClientError;
use tidegate_testkit::wait_until;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tower::Layer;

use crate::client_fixture::{ClientFixture, ClientKind, HANG, MockServer, bind_listener, start_fixtures};
use crate::fixture::{TIMEOUT, load_rules};

const ISOLATION: &str = "instanceIsolation: {all: {minimumNumberOfCalls: 10, slidingWindowSize: 10, \
    slidingWindowType: COUNT_BASED, failureRateThreshold: 20}}";

#[tokio::test]
async fn failing_instance_is_isolated_after_ten_calls_and_restored_after_successful_probes() {
    for fixture in start_fixtures(ISOLATION, &[503, 200, 200]).await {
        let statuses = fixture.collect_statuses("GET", "/", 100).await;
        assert_eq!(statuses.iter().filter(|status| **status == 503).count(), 10);
        assert_eq!(fixture.take_request_counts()[0], 10);

        fixture.clock.advance(Duration::from_secs(61));
        fixture.collect_statuses("GET", "/", 60).await;
        assert_eq!(fixture.take_request_counts()[0], 10, "the instance must receive only the probes");

        fixture.servers[0].status.store(200, SeqCst);
        fixture.clock.advance(Duration::from_secs(61));
        assert_eq!(fixture.collect_statuses("GET", "/", 60).await, [200; 60]);
        assert_eq!(fixture.take_request_counts(), [20; 3]);
    }
}

#[tokio::test]
async fn isolation_is_per_policy_and_uses_its_failure_statuses() {
    let policies = "instanceIsolation: {all: {minimumNumberOfCalls: 1, order: 1}, \
        posts: {minimumNumberOfCalls: 1, recordFailureStatus: [5xx]}}";
    for fixture in start_fixtures(policies, &[500, 200]).await {
        assert_eq!(fixture.collect_statuses("POST", "/safe", 4).await, [200, 200, 200, 500]);
        assert_eq!(fixture.collect_statuses("GET", "/", 4).await, [200, 200, 500, 500]);
    }
}

#[tokio::test]
async fn requests_are_sent_when_all_instances_are_isolated() {
    for fixture in start_fixtures(ISOLATION, &[503, 503]).await {
        assert_eq!(fixture.collect_statuses("GET", "/", 40).await, [503; 40]);
        assert!(fixture.engine.reporter().instances().iter().all(|report| report.isolated_by().eq(["all"])));
    }
}

#[tokio::test]
async fn force_flags_override_instance_isolation() {
    for fixture in start_fixtures("instanceIsolation: {all: {forceOpen: true}}, retry: {all: {}}", &[200]).await {
        assert!(fixture.send_request("GET", "http://orders/", "").await.unwrap_err().contains("circuit-breaker"));
        assert_eq!(fixture.take_request_counts(), [0]);
        assert_eq!(fixture.engine.resource("orders").stats().blocked_by(BlockKind::CircuitBreaker), 1);
    }
    let policies = "instanceIsolation: {all: {forceClosed: true, minimumNumberOfCalls: 1}}";
    for fixture in start_fixtures(policies, &[503, 200]).await {
        assert_eq!(fixture.collect_statuses("GET", "/", 4).await, [200, 200, 503, 503]);
    }
}

#[tokio::test]
async fn request_body_error_does_not_isolate_instance() {
    let policies = "instanceIsolation: {all: {minimumNumberOfCalls: 1}}, retry: {all: {}}";
    let fixture = ClientFixture::start(ClientKind::Hyper, policies, &[200]).await;
    let body = Body::from_stream(stream::iter([Err::<Bytes, _>(std::io::Error::other("body error"))]));
    let result = fixture.send_hyper_request(Request::put("/").body(body).unwrap()).await;
    assert_matches!(result, Err(ClientError::Transport(_)));
    assert_eq!(fixture.engine.reporter().instances()[0].isolated_by().count(), 0);
}

#[tokio::test]
async fn request_to_unresponsive_instance_times_out() {
    for fixture in start_fixtures("timeLimiter: {all: {timeoutDuration: 30}}", &[HANG]).await {
        let error = fixture.send_request("GET", "http://orders/", "").await.unwrap_err();
        assert_eq!(error, "the request timed out after 30ms");
    }
}

#[tokio::test]
async fn instance_with_full_bulkhead_is_skipped() {
    let policies = "instanceBulkhead: {all: {maxConcurrentCalls: 1}}, retry: {all: {}}";
    for fixture in start_fixtures(policies, &[HANG, 200]).await {
        let concurrent_requests = async {
            wait_until("a request at the unresponsive instance", TIMEOUT, async || {
                (fixture.servers[0].request_count.load(SeqCst) == 1).then_some(())
            })
            .await;
            assert_eq!(fixture.collect_statuses("POST", "/", 6).await, [200; 6]);
        };
        tokio::select! {
            _ = fixture.collect_statuses("GET", "/", 2) => panic!("expected one of the two requests to hang"),
            () = concurrent_requests => {}
        }
        assert_eq!(fixture.take_request_counts()[0], 1);
        assert_eq!(fixture.engine.resource("orders").stats().in_flight, 0);
    }
}

#[tokio::test]
async fn sentinel_rules_guard_request_and_fallback_receives_error() {
    for mut fixture in start_fixtures("", &[500]).await {
        load_rules(&fixture.engine, r#"[{"resource": "GET:/blocked", "count": 0}]"#);
        fixture.layer = fixture
            .layer
            .name(|request| Some(format!("{}:{}", request.method, request.path).into()))
            .fallback(|error, _, path| (path != "/no-fallback").then(|| Response::new(error.to_string().into())));
        let get_response =
            async |path: &str| fixture.send_request("GET", &format!("http://orders{path}"), "").await.unwrap();

        let response = get_response("/blocked").await;
        assert_eq!(response.status, 200);
        assert_eq!(response.body, r#"blocked by the flow rule of "GET:/blocked""#);

        let response = get_response("/admitted").await;
        assert_eq!(response.status, 200);
        assert_eq!(response.body, "the service responded with status 500 Internal Server Error");

        assert_eq!(get_response("/no-fallback").await.status, 500);
        assert_eq!(fixture.engine.resource("GET:/no-fallback").stats().failed, 1);

        fixture.layer.set_instances(&[]);
        assert!(get_response("/admitted").await.body.starts_with(br#"the service "orders" has no instance"#));
    }
}

#[tokio::test]
async fn equal_hash_keys_select_same_instance_and_other_hosts_bypass_balancer() {
    for mut fixture in start_fixtures("", &[200, 200, 200]).await {
        fixture.layer = fixture.layer.hash_by(|request| Some(request.path.into()));
        fixture.collect_statuses("GET", "/user/7", 9).await;
        assert!(fixture.take_request_counts().contains(&9));

        let other_server = MockServer::start(204).await;
        let other_url = format!("http://{}/", other_server.instance.address());
        assert_eq!(fixture.send_request("GET", &other_url, "").await.unwrap().status, 204);
        assert_eq!(fixture.take_request_counts(), [0; 3]);
    }
}

#[tokio::test]
async fn tonic_client_retries_and_isolates_unavailable_instance() {
    let fixture = ClientFixture::start(ClientKind::Hyper, &format!("retry: {{all: {{}}}}, {ISOLATION}"), &[]).await;
    let mut instances = Vec::new();
    for is_available in [true, false] {
        let (listener, instance) = bind_listener().await;
        let (_, health_service) = tonic_health::server::health_reporter();
        let intercept_request =
            move |request| if is_available { Ok(request) } else { Err(tonic::Status::unavailable("starting")) };
        let service = InterceptedService::new(health_service, intercept_request);
        tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
        instances.push(instance.retryable());
    }
    fixture.layer.set_instances(&instances);
    let http2_client = Client::builder(TokioExecutor::new()).http2_only(true).build_http();
    let mut client = HealthClient::new(fixture.layer.layer(http2_client));
    for _ in 0..30 {
        client.check(HealthCheckRequest::default()).await.unwrap();
    }
    assert_eq!(fixture.engine.reporter().instances().iter().flat_map(|report| report.isolated_by()).count(), 1);
}
