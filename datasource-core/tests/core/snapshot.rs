//! Snapshots: the fallback at startup, the file format, and write errors.

use std::fs;
use std::time::Duration;

use tidegate_datasource_core::suite::document;
use tidegate_datasource_core::{Binding, State};

use crate::fixture::{create_outage_error, create_store, start_sync};

#[tokio::test(start_paused = true)]
async fn snapshot_is_active_until_the_store_returns_a_valid_document() {
    let state_dir = tempfile::tempdir().unwrap();
    let store = create_store(&document(1));
    let restart_sync = async || {
        let binding = Binding::new("a", store.clone()).required(true);
        start_sync(vec![binding], Some(state_dir.path())).await.unwrap()
    };
    restart_sync().await.shutdown().await;
    store.set("[{");
    assert!(restart_sync().await.status().bindings[0].from_snapshot);

    store.set_error(Some(create_outage_error()));
    let sync = restart_sync().await;
    let status = sync.status().bindings.remove(0);
    assert_eq!(status.state, State::Unreachable);
    assert_eq!(status.rules, 1);
    assert!(status.from_snapshot);

    store.set(document(1));
    store.set_error(None);
    let status = sync.subscribe().wait_for(|status| status.bindings[0].state == State::Applied).await.unwrap().clone();
    assert!(!status.bindings[0].from_snapshot);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(state_dir.path().join("snapshots").metadata().unwrap().mode() & 0o777, 0o700);
    }
}

#[tokio::test(start_paused = true)]
async fn snapshot_of_format_1_is_loaded_and_an_unreadable_snapshot_is_reported() {
    let state_dir = tempfile::tempdir().unwrap();
    let store = create_store("[]");
    store.set_error(Some(create_outage_error()));
    let path = state_dir.path().join("snapshots/505bae6f48bf2ea2d80ad701f0c7c96d.json");
    fs::create_dir(path.parent().unwrap()).unwrap();
    let format_1 =
        r#"{"version":1,"source":"memory://test","revision":"7","document":"[{\"resource\":\"a\",\"count\":1}]"}"#;
    let truncated = &format_1[..40];
    let format_99 = &format_1.replace(":1,", ":99,");
    let unmatchable =
        &format_1.replace(r#"\"resource\":\"a\",\"count\":1"#, r#"\"apiName\":\"a\",\"predicateItems\":[]"#);
    for (json, expected_rule_count) in [(format_1, 1), (unmatchable, 1), (truncated, 0), (format_99, 0)] {
        fs::write(&path, json).unwrap();
        let sync =
            start_sync(vec![Binding::new("a", store.clone()).required(false)], Some(state_dir.path())).await.unwrap();
        let status = sync.status().bindings.remove(0);
        assert_eq!(status.rules, expected_rule_count, "{json}");
        assert_eq!(status.snapshot_error.is_some(), expected_rule_count == 0, "{json}");
    }
}

#[tokio::test(start_paused = true)]
async fn unwritable_state_directory_is_reported_and_the_rules_are_still_applied() {
    let regular_file = tempfile::NamedTempFile::new().unwrap();
    let binding = Binding::new("a", create_store(&document(1)));
    let sync = start_sync(vec![binding], Some(regular_file.path())).await.unwrap();
    let status = sync.status().bindings.remove(0);
    assert_eq!(status.state, State::Applied);
    assert_eq!(status.rules, 1);
    assert!(status.snapshot_error.unwrap().contains("state-dir"));

    fs::remove_file(&regular_file).unwrap();
    let mut receiver = sync.subscribe();
    let snapshot_saved = receiver.wait_for(|status| status.bindings[0].snapshot_error.is_none());
    assert!(tokio::time::timeout(Duration::from_secs(6), snapshot_saved).await.is_ok());
    fs::remove_dir_all(&regular_file).unwrap();
}

#[tokio::test(start_paused = true)]
async fn snapshot_has_the_rules_of_a_document_and_not_its_other_content() {
    let state_dir = tempfile::tempdir().unwrap();
    let store = create_store("spring.datasource.password: secret\nservicecomb.bulkhead.pay: {maxConcurrentCalls: 5}");
    let restart_sync =
        async || start_sync(vec![Binding::new("a", store.clone())], Some(state_dir.path())).await.unwrap();
    let stored_rules = restart_sync().await.rules();
    let snapshot_entry = fs::read_dir(state_dir.path().join("snapshots")).unwrap().next().unwrap().unwrap();
    assert!(!fs::read_to_string(snapshot_entry.path()).unwrap().contains("secret"));

    store.set_error(Some(create_outage_error()));
    assert_eq!(restart_sync().await.rules(), stored_rules);
    assert_eq!(stored_rules[0].len(), 1);
}

#[tokio::test(start_paused = true)]
async fn damaged_snapshot_is_detected_and_a_leftover_temporary_file_is_removed() {
    let state_dir = tempfile::tempdir().unwrap();
    let directory = state_dir.path().join("snapshots");
    fs::create_dir(&directory).unwrap();
    fs::write(directory.join(".tmpAbc123"), "{").unwrap();
    let store = create_store(&document(100));
    let binding = Binding::new("a", store.clone()).required(false);
    start_sync(vec![binding.clone()], Some(state_dir.path())).await.unwrap().shutdown().await;
    let paths: Vec<_> = fs::read_dir(&directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(paths.len() == 1 || !cfg!(unix), "{paths:?}");

    let path = paths.iter().find(|path| path.extension().is_some()).unwrap();
    fs::write(path, fs::read_to_string(path).unwrap().replace(": 100", ": 900")).unwrap();
    store.set_error(Some(create_outage_error()));
    let status = start_sync(vec![binding], Some(state_dir.path())).await.unwrap().status().bindings.remove(0);
    assert_eq!(status.rules, 0);
    assert!(status.snapshot_error.unwrap().contains("damaged"));
}
