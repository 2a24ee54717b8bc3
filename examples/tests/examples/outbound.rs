//! `consumer`, `provider` and `sms`.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use tempfile::tempdir;
use tidegate_testkit::{Server, Store, build_http_client, wait_until};

use crate::fixture::ExampleService;

const POLICIES_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/governance.yaml");
const CONSUMER_PROGRAM: &str = env!("CARGO_BIN_EXE_consumer");
const PROVIDER_PROGRAM: &str = env!("CARGO_BIN_EXE_provider");

/// The distinct bodies of the consumer's responses. Each ends with the URL of the provider that served it.
type ResponseBodies = Mutex<HashSet<String>>;

#[tokio::test]
async fn consumer_retries_and_isolates_unhealthy_provider() {
    let state_directory = tempdir().unwrap();
    let consumer = ExampleService::start(CONSUMER_PROGRAM, None, state_directory.path()).await;
    for id in 0..40 {
        assert_eq!(consumer.fetch_status_code(&format!("/orders/{id}")).await, 200);
    }
    let status = consumer.fetch_body("/admin/status").await;
    assert_eq!(status.matches("isolated_by").count(), 3);
    assert_eq!(status.matches(r#""isolated_by": []"#).count(), 2);
}

#[tokio::test]
async fn sms_falls_back_to_second_carrier() {
    let state_directory = tempdir().unwrap();
    let sms = ExampleService::start(env!("CARGO_BIN_EXE_sms"), None, state_directory.path()).await;
    for (phone_number, expected_text) in [
        ("7", "first"),
        ("8", "second carrier: the returned value"),
        ("9", "second carrier: the command timed out"),
        ("x", "invalid phone number"),
    ] {
        let response = build_http_client().post(format!("{}/sms/{phone_number}", sms.base_url)).send().await.unwrap();
        let body = response.text().await.unwrap();
        assert!(body.contains(expected_text), "{body}");
    }
}

/// Sends a request to `consumer` every 5 ms, asserts that it succeeds, and records its response. Never returns.
async fn generate_load(client: &reqwest::Client, consumer: &ExampleService, response_bodies: &ResponseBodies) {
    let mut ticker = tokio::time::interval(Duration::from_millis(5));
    loop {
        ticker.tick().await;
        let response = client.get(format!("{}/orders/1", consumer.base_url)).send().await.unwrap();
        let status = response.status();
        let body = response.text().await.unwrap();
        assert_eq!(status, 200, "{body}");
        response_bodies.lock().unwrap().insert(body);
    }
}

/// Waits until `provider` serves a new request.
async fn wait_for_request(provider: &ExampleService, response_bodies: &ResponseBodies) {
    response_bodies.lock().unwrap().clear();
    let check_responses = async || {
        let bodies = response_bodies.lock().unwrap();
        bodies.iter().any(|body| body.trim_end().ends_with(&provider.base_url)).then_some(())
    };
    wait_until("a request to reach the provider", Duration::from_secs(30), check_responses).await;
}

/// Under load, replaces each of three providers with one on a new port. The first provider shuts down gracefully, and
/// the others are killed.
async fn verify_rolling_restart(store: Store, discovery_key: &str) {
    let server = Server::start(store).await;
    let directory = tempdir().unwrap();
    let config_path = directory.path().join("tidegate.yaml");
    let settings = format!(
        "app: orders\ndiscovery.{discovery_key}.server-addr: 127.0.0.1:{}\ndatasource.g.file.file: {POLICIES_PATH}",
        server.port
    );
    std::fs::write(&config_path, settings).unwrap();
    let start_service = |program| ExampleService::start(program, Some(&config_path), directory.path());
    let mut providers = join_all([PROVIDER_PROGRAM; 3].map(start_service)).await;
    let consumer = start_service(CONSUMER_PROGRAM).await;
    let response_bodies = ResponseBodies::default();
    let client = build_http_client();

    let load = join_all((0..3).map(|_| generate_load(&client, &consumer, &response_bodies)));
    let restart = async {
        for index in 0..3 {
            let mut old_provider = providers.remove(0);
            wait_for_request(&old_provider, &response_bodies).await;
            if index == 0 {
                old_provider.process.interrupt_and_wait().await;
            }
            drop(old_provider);
            providers.push(start_service(PROVIDER_PROGRAM).await);
            wait_for_request(&providers[2], &response_bodies).await;
        }
        let check_instance_count =
            async || (consumer.fetch_body("/admin/status").await.matches("isolated_by").count() == 3).then_some(());
        wait_until("the consumer to remove the old providers", Duration::from_secs(60), check_instance_count).await;
    };
    tokio::select! {
        _ = load => {}
        () = restart => {}
    }
}

#[tokio::test]
#[ignore = "needs a server: run scripts/test"]
async fn rolling_restart_with_nacos_discovery_fails_no_request() {
    verify_rolling_restart(Store::Nacos, "nacos").await;
}

#[tokio::test]
#[ignore = "needs a server: run scripts/test"]
async fn rolling_restart_with_zookeeper_discovery_fails_no_request() {
    verify_rolling_restart(Store::ZooKeeper, "zk").await;
}
