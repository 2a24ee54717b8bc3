//! The command port of a service that has 256 descriptors, under 300 silent connections.

use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;
use std::time::Duration;

use axum::Router;
use tempfile::{TempDir, tempdir};
use tidegate_testkit::{SilentConnections, allocate_port, build_http_client, limit_descriptors, wait_until};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::fixture::ExampleService;

/// Shorter than the stall timeout, so that no check passes only because the silent connections have timed out.
const TIMEOUT: Duration = Duration::from_secs(5);
const CONNECTION_COUNT: usize = 300;

/// `user-service` with a file binding, and a mock of the dashboard's heartbeat endpoint at 127.0.0.1.
struct ServiceFixture {
    service: ExampleService,
    command_port: u16,
    heartbeats: watch::Receiver<()>,
    directory: TempDir,
}

impl ServiceFixture {
    async fn start() -> Self {
        let (heartbeat_sender, heartbeats) = watch::channel(());
        let handle_heartbeat = async move |_form: String| {
            heartbeat_sender.send_replace(());
            r#"{"success": true}"#
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let dashboard_address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, Router::new().fallback(handle_heartbeat)).into_future());

        let directory = tempdir().unwrap();
        let settings = format!(
            "app: shop\ndatasource.dev.file.file: rules.json\n\
             transport: {{dashboard: '{dashboard_address}', port: {}, heartbeat-interval-ms: 100}}",
            allocate_port()
        );
        fs::write(directory.path().join("tidegate.yaml"), settings).unwrap();
        fs::write(directory.path().join("rules.json"), "[]").unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_user-service"));
        command.args(["--config", "tidegate.yaml"]).current_dir(&directory).env("TIDEGATE_STATE_DIR", directory.path());
        let service = ExampleService::start_command(&mut limit_descriptors(&command, 256)).await;
        let log_line = service.process.wait_for_line("serving the Sentinel Dashboard").await;
        let port_text = log_line.split("127.0.0.1:").nth(1).unwrap().split(' ').next().unwrap();
        Self { command_port: port_text.parse().unwrap(), service, heartbeats, directory }
    }

    /// An empty request, half of a head, and a head with half of its body.
    fn list_partial_requests(&self) -> [String; 3] {
        let head = format!("POST /setRules HTTP/1.1\r\nHost: 127.0.0.1:{}\r\n", self.command_port);
        [String::new(), head.clone(), format!("{head}Content-Length: 20\r\n\r\ntype=flow&")]
    }

    /// Verifies the service's own port, its file binding, its heartbeats, and a read and an edit by the dashboard.
    async fn verify_service(&mut self) {
        let rules_path = self.directory.path().join("rules.json");
        assert_eq!(self.service.fetch_status_code("/users/1").await, 200);
        fs::write(&rules_path, r#"[{"resource": "getUserById", "count": 0}]"#).unwrap();
        let check_blocked = async || (self.service.fetch_status_code("/users/1").await == 429).then_some(());
        wait_until("the file's rule to be enforced", TIMEOUT, check_blocked).await;

        self.heartbeats.mark_unchanged();
        timeout(TIMEOUT, self.heartbeats.changed()).await.expect("a heartbeat should arrive").unwrap();

        let format_url = |command: &str| format!("http://127.0.0.1:{}/{command}?type=flow", self.command_port);
        let response = build_http_client().get(format_url("getRules")).send().await.unwrap();
        assert!(response.text().await.unwrap().contains("getUserById"));
        let response = build_http_client().post(format_url("setRules")).form(&[("data", "[]")]).send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), "success");
        assert!(!fs::read_to_string(rules_path).unwrap().contains("getUserById"));
    }
}

#[tokio::test]
async fn disallowed_peer_is_disconnected_at_accept_and_logged_once() {
    let mut fixture = ServiceFixture::start().await;
    let port = fixture.command_port;
    for partial_request in fixture.list_partial_requests() {
        let connections =
            SilentConnections::open(Ipv4Addr::new(127, 0, 0, 9), port, CONNECTION_COUNT, &partial_request).await;
        fixture.verify_service().await;
        connections.wait_for_open_count(0, TIMEOUT).await;
    }
    let _other_peer = SilentConnections::open(Ipv4Addr::new(127, 0, 0, 10), port, 1, "").await;
    for expected_text in ["transport.allow: 127.0.0.9", "transport.allow: 127.0.0.10"] {
        let log_line = fixture.service.process.wait_for_line("access to the command port").await;
        assert!(log_line.contains(expected_text), "{log_line}");
    }
}

#[tokio::test]
async fn silent_connections_of_allowed_peer_disturb_neither_service_nor_dashboard() {
    let mut fixture = ServiceFixture::start().await;
    for partial_request in fixture.list_partial_requests() {
        let connections =
            SilentConnections::open(Ipv4Addr::LOCALHOST, fixture.command_port, CONNECTION_COUNT, &partial_request)
                .await;
        fixture.verify_service().await;
        connections.wait_for_open_count(32, TIMEOUT).await;
    }
}
