use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::wait::wait_until;

const TIMEOUT: Duration = Duration::from_secs(20);

/// A child process with captured output. Dropping it kills the process.
#[derive(Debug)]
pub struct Process {
    child: Child,
    /// The lines of stdout and stderr that `wait_for_line` has not consumed.
    unread_lines: Arc<Mutex<Vec<String>>>,
}

impl Process {
    /// Spawns `command`, and captures its stdout and stderr.
    ///
    /// # Panics
    ///
    /// Panics if the process cannot be spawned.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let unread_lines = Arc::default();
        spawn_line_reader(child.stdout.take().unwrap(), Arc::clone(&unread_lines));
        spawn_line_reader(child.stderr.take().unwrap(), Arc::clone(&unread_lines));
        Self { child, unread_lines }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Reads the size of the process's anonymous memory, resident and swapped, in KiB.
    ///
    /// The executable's pages are excluded: the kernel can evict them at any time, which would hide growth.
    ///
    /// # Panics
    ///
    /// Panics if Linux's `/proc/PID/status` cannot be read.
    pub fn read_memory_kib(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let parse_field = |name: &str| status.split(name).nth(1)?.split_whitespace().next()?.parse::<usize>().ok();
        parse_field("RssAnon:").unwrap() + parse_field("VmSwap:").unwrap_or_default()
    }

    /// Sends SIGINT, as Ctrl-C does, and waits for the process to exit.
    ///
    /// # Panics
    ///
    /// Panics unless the process exits successfully within 20 seconds.
    pub async fn interrupt_and_wait(&mut self) {
        let kill_status = Command::new("sh").args(["-c", "kill -INT $0", &self.id().to_string()]).status().unwrap();
        assert!(kill_status.success());
        let exit_status = wait_until("the process to exit", TIMEOUT, async || self.child.try_wait().unwrap()).await;
        assert!(exit_status.success());
    }

    /// Waits for an output line that contains `text`, then consumes and returns that line.
    ///
    /// # Panics
    ///
    /// Panics if there is no such line within 20 seconds.
    pub async fn wait_for_line(&self, text: &str) -> String {
        let take_line = async || self.unread_lines.lock().unwrap().extract_if(.., |line| line.contains(text)).next();
        wait_until(&format!("a line that contains {text:?}"), TIMEOUT, take_line).await
    }
}

impl Drop for Process {
    #[allow(clippy::print_stderr, reason = "the output helps to diagnose a failed test")]
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
        if std::thread::panicking()
            && let Ok(lines) = self.unread_lines.lock()
        {
            eprintln!("output of the child process:\n{}", lines.join("\n"));
        }
    }
}

/// Spawns a thread that appends each line of `stream` to `lines`.
fn spawn_line_reader(stream: impl Read + Send + 'static, lines: Arc<Mutex<Vec<String>>>) {
    std::thread::spawn(move || {
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            lines.lock().unwrap().push(line);
        }
    });
}
