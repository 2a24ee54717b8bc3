//! Alibaba's Java client, as an independent peer.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::sync::mpsc;

const TIMEOUT: Duration = Duration::from_secs(60);

/// A process that runs `java/NacosPeer.java`, which lists the commands. Dropping it kills the process.
#[derive(Debug)]
pub struct JavaNacosClient {
    child: Child,
    lines: mpsc::UnboundedReceiver<(Instant, String)>,
    _home_directory: TempDir,
}

impl JavaNacosClient {
    /// Starts a client of the Nacos server on `port`.
    ///
    /// # Panics
    ///
    /// Panics unless the test runs through `scripts/servers`.
    pub fn start(port: u16) -> Self {
        let home_directory = TempDir::new().unwrap();
        let mut command = Command::new("nacos-java-peer");
        command.env("JAVA_TOOL_OPTIONS", format!("-Duser.home={}", home_directory.path().display()));
        command.arg(format!("127.0.0.1:{port}")).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().expect("nacos-java-peer should be on PATH; run this test through scripts/test");
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                let _ = sender.send((Instant::now(), line));
            }
        });
        Self { child, lines, _home_directory: home_directory }
    }

    /// Runs the command made of `words`, and returns its result.
    ///
    /// # Panics
    ///
    /// Panics if the command fails or takes a minute.
    pub async fn run_command(&mut self, words: &[&str]) -> String {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", words.join("\t")).unwrap();
        self.wait_for_line("result ").await.1
    }

    /// Skips to the next line that starts with `prefix`. Returns when it arrived, and the rest of it.
    ///
    /// # Panics
    ///
    /// Panics if the process exits first, or after a minute.
    pub async fn wait_for_line(&mut self, prefix: &str) -> (Instant, String) {
        let search = async {
            loop {
                let (arrival_time, line) = self.lines.recv().await.expect("the Java client should keep running");
                assert!(!line.starts_with("error "), "the Java client reported: {line}");
                if let Some(rest) = line.strip_prefix(prefix) {
                    return (arrival_time, rest.to_owned());
                }
            }
        };
        tokio::time::timeout(TIMEOUT, search).await.unwrap_or_else(|_| panic!("timed out waiting for {prefix:?}"))
    }
}

impl Drop for JavaNacosClient {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
