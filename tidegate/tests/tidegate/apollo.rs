//! Apollo, against a mock of its meta server and config service.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::get;
use serde_json::{Value, json};
use tidegate::Binding;
use tidegate::source::suite::{self, Fixture, SyncProbe, document};
use tidegate::source::{Apollo, Tls, async_trait};
use tidegate_testkit::allocate_port;
use tokio::sync::watch;

use crate::fixture::{parse_binding, spawn_server};

#[derive(Clone, Default)]
struct Release {
    /// 0 until the first release is published.
    id: i64,
    configurations: HashMap<String, String>,
}

type LatestRelease = Arc<watch::Sender<Release>>;

struct MockApollo {
    latest_release: LatestRelease,
    config_service_port: u16,
    meta_server_port: u16,
}

async fn handle_request(State(latest_release): State<LatestRelease>, request: Parts) -> Result<String, StatusCode> {
    let get_header = |name| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
    // The data source's crate checks the value of the signature against a test vector.
    if !get_header("authorization").starts_with("Apollo shop:") || get_header("timestamp").parse::<u64>().is_err() {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let query: HashMap<_, _> = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).collect();
    let Release { id, configurations } = latest_release.borrow().clone();
    match request.uri.path() {
        "/notifications/v2" => {
            let notifications: Value = serde_json::from_str(&query["notifications"]).unwrap();
            let client_id = notifications[0]["notificationId"].as_i64().unwrap().max(0);
            let new_id = latest_release.subscribe().wait_for(|release| release.id > client_id).await.unwrap().id;
            Ok(json!([{"namespaceName": "application", "notificationId": new_id}]).to_string())
        }
        "/configs/shop/default/application" if query.get("releaseKey") == Some(&id.to_string().into()) => {
            Err(StatusCode::NOT_MODIFIED)
        }
        "/configs/shop/default/application" if id > 0 => {
            Ok(json!({"configurations": configurations, "releaseKey": id.to_string()}).to_string())
        }
        _ => Err(StatusCode::NOT_FOUND),
    }
}

impl MockApollo {
    async fn start() -> Self {
        let latest_release = LatestRelease::default();
        let config_service = Router::new().fallback(handle_request).with_state(latest_release.clone());
        let config_service_port = spawn_server(config_service).await;
        let services = json!([{"homepageUrl": format!("http://127.0.0.1:{config_service_port}/")}]).to_string();
        let meta_server_port = spawn_server(Router::new().route("/services/config", get(async move || services))).await;
        Self { latest_release, config_service_port, meta_server_port }
    }

    /// Creates a binding whose first meta server is unreachable.
    fn create_binding(&self, key: &str, extra_settings: &str) -> Binding {
        let meta_servers = format!("http://127.0.0.1:{},http://127.0.0.1:{}", allocate_port(), self.meta_server_port);
        parse_binding(&format!(
            "apollo: {{meta: '{meta_servers}', app-id: shop, flow-rules-key: {key}, {extra_settings}}}"
        ))
    }

    /// Publishes a release in which `key` has `value`, or is deleted if `value` is `None`.
    fn publish_release(&self, key: &str, value: Option<&str>) {
        self.latest_release.send_modify(|release| {
            release.id += 1;
            match value {
                Some(value) => release.configurations.insert(key.to_owned(), value.to_owned()),
                None => release.configurations.remove(key),
            };
        });
    }
}

#[async_trait]
impl Fixture for MockApollo {
    fn binding(&self, key: &str) -> Binding {
        self.create_binding(key, "secret: s3cret")
    }

    async fn put(&self, key: &str, body: &str) {
        self.publish_release(key, Some(body));
    }

    async fn delete(&self, key: &str) {
        self.publish_release(key, None);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn passes_suite_with_unreachable_first_meta_server() {
    suite::run(&MockApollo::start().await).await;
}

#[tokio::test]
async fn binding_is_denied_without_access_key_and_is_read_only() {
    let apollo = MockApollo::start().await;
    apollo.put("a", &document(1)).await;
    let status = SyncProbe::start(apollo.create_binding("a", "")).await.sync.status();
    assert_eq!(status.bindings[0].state, tidegate::State::Denied);
    assert!(apollo.binding("a").store(document(2).into(), None).await.is_err());
}

#[tokio::test]
async fn unreachable_service_and_proxy_404_are_skipped_and_tls_never_falls_back_to_plaintext() {
    let apollo = MockApollo::start().await;
    apollo.put("a", &document(1)).await;
    let ports = [allocate_port(), spawn_server(Router::new()).await, apollo.config_service_port];
    let services = ports.map(|port| format!("http://127.0.0.1:{port}")).join(",");
    let binding =
        parse_binding(&format!("apollo: {{config-service: '{services}', app-id: shop, flow-rules-key: a, secret: s}}"));
    assert_eq!(binding.fetch().await.unwrap().unwrap().0, document(1));

    let tls_client = Apollo::with_config_services(services.split(','), "shop").tls(Tls::default());
    let result = Binding::read_only("a", tls_client.source("application", "a")).fetch().await;
    assert!(result.unwrap_err().to_string().contains("is not https"));
}
