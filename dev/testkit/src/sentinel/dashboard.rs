//! The unmodified Sentinel Dashboard, from a jar that the developer provides.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::http_client::build_http_client;
use crate::ports::allocate_port;
use crate::process::Process;
use crate::wait::wait_until;

const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Returns the path in `SENTINEL_DASHBOARD_JAR`. If there is none, it reports that `test_name` did not run.
///
/// # Panics
///
/// Panics if stderr is closed.
pub fn find_dashboard_jar(test_name: &str) -> Option<PathBuf> {
    let jar = std::env::var_os("SENTINEL_DASHBOARD_JAR").filter(|jar| !jar.is_empty());
    if jar.is_none() {
        // The test harness would capture `eprintln!`.
        let message = format!("NOT RUN: {test_name} needs the Sentinel Dashboard; set SENTINEL_DASHBOARD_JAR\n");
        std::io::stderr().write_all(message.as_bytes()).unwrap();
    }
    jar.map(PathBuf::from)
}

/// A dashboard process with the default login. Dropping it kills the process.
#[derive(Debug)]
pub struct SentinelDashboard {
    _process: Process,
    _home_directory: TempDir,
}

impl SentinelDashboard {
    /// Starts `jar` on the loopback `port`, and waits until it serves pages.
    ///
    /// # Panics
    ///
    /// Panics if the dashboard is not ready within two minutes.
    pub async fn start(jar: &Path, port: u16) -> Self {
        let home_directory = TempDir::new().unwrap();
        let mut command = Command::new("java");
        command.args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-Dserver.address=127.0.0.1"]);
        command.arg(format!("-Dserver.port={port}")).arg(format!("-Duser.home={}", home_directory.path().display()));
        // Sentinel also protects the dashboard itself, and opens a command port for it.
        command.arg(format!("-Dcsp.sentinel.api.port={}", allocate_port()));
        let process = Process::spawn(command.arg("-jar").arg(jar));
        let http_client = build_http_client();
        wait_until("the dashboard to start", START_TIMEOUT, async || {
            http_client.get(format!("http://127.0.0.1:{port}/")).send().await.ok()?.error_for_status().ok()
        })
        .await;
        Self { _process: process, _home_directory: home_directory }
    }
}
