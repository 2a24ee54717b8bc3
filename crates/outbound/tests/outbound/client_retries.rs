//! Retries in the client layer, on hyper and reqwest.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::Request;
use axum::response::Redirect;
use futures_util::stream;
use tidegate_datasource_core::Instance;
use tidegate_testkit::{allocate_port, wait_until};

use crate::client_fixture::{CLIENT_ERROR, ClientFixture, ClientKind, PANIC, start_fixtures, start_server};
use crate::fixture::{TIMEOUT, load_rules};

fn create_unreachable_instance() -> Instance {
    Instance::new("127.0.0.1", allocate_port()).unwrap()
}

#[tokio::test]
async fn request_is_retried_only_if_idempotent_or_unsent() {
    for (server_status, observed_status) in [(503, 503), (PANIC, CLIENT_ERROR)] {
        for fixture in start_fixtures("retry: {all: {order: 1}, posts: {}}", &[server_status, 200]).await {
            assert_eq!(fixture.collect_statuses("PUT", "/", 4).await, [200; 4]);
            assert_eq!(fixture.collect_statuses("POST", "/safe", 4).await, [200; 4]);
            assert_eq!(fixture.take_request_counts(), [4, 8]);

            let mut expected_statuses = [200, 200, observed_status, observed_status];
            expected_statuses.sort_unstable();
            assert_eq!(fixture.collect_statuses("POST", "/", 4).await, expected_statuses);
            assert_eq!(fixture.take_request_counts(), [2, 2]);

            fixture.layer.set_instances(&[create_unreachable_instance(), fixture.servers[1].instance.clone()]);
            assert_eq!(fixture.collect_statuses("POST", "/", 60).await, [200; 60]);
            assert_eq!(fixture.take_request_counts(), [0, 60]);

            fixture.layer.set_instances(&[0, 1].map(|index| fixture.servers[index].instance.clone().retryable()));
            assert_eq!(fixture.collect_statuses("POST", "/", 4).await, [200; 4]);
        }
    }
}

#[tokio::test]
async fn post_redirected_to_unreachable_server_is_not_retried() {
    let fixture = ClientFixture::start(ClientKind::Reqwest, "retry: {all: {}}", &[]).await;
    let unreachable_url = format!("http://{}/", create_unreachable_instance().address());
    let request_count = Arc::new(AtomicU32::new(0));
    let handler_request_count = Arc::clone(&request_count);
    let redirect_request = async move || {
        handler_request_count.fetch_add(1, SeqCst);
        Redirect::to(&unreachable_url)
    };
    fixture.layer.set_instances(&[start_server(Router::new().fallback(redirect_request)).await]);
    for body in ["text", ""] {
        assert!(fixture.send_request("POST", "http://orders/", body).await.is_err());
        assert_eq!(request_count.swap(0, SeqCst), 1);
    }
}

#[tokio::test]
async fn retry_budget_limits_retries_during_outage() {
    for fixture in start_fixtures("retry: {all: {maxAttempts: 5}}", &[503, 503, 503]).await {
        assert_eq!(fixture.collect_statuses("GET", "/", 100).await, [503; 100]);
        assert_eq!(fixture.take_request_counts().iter().sum::<u32>(), 100 + 10 + 100 / 5);
    }
}

#[tokio::test]
async fn retry_on_same_reuses_instance_and_fail_after_max_attempts_returns_error() {
    let policies = "retry: {all: {maxAttempts: 3, retryOnSame: 2, failAfterMaxAttempts: true}}";
    for fixture in start_fixtures(policies, &[503, 503]).await {
        let error = fixture.send_request("GET", "http://orders/", "").await.unwrap_err();
        assert_eq!(error, "the service responded with status 503 Service Unavailable");
        assert_matches!(fixture.take_request_counts()[..], [3, 1] | [1, 3]);
    }
}

#[tokio::test]
async fn streamed_body_is_replayed_unless_it_exceeds_replay_buffer() {
    for (chunk_count, expected_statuses) in [(8, [200, 200]), (24, [200, 503])] {
        let fixture = ClientFixture::start(ClientKind::Hyper, "retry: {all: {}}", &[503, 200]).await;
        let chunks: Vec<_> = (0..chunk_count).map(|byte| Bytes::from(vec![byte; 64 << 10])).collect();
        let mut statuses = Vec::new();
        for _ in 0..2 {
            let body = Body::from_stream(stream::iter(chunks.clone().into_iter().map(Ok::<_, std::io::Error>)));
            let response = fixture.send_hyper_request(Request::put("/").body(body).unwrap()).await.unwrap();
            assert!(response.body == chunks.concat(), "the echoed body differs from the request body");
            statuses.push(response.status);
        }
        statuses.sort_unstable();
        assert_eq!(statuses, expected_statuses);
    }
}

#[tokio::test]
async fn blocked_retry_returns_previous_response() {
    for fixture in start_fixtures("retry: {all: {waitDuration: 300}}, instanceIsolation: {all: {}}", &[503, 503]).await
    {
        let rule_update = async {
            wait_until("the first attempt", TIMEOUT, async || {
                fixture.servers.iter().any(|server| server.request_count.load(SeqCst) > 0).then_some(())
            })
            .await;
            load_rules(&fixture.engine, "servicecomb: {instanceIsolation: {all: {forceOpen: true}}}");
        };
        let (statuses, ()) = tokio::join!(fixture.collect_statuses("GET", "/", 1), rule_update);
        assert_eq!(statuses, [503]);
        assert!(fixture.take_request_counts().iter().sum::<u32>() < 4);
    }
}
