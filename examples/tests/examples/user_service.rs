//! `user-service`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use tempfile::tempdir;
use tidegate::Settings;
use tidegate_testkit::{Server, Store, wait_until};

use crate::fixture::ExampleService;

const PROGRAM: &str = env!("CARGO_BIN_EXE_user-service");

/// Builds a document that limits `getUserById` to `count` calls per second.
fn build_document(count: u32) -> String {
    format!(r#"[{{"resource": "getUserById", "count": {count}}}]"#)
}

/// Waits until every one of `services` responds to `/users/1` with `expected_status`.
async fn wait_for_status_code(services: &[ExampleService], expected_status: u16, timeout: Duration) {
    let check_services = async || {
        for service in services {
            if service.fetch_status_code("/users/1").await != expected_status {
                return None;
            }
        }
        Some(())
    };
    wait_until(&format!("every instance to respond with {expected_status}"), timeout, check_services).await;
}

#[tokio::test]
async fn default_settings_enforce_example_rules_and_print_instructions() {
    let state_directory = tempdir().unwrap();
    let service = ExampleService::start(PROGRAM, None, state_directory.path()).await;
    assert!(service.process.wait_for_line("curl").await.contains("/users/1"));
    let edit_line = service.process.wait_for_line("edit: ").await;
    assert!(Path::new(edit_line.trim_start_matches("  edit: ")).is_file());

    assert_eq!(service.fetch_status_code("/users/1").await, 200);
    let check_blocked = async || (service.fetch_status_code("/items/7").await == 429).then_some(());
    wait_until("a hot parameter to be blocked", Duration::from_secs(10), check_blocked).await;
    for _ in 0..10 {
        assert_eq!(service.fetch_status_code("/items/12345").await, 200);
    }
}

#[tokio::test]
async fn valid_file_edit_changes_limit_and_invalid_edit_is_rejected() {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let directory = tempdir().unwrap();
    let config_path = directory.path().join("tidegate.yaml");
    let rules_path = directory.path().join("rules.json");
    fs::write(&config_path, include_str!("../../tidegate.yaml")).unwrap();
    fs::write(&rules_path, build_document(1000)).unwrap();
    let services = [ExampleService::start(PROGRAM, Some(&config_path), directory.path()).await];

    fs::write(&rules_path, build_document(0)).unwrap();
    wait_for_status_code(&services, 429, TIMEOUT).await;

    fs::write(&rules_path, "[\n{\"resource\": \"getUserById\", \"count\": -5}]").unwrap();
    assert!(services[0].process.wait_for_line("`count` must be at least 0").await.contains("line 2"));
    wait_for_status_code(&services, 429, TIMEOUT).await;

    fs::write(&rules_path, "[]").unwrap();
    wait_for_status_code(&services, 200, TIMEOUT).await;
}

/// Verifies that three instances apply each edit, and that a fourth starts from the snapshot while the store is down.
async fn verify_sync_and_snapshot_start(store: Store) {
    let mut server = Server::start(store).await;
    let directory = tempdir().unwrap();
    let config_path = directory.path().join("tidegate.yaml");
    let settings = format!("datasource:\n  flow:\n    {}", server.format_settings("rules", "rule-type: flow"));
    fs::write(&config_path, settings).unwrap();
    server.put("rules", &build_document(1000)).await;
    let start_service = || ExampleService::start(PROGRAM, Some(&config_path), directory.path());
    let services: [ExampleService; 3] = tokio::join!(start_service(), start_service(), start_service()).into();
    for (count, expected_status) in [(0, 429), (1000, 200), (0, 429)] {
        server.put("rules", &build_document(count)).await;
        wait_for_status_code(&services, expected_status, Duration::from_secs(1)).await;
    }

    let find_snapshot = async || {
        let entries = fs::read_dir(directory.path().join("snapshots")).ok()?;
        entries
            .map(|entry| entry.unwrap().path())
            .find(|path| fs::read_to_string(path).is_ok_and(|text| text.contains(": 0}")))
    };
    wait_until("the snapshot", Duration::from_secs(10), find_snapshot).await;
    server.kill();
    let fourth_service = start_service().await;
    fourth_service.process.wait_for_line("starting from the snapshot").await;
    assert_eq!(fourth_service.fetch_status_code("/users/1").await, 429);
    assert_eq!(services[0].fetch_status_code("/users/1").await, 429);
}

#[tokio::test]
#[ignore = "needs Nacos: run scripts/test"]
async fn instances_sync_from_nacos_and_start_from_snapshot() {
    verify_sync_and_snapshot_start(Store::Nacos).await;
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn instances_sync_from_etcd_and_start_from_snapshot() {
    verify_sync_and_snapshot_start(Store::Etcd).await;
}

#[test]
fn example_settings_files_are_valid() {
    for (file_name, expected_prefix) in
        [("nacos.yaml", "nacos://127.0.0.1:8848/"), ("etcd.yaml", "etcd://127.0.0.1:2379/")]
    {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file_name);
        let settings = Settings::from_file_with(path, |_| None).unwrap();
        assert!(settings.bindings()[0].address().starts_with(expected_prefix));
    }
}
