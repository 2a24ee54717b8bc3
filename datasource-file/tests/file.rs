//! The file source, under the write patterns of editors, deployment tools and Kubernetes.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;
use std::time::Duration;

use tempfile::{TempDir, tempdir};
use tidegate_datasource_core::suite::{self, Fixture, SyncProbe, document};
use tidegate_datasource_core::{Binding, State, async_trait};
use tidegate_datasource_file::{FileSource, FileWatcher};

struct FileFixture {
    directory: TempDir,
    watcher: FileWatcher,
}

#[async_trait]
impl Fixture for FileFixture {
    fn binding(&self, key: &str) -> Binding {
        Binding::new(key, self.watcher.source(self.directory.path().join(key)))
    }

    async fn put(&self, key: &str, body: &str) {
        fs::write(self.directory.path().join(key), body).unwrap();
    }

    async fn delete(&self, key: &str) {
        fs::remove_file(self.directory.path().join(key)).unwrap();
    }
}

#[tokio::test]
async fn file_source_passes_the_suite() {
    suite::run(&FileFixture { directory: tempdir().unwrap(), watcher: FileWatcher::default() }).await;
}

/// Starts a sync loop with a poll interval of one hour, so that only the watch can detect a change.
async fn start_probe(path: &Path) -> SyncProbe {
    SyncProbe::start(Binding::new("file", FileSource::new(path)).poll_interval(Duration::from_secs(3600))).await
}

#[tokio::test]
async fn every_save_by_rename_is_applied() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("rules.json");
    let temporary_path = directory.path().join("rules.json~");
    let probe = start_probe(&path).await;
    for count in 1..5 {
        fs::write(&temporary_path, document(count)).unwrap();
        fs::rename(&temporary_path, &path).unwrap();
        probe.wait_for_rules(State::Applied, count).await;
    }
}

#[tokio::test]
async fn truncated_file_keeps_the_rules_until_the_write_completes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, document(1)).unwrap();
    let probe = start_probe(file.path()).await;
    fs::write(&file, "").unwrap();
    probe.wait_for_rules(State::Empty, 1).await;
    fs::write(&file, &document(2)[..9]).unwrap();
    probe.wait_for_rules(State::Invalid, 1).await;
    fs::write(&file, document(2)).unwrap();
    probe.wait_for_rules(State::Applied, 2).await;
}

#[tokio::test]
async fn watch_survives_a_missing_deleted_and_recreated_directory() {
    let root = tempdir().unwrap();
    let directory = root.path().join("conf");
    let probe = start_probe(&directory.join("rules.json")).await;
    for first_count in [1, 3] {
        fs::create_dir(&directory).unwrap();
        for count in [first_count, first_count + 1] {
            fs::write(directory.join("rules.json"), document(count)).unwrap();
            probe.wait_for_rules(State::Applied, count).await;
        }
        fs::remove_dir_all(&directory).unwrap();
        probe.wait_for_rules(State::Missing, first_count + 1).await;
    }
}

#[tokio::test]
async fn oversized_file_is_invalid() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    let probe = start_probe(file.path()).await;
    assert!(probe.sync.status().bindings[0].error.as_ref().unwrap().contains("16 MiB"));
}

#[cfg(unix)]
mod symlinks {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[tokio::test]
    async fn every_configmap_update_is_applied() {
        let root = tempdir().unwrap();
        let get_path = |name: &str| root.path().join(name);
        symlink("..data/rules.json", get_path("rules.json")).unwrap();
        let probe = start_probe(&get_path("rules.json")).await;
        for count in 1..5 {
            fs::create_dir(get_path(&format!("..v{count}"))).unwrap();
            fs::write(get_path(&format!("..v{count}/rules.json")), document(count)).unwrap();
            symlink(format!("..v{count}"), get_path("..data_tmp")).unwrap();
            fs::rename(get_path("..data_tmp"), get_path("..data")).unwrap();
            let _ = fs::remove_dir_all(get_path(&format!("..v{}", count - 1)));
            probe.wait_for_rules(State::Applied, count).await;
        }
    }

    #[tokio::test]
    async fn symlink_is_followed_and_write_back_preserves_the_link_and_the_mode() {
        let link_directory = tempdir().unwrap();
        let target_directory = tempdir().unwrap();
        let link = link_directory.path().join("rules.json");
        let target = target_directory.path().join("real.json");
        fs::write(&target, document(1)).unwrap();
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&target, &link).unwrap();
        let probe = start_probe(&link).await;

        let binding = Binding::new("writer", FileSource::new(&link));
        let (_, revision) = binding.fetch().await.unwrap().unwrap();
        binding.store(document(2).into(), Some(&revision)).await.unwrap();
        probe.wait_for_rules(State::Applied, 2).await;
        assert!(link.is_symlink());
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(target_directory.path()).unwrap().count(), 1, "no temporary file must remain");
    }
}
