//! A process that is killed during a write leaves a complete document and a complete snapshot.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tidegate::rules::Decoder;
use tidegate::source::MemorySource;
use tidegate::source::suite::document;
use tidegate::{Binding, Tidegate};
use tidegate_datasource_file::FileWatcher;
use tidegate_testkit::{Process, wait_until};

/// Makes the test binary run as the writer process. Its value is the output directory.
const WRITER_VARIABLE: &str = "TIDEGATE_TEST_WRITER_DIRECTORY";
const PADDING_SIZE: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(60);

/// Returns a document that is long enough to observe a partial write, and that is invalid if it is truncated.
fn create_padded_document(count: u32) -> String {
    format!("/*{}*/{}", " ".repeat(PADDING_SIZE), document(count))
}

async fn start_gate(state_directory: &Path, remote_store: &MemorySource) -> Tidegate {
    let binding = Binding::new("remote", remote_store.clone()).required(false);
    Tidegate::builder().state_dir(state_directory).binding(binding).start().await.unwrap()
}

/// Rewrites `rules.json` and a snapshot in `directory` until the parent process kills this process.
async fn run_writer(directory: &Path) {
    let remote_store = MemorySource::new("rules");
    let file_binding = Binding::new("file", FileWatcher::default().source(directory.join("rules.json")));
    let _gate = start_gate(directory, &remote_store).await;
    let mut revision = None;
    for count in 1..10_000 {
        remote_store.set(create_padded_document(count));
        revision = Some(file_binding.store(create_padded_document(count).into(), revision.as_ref()).await.unwrap());
    }
}

/// Lists the entries of `directory`, which may not exist yet.
fn list_paths(directory: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(directory) else { return Vec::new() };
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn has_json_file(directory: &Path) -> bool {
    list_paths(directory).iter().any(|path| path.extension().is_some_and(|extension| extension == "json"))
}

/// Returns whether a file is shorter than a complete document, which means that a write is in progress.
fn has_partial_file(directory: &Path) -> bool {
    let mut entries = list_paths(directory).into_iter().filter_map(|path| path.metadata().ok());
    entries.any(|metadata| metadata.is_file() && metadata.len() < PADDING_SIZE as u64)
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_during_write_leaves_complete_files() {
    if let Some(directory) = std::env::var_os(WRITER_VARIABLE) {
        return run_writer(directory.as_ref()).await;
    }
    for watched_subdirectory in [".", "snapshots"].repeat(4) {
        let temporary_directory = tempfile::tempdir().unwrap();
        let directory = temporary_directory.path();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("kill_during_write_leaves_complete_files").env(WRITER_VARIABLE, directory).stdin(Stdio::null());
        let writer = Process::spawn(&mut command);
        wait_until("the document and the snapshot", TIMEOUT, async || {
            (has_json_file(directory) && has_json_file(&directory.join("snapshots"))).then_some(())
        })
        .await;
        let watched_directory = directory.join(watched_subdirectory);
        let deadline = Instant::now() + TIMEOUT;
        while !has_partial_file(&watched_directory) {
            assert!(Instant::now() < deadline, "no write was observed in {watched_directory:?} within {TIMEOUT:?}");
        }
        // Dropping the handle kills the process.
        drop(writer);

        let stored_document = std::fs::read(directory.join("rules.json")).unwrap();
        assert_eq!(Decoder::new().decode(&stored_document).unwrap().rules.len(), 1);
        let status = start_gate(directory, &MemorySource::new("rules")).await.status();
        assert!(status.bindings[0].from_snapshot && status.bindings[0].rules == 1, "{status:?}");
    }
}
