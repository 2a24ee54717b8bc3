use std::path::Path;
use std::process::Command;

use tidegate_testkit::{Process, build_http_client};

/// An example program that listens on a free loopback port.
pub(crate) struct ExampleService {
    pub(crate) process: Process,
    /// `http://127.0.0.1:PORT`.
    pub(crate) base_url: String,
}

impl ExampleService {
    /// Starts `program` with the settings at `config_path`, or with its default settings.
    pub(crate) async fn start(program: &str, config_path: Option<&Path>, state_directory: &Path) -> Self {
        let mut command = Command::new(program);
        command.env("TIDEGATE_STATE_DIR", state_directory);
        if let Some(config_path) = config_path {
            command.arg("--config").arg(config_path);
        }
        Self::start_command(&mut command).await
    }

    /// Spawns `command` with `--port 0`, and waits until it prints its URL.
    pub(crate) async fn start_command(command: &mut Command) -> Self {
        let process = Process::spawn(command.args(["--port", "0"]));
        let base_url = process.wait_for_line(" is at ").await.rsplit(' ').next().unwrap().to_owned();
        Self { process, base_url }
    }

    pub(crate) async fn fetch_status_code(&self, path: &str) -> u16 {
        self.send_get_request(path).await.status().as_u16()
    }

    pub(crate) async fn fetch_body(&self, path: &str) -> String {
        self.send_get_request(path).await.text().await.unwrap()
    }

    async fn send_get_request(&self, path: &str) -> reqwest::Response {
        build_http_client().get(format!("{}{path}", self.base_url)).send().await.unwrap()
    }
}
