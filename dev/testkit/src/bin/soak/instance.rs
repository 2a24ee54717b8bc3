//! The example service, in a child process. Its resource usage is read from Linux's `/proc`.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tidegate_testkit::{Process, Server, allocate_port, build_http_client};

use crate::documents::RULE_KEY;

pub(crate) struct Instance {
    pub(crate) url: String,
    process: Process,
    _directory: TempDir,
}

#[derive(Clone, Copy)]
pub(crate) struct ResourceUsage {
    pub(crate) memory_kib: usize,
    pub(crate) descriptor_count: usize,
}

impl Instance {
    pub(crate) async fn start(server: &Server) -> Self {
        let directory = TempDir::new().unwrap();
        let port = allocate_port().to_string();
        let settings_path = directory.path().join("tidegate.yaml");
        let settings = format!("state-dir: .\ndatasource:\n  rules:\n    {}", server.format_settings(RULE_KEY, ""));
        fs::write(&settings_path, settings).unwrap();

        let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("user-service"));
        let process = Process::spawn(command.args(["--port", &port, "--config"]).arg(settings_path));
        process.wait_for_line("user-service is at").await;
        Self { url: format!("http://127.0.0.1:{port}"), process, _directory: directory }
    }

    pub(crate) async fn fetch_binding_status(&self) -> Value {
        let response = build_http_client().get(format!("{}/admin/status", self.url)).send().await.unwrap();
        response.json::<Value>().await.unwrap()["bindings"][0].take()
    }

    pub(crate) fn read_usage(&self) -> ResourceUsage {
        let descriptor_count = fs::read_dir(format!("/proc/{}/fd", self.process.id())).unwrap().count();
        ResourceUsage { memory_kib: self.process.read_memory_kib(), descriptor_count }
    }
}
