//! The behaviour of each store while its server is healthy.

use std::assert_matches;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use tidegate::source::suite::{self, Fixture, SyncProbe, document};
use tidegate::source::{WriteError, async_trait};
use tidegate::{Binding, State};
use tidegate_testkit::{PASSWORD, Proxy, Server, Store, allocate_port};

use crate::fixture::{for_each_store, parse_binding, spawn_server};

struct ServerFixture(Server);

#[async_trait]
impl Fixture for ServerFixture {
    fn binding(&self, key: &str) -> Binding {
        parse_binding(&self.0.format_settings(key, ""))
    }

    async fn put(&self, key: &str, body: &str) {
        self.0.put(key, body).await;
    }

    async fn delete(&self, key: &str) {
        self.0.delete(key).await;
    }
}

for_each_store!(passes_suite, credentials_are_checked_and_never_disclosed);
for_each_store!(unreachable_first_address_is_skipped: nacos Nacos, etcd Etcd, zookeeper ZooKeeper);
for_each_store!(oversized_write_is_rejected: nacos Nacos, etcd Etcd, consul Consul, zookeeper ZooKeeper);

async fn passes_suite(store: Store) {
    suite::run(&ServerFixture(Server::start(store).await)).await;
}

async fn unreachable_first_address_is_skipped(store: Store) {
    let server = Server::start(store).await;
    server.put("a", &document(1)).await;
    let black_hole = Proxy::start(server.port).await;
    black_hole.set_black_hole(true);
    for unreachable_port in [allocate_port(), black_hole.port] {
        let source =
            server.format_settings("a", "").replace("127.0.0.1:", &format!("127.0.0.1:{unreachable_port},127.0.0.1:"));
        assert_eq!(parse_binding(&source).fetch().await.unwrap().unwrap().0, document(1));
    }
}

async fn oversized_write_is_rejected(store: Store) {
    let server = Server::start(store).await;
    let sizes: &[usize] = if store == Store::Nacos { &[5 << 20] } else { &[1_600_000, 5 << 20] };
    for size in sizes {
        let result = parse_binding(&server.format_settings("a", "")).store(" ".repeat(*size).into(), None).await;
        assert_matches!(result, Err(WriteError::TooLarge(_)), "{size} bytes");
    }
}

#[derive(Clone, Default)]
struct LogBuffer(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for LogBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Returns a buffer with the logs of all crates in this process, at the level `debug` and above.
fn capture_logs() -> &'static LogBuffer {
    static LOG: LazyLock<LogBuffer> = LazyLock::new(|| {
        let log = LogBuffer::default();
        let writer = log.clone();
        tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(move || writer.clone()).init();
        log
    });
    &LOG
}

async fn credentials_are_checked_and_never_disclosed(store: Store) {
    let log = capture_logs();
    let server = Server::start_secured(store).await;
    server.put("a", &document(1)).await;
    let valid_binding = parse_binding(&server.format_settings("a", &store.format_credentials(PASSWORD)));
    let wrong_password_binding = parse_binding(&server.format_settings("a", &store.format_credentials("wrong-pa55")));
    let anonymous_binding = parse_binding(&server.format_settings("a", ""));
    let mut output = format!("{valid_binding:?} {wrong_password_binding:?}");
    for denied_binding in [wrong_password_binding, anonymous_binding] {
        let status = SyncProbe::start(denied_binding).await.sync.status().bindings.remove(0);
        assert_eq!(status.state, State::Denied, "{status:?}");
        output += &format!("{status:?}");
    }

    let (_, revision) = valid_binding.fetch().await.unwrap().unwrap();
    if matches!(store, Store::Nacos | Store::Etcd) {
        server.wait_for_token_expiry().await;
    }
    valid_binding.store(document(2).into(), Some(&revision)).await.unwrap();
    let probe = SyncProbe::start(valid_binding.poll_interval(Duration::from_secs(3600))).await;
    server.put("a", &document(3)).await;
    probe.wait_for_rules(State::Applied, 3).await;

    output += &String::from_utf8_lossy(&log.0.lock().unwrap());
    assert!(output.contains("access is denied"));
    assert!(!output.contains("pa55"));
}

#[tokio::test]
#[ignore = "needs Nacos: run scripts/test"]
async fn nacos_namespaces_are_isolated_and_default_to_public() {
    let server = Server::start(Store::Nacos).await;
    server.put("a", &document(1)).await;
    server.put("a@prod", &document(2)).await;
    for (namespace, count) in [("", 1), ("public", 1), ("prod", 2)] {
        SyncProbe::start(parse_binding(&server.format_settings("a", &format!("namespace: '{namespace}'"))))
            .await
            .wait_for_rules(State::Applied, count)
            .await;
    }
}

#[tokio::test]
#[ignore = "needs Consul: run scripts/test"]
async fn revoked_consul_token_reports_denied_and_keeps_rules() {
    let server = Server::start_secured(Store::Consul).await;
    server.put("a", &document(1)).await;
    let (token, token_id) = server.issue_token().await;
    let probe =
        SyncProbe::start(parse_binding(&server.format_settings("a", &Store::Consul.format_credentials(&token)))).await;
    probe.wait_for_rules(State::Applied, 1).await;
    server.revoke_token(&token_id).await;
    server.put("a", &document(2)).await;
    probe.wait_for_rules(State::Denied, 1).await;
}

#[tokio::test]
#[ignore = "needs Nacos: run scripts/test"]
async fn nacos_is_discovered_through_address_server() {
    let server = Server::start(Store::Nacos).await;
    server.put("a", &document(1)).await;
    let server_list = format!("127.0.0.1:{}\n", server.port);
    let port =
        spawn_server(axum::Router::new().route("/nacos/serverlist", axum::routing::get(async move || server_list)))
            .await;
    let binding = parse_binding(&format!("nacos: {{endpoint: '127.0.0.1:{port}', group-id: G, data-id: a}}"));
    SyncProbe::start(binding).await.wait_for_rules(State::Applied, 1).await;
}
