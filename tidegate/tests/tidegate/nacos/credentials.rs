//! Logins, access keys and address servers, on the mock.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::get;
use futures_util::future::join_all;
use serde_json::json;
use tidegate::source::suite::{Fixture, document};
use tidegate::source::{Discovery, Nacos};
use tidegate::{Binding, State};
use tidegate_testkit::{JavaNacosClient, Proxy};

use super::fixture::start_push_only_probe;
use super::mock_server::MockNacos;
use crate::fixture::{parse_binding, spawn_server};

const V1_LOGIN: &str = "/nacos/v1/auth/users/login";
const V3_LOGIN: &str = "/nacos/v3/auth/user/login";

async fn start_secured_mock(login_path: &'static str, issued_token: &str) -> MockNacos {
    let mock = MockNacos::start("3.3.2").await;
    mock.put("a", &document(1)).await;
    mock.lock().required_token = Some("valid".to_owned());
    mock.lock().login = Some((login_path, issued_token.to_owned()));
    mock
}

fn create_client(mock: &MockNacos) -> Nacos {
    Nacos::new([format!("127.0.0.1:{}", mock.port)], "").unwrap().grpc_port_offset(0)
}

#[tokio::test]
async fn one_login_on_either_path_serves_concurrent_bindings() {
    for login_path in [V1_LOGIN, V3_LOGIN] {
        let mock = start_secured_mock(login_path, "valid").await;
        let nacos = create_client(&mock).login("shop", "secret");
        let bindings: Vec<_> = (0..20).map(|_| Binding::new("a", nacos.source("G", "a").unwrap())).collect();
        for result in join_all(bindings.iter().map(Binding::fetch)).await {
            assert_eq!(result.unwrap().unwrap().0, document(1));
        }
        assert_eq!(mock.lock().login_count, 1);
    }
}

#[tokio::test]
async fn denied_requests_do_not_each_cause_a_login() {
    let mock = start_secured_mock(V3_LOGIN, "lacks-permission").await;
    let binding = mock.create_binding("a", "username: shop, password: secret");
    let start_time = std::time::Instant::now();
    for _ in 0..50 {
        assert!(binding.fetch().await.unwrap_err().to_string().contains("permissions"));
    }
    assert!((1..=1 + start_time.elapsed().as_secs()).contains(&(mock.lock().login_count as u64)));
}

#[tokio::test]
async fn valid_token_is_used_while_logins_fail() {
    let mock = start_secured_mock(V3_LOGIN, "valid").await;
    let binding = mock.create_binding("a", "username: shop, password: secret");
    binding.fetch().await.unwrap();
    mock.lock().login = None;
    assert_eq!(binding.fetch().await.unwrap().unwrap().0, document(1));

    let error = mock.create_binding("a", "username: shop, password: secret").fetch().await.unwrap_err();
    assert!(error.to_string().contains("denied the login of \"shop\""), "{error}");
}

#[tokio::test]
async fn login_continues_past_a_server_that_returns_500() {
    let failing = start_secured_mock("/none", "unused").await;
    let working = start_secured_mock(V1_LOGIN, "valid").await;
    let servers = [failing.port, working.port].map(|port| format!("127.0.0.1:{port}"));
    // Each client connects to a random server.
    while failing.lock().stream_count == 0 {
        let nacos = Nacos::new(&servers, "").unwrap().grpc_port_offset(0).login("shop", "secret");
        assert!(Binding::new("a", nacos.source("G", "a").unwrap()).fetch().await.unwrap().is_some());
    }
}

#[tokio::test]
#[ignore = "needs Java's Nacos client: run scripts/test"]
async fn signatures_equal_those_of_the_java_client() {
    let mock = start_secured_mock(V3_LOGIN, "valid").await;
    let mut java_client = JavaNacosClient::start(mock.port);
    let role_key = json!({"AccessKeyId": "STS.id", "AccessKeySecret": "role-s3cret", "SecurityToken": "role-token"});
    let key_port = spawn_server(Router::new().route("/role", get(async move || role_key.to_string()))).await;
    let role_keys = format!("security-credentials-url: 'http://127.0.0.1:{key_port}/role'");
    let fixed_keys = "access-key: id, secret-key: s3cret";
    for (keys, key_id, secret, signed_prefix) in [
        (fixed_keys.to_owned(), "id", "s3cret", "G"),
        (format!("{fixed_keys}, namespace: prod"), "id", "s3cret", "prod+G"),
        (format!("{fixed_keys}, signature-region-id: cn-hangzhou"), "id", "s3cret", "G"),
        (role_keys, "STS.id", "role-s3cret", "G"),
    ] {
        mock.create_binding("a", &format!("username: shop, password: secret, {keys}")).fetch().await.unwrap();
        let headers = mock.lock().find_requests("ConfigQueryRequest").pop().unwrap().headers;
        let timestamp = &headers["Timestamp"];
        let mut signing_key = secret.to_owned();
        if keys.contains("region") {
            assert_eq!(headers["signatureVersion"], "v4");
            signing_key = java_client.run_command(&["derive-v4-key", secret, timestamp, "cn-hangzhou"]).await;
        }
        let expected = java_client.run_command(&["sign", &format!("{signed_prefix}+{timestamp}"), &signing_key]).await;
        assert_eq!(headers["Spas-Signature"], expected, "{keys}");
        assert_eq!(headers["Spas-AccessKey"], key_id);
        assert_eq!(headers["accessToken"], "valid");
        assert_eq!(headers.get("Spas-SecurityToken").is_some_and(|token| token == "role-token"), key_id == "STS.id");
        assert!(!format!("{headers:?}").contains("s3cret"));
    }

    mock.lock().required_token = None;
    create_client(&mock).access_key("id", "s3cret").discovery("G").unwrap().instances("orders").await.unwrap();
    let headers = mock.lock().find_requests("ServiceQueryRequest").pop().unwrap().headers;
    assert!(headers["data"].ends_with("@@G@@orders") && headers["ak"] == "id");
    assert_eq!(headers["signature"], java_client.run_command(&["sign", &headers["data"], "s3cret"]).await);
}

#[tokio::test]
async fn binding_follows_an_address_server_through_many_replacements_of_its_servers() {
    let mock = MockNacos::start("2.5.5").await;
    mock.put("a", &document(0)).await;
    let mut proxy = Proxy::start(mock.port).await;
    let listed_port = Arc::new(Mutex::new(proxy.port));
    let list_servers = {
        let listed_port = Arc::clone(&listed_port);
        async move || format!("127.0.0.1:{}\n", listed_port.lock().unwrap())
    };
    let endpoint_port = spawn_server(Router::new().route("/registry/east", get(list_servers))).await;
    let probe = start_push_only_probe(parse_binding(&format!(
        "nacos: {{endpoint: '127.0.0.1:{endpoint_port}', endpoint-context-path: /registry, \
         endpoint-cluster-name: east, grpc-port-offset: 0, group-id: G, data-id: a}}"
    )))
    .await;
    for count in 1..=6 {
        let next_proxy = Proxy::start(mock.port).await;
        *listed_port.lock().unwrap() = next_proxy.port;
        std::mem::replace(&mut proxy, next_proxy).close_connections();
        mock.put("a", &document(count)).await;
        probe.wait_for_rules(State::Applied, count).await;
    }
}
