//! A Java service that Alibaba's Sentinel protects.

use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::http_client::build_http_client;
use crate::ports::allocate_port;
use crate::process::Process;
use crate::wait::wait_until;

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A process that runs `java/SentinelPeer.java`, which lists the commands. Dropping it kills the process.
#[derive(Debug)]
pub struct JavaSentinelService {
    command_port: u16,
    http_client: reqwest::Client,
    _process: Process,
    _home_directory: TempDir,
}

impl JavaSentinelService {
    /// Starts an instance of `app`, which reads its rules from Nacos and registers with the dashboard.
    ///
    /// # Panics
    ///
    /// Panics unless the test runs through `scripts/servers` and the service is ready within two minutes.
    pub async fn start(app: &str, is_gateway: bool, nacos_port: u16, dashboard_port: u16) -> Self {
        let home_directory = TempDir::new().unwrap();
        let command_port = allocate_port();
        let options = [
            format!("-Duser.home={}", home_directory.path().display()),
            format!("-Dproject.name={app}"),
            format!("-Dcsp.sentinel.app.type={}", u8::from(is_gateway)),
            format!("-Dcsp.sentinel.api.port={command_port}"),
            format!("-Dcsp.sentinel.dashboard.server=127.0.0.1:{dashboard_port}"),
            "-Dcsp.sentinel.heartbeat.client.ip=127.0.0.1".to_owned(),
            "-Dcsp.sentinel.heartbeat.interval.ms=1000".to_owned(),
        ];
        let mut command = Command::new("sentinel-java-peer");
        command.env("JAVA_TOOL_OPTIONS", options.join(" ")).arg(format!("127.0.0.1:{nacos_port}"));
        let service = Self {
            command_port,
            http_client: build_http_client(),
            _process: Process::spawn(&mut command),
            _home_directory: home_directory,
        };
        wait_until("the Java service to start", START_TIMEOUT, async || service.send_command("version").await.ok())
            .await;
        service
    }

    /// Sends `command`, which is a path with a query, to the command port. Returns the response body.
    ///
    /// # Errors
    ///
    /// Returns an error if the request or the command fails.
    pub async fn send_command(&self, command: &str) -> reqwest::Result<String> {
        let url = format!("http://127.0.0.1:{}/{command}", self.command_port);
        self.http_client.get(url).send().await?.error_for_status()?.text().await
    }
}
