//! Startup: its timeout, required bindings, and the first delivery of the merged rules.

use std::assert_matches;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegate_datasource_core::suite::document;
use tidegate_datasource_core::{Binding, MemorySource, Mode, RuleSync, SourceError, StartError, State, SyncOptions};
use tidegate_rules::{RuleSet, RuleType};
use tokio::time::Instant;

use crate::fixture::{FaultInjectingSource, create_flow_rule, create_outage_error, create_store, start_sync};

#[tokio::test(start_paused = true)]
async fn unresponsive_store_delays_startup_by_at_most_five_seconds() {
    let source = FaultInjectingSource::new("[]", |state| state.hangs_on_read = true);
    let binding = Binding::new("a", source).required(false).timeout(Duration::from_secs(60));
    let start_time = Instant::now();
    let sync = start_sync(vec![binding], None).await.unwrap();
    assert_eq!(start_time.elapsed(), Duration::from_secs(5));
    assert_eq!(sync.status().bindings[0].state, State::Unreachable);
}

/// Returns a store for each way in which a first read gives no valid document.
fn create_stores_without_valid_document() -> [MemorySource; 5] {
    let [unreachable_store, denying_store] = [create_store("[]"), create_store("[]")];
    unreachable_store.set_error(Some(create_outage_error()));
    denying_store.set_error(Some(SourceError::Denied("no".to_owned())));
    [MemorySource::new("missing"), create_store(" "), create_store("[{"), unreachable_store, denying_store]
}

#[tokio::test(start_paused = true)]
async fn binding_that_is_a_file_or_may_hold_authority_rules_is_required_by_default() {
    for store in create_stores_without_valid_document() {
        let bind = || Binding::new("a", store.clone());
        let mut file = FaultInjectingSource::new("", |state| state.is_local = true);
        file.store = store.clone();
        for (binding, should_start) in [
            (bind(), false),
            (bind().rule_type(RuleType::Authority), false),
            (bind().rule_type(RuleType::Flow).required(true), false),
            (Binding::new("a", file).rule_type(RuleType::Flow), false),
            (bind().rule_type(RuleType::Flow), true),
            (bind().required(false), true),
            (bind().mode(Mode::Shadow), true),
        ] {
            assert_eq!(start_sync(vec![binding], None).await.is_ok(), should_start, "{store:?}");
        }
        let message = start_sync(vec![bind()], None).await.unwrap_err().to_string();
        let has_no_rules = store.get().is_none_or(|body| body == " ");
        assert!(message.ends_with("\n    required: false"), "{message}");
        assert_eq!(message.contains("echo '[]' | tidegate push 'memory://"), has_no_rules, "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn fallback_is_active_only_without_a_valid_document_and_a_snapshot() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("fallback.json");
    for store in create_stores_without_valid_document() {
        let state_dir = tempfile::tempdir().unwrap();
        let restart_sync =
            async || start_sync(vec![Binding::new("a", store.clone()).fallback(&path)], Some(state_dir.path())).await;
        std::fs::write(&path, document(7)).unwrap();
        let sync = restart_sync().await.unwrap();
        assert!(sync.status().is_ready() && sync.status().bindings[0].from_fallback);
        assert!(sync.rules()[0].contains(&create_flow_rule("下单", 7.0)));
        assert!(!state_dir.path().join("snapshots").exists());

        store.set(document(7));
        store.set_error(None);
        sync.subscribe().wait_for(|status| !status.bindings[0].from_fallback).await.unwrap();
        sync.shutdown().await;
        store.delete();
        std::fs::write(&path, document(8)).unwrap();
        assert!(restart_sync().await.unwrap().rules()[0].contains(&create_flow_rule("下单", 7.0)));

        store.set(document(1));
        std::fs::write(&path, "[{").unwrap();
        assert_matches!(restart_sync().await, Err(StartError::Fallback { .. }));
    }
}

#[tokio::test(start_paused = true)]
async fn valid_rules_of_an_invalid_document_are_active_until_there_is_a_valid_document() {
    let state_dir = tempfile::tempdir().unwrap();
    let format_document = |count: u32| {
        format!(r#"[{{"resource": "a", "count": {count}}}, {{"resource": "b", "count": 5, "strategy": 1}}]"#)
    };
    let store = create_store(&format_document(10));
    let binding = Binding::new("a", store.clone()).rule_type(RuleType::Flow);
    assert!(start_sync(vec![binding.clone().required(true)], None).await.is_err());
    let sync = start_sync(vec![binding], Some(state_dir.path())).await.unwrap();
    let status = sync.status().bindings.remove(0);
    assert_eq!((status.state, status.rules, status.partial, status.ready), (State::Invalid, 1, true, true));
    assert!(!state_dir.path().join("snapshots").exists());

    let other_type = r#"{"system": [{"qps": 1}]}"#.to_owned();
    let valid_document = r#"[{"resource": "a", "count": 30}]"#.to_owned();
    for (body, expected_count, is_partial) in [
        (format_document(20), 20.0, true),
        ("[{".to_owned(), 20.0, true),
        (other_type, 20.0, true),
        (valid_document, 30.0, false),
        (format_document(40), 30.0, false),
    ] {
        let mut receiver = sync.subscribe();
        store.set(body);
        receiver.changed().await.unwrap();
        assert_eq!(sync.rules()[0], RuleSet::new([create_flow_rule("a", expected_count)]).unwrap());
        assert_eq!(sync.status().bindings[0].partial, is_partial);
    }
}

#[tokio::test(start_paused = true)]
async fn binding_is_ready_once_it_has_rules_or_the_store_has_none_and_stays_ready() {
    for (store, is_ready) in create_stores_without_valid_document().into_iter().zip([true, true, false, false, false]) {
        let shadow_binding = Binding::new("shadow", create_store("[{")).mode(Mode::Shadow);
        let sync =
            start_sync(vec![Binding::new("a", store.clone()).required(false), shadow_binding], None).await.unwrap();
        assert_eq!(sync.status().is_ready(), is_ready, "{store:?}");
        store.set("[]");
        store.set_error(None);
        sync.subscribe().wait_for(|status| status.bindings[0].state == State::Applied).await.unwrap();
        store.set_error(Some(create_outage_error()));
        sync.subscribe().wait_for(|status| status.bindings[0].state == State::Unreachable).await.unwrap();
        assert!(sync.status().is_ready());
    }
}

#[tokio::test(start_paused = true)]
async fn duplicate_binding_names_fail_startup() {
    let bindings = vec![Binding::new("a", create_store("[]")), Binding::new("a", create_store("[]"))];
    assert_matches!(start_sync(bindings, None).await, Err(StartError::DuplicateName(_)));
}

#[tokio::test(start_paused = true)]
async fn rules_are_merged_by_mode_and_overlaps_are_reported() {
    let bindings = vec![
        Binding::new("b", create_store(&document(2))),
        Binding::new("A", create_store(&document(1))),
        Binding::new("c", create_store(r#"[{"resource": "下单", "count": 9, "timeWindow": 1}]"#)),
        Binding::new("s", create_store(&document(3))).mode(Mode::Shadow),
    ];
    let rule_counts_by_mode = Arc::new(Mutex::new([0, 0]));
    let sink_counts = Arc::clone(&rule_counts_by_mode);
    let sync = RuleSync::start(bindings, SyncOptions::default(), move |mode, rules| {
        sink_counts.lock()[mode as usize] = rules.len();
    })
    .await
    .unwrap();

    let overlaps = sync.status().overlaps;
    assert_eq!(*rule_counts_by_mode.lock(), [3, 1]);
    assert_eq!(overlaps.len(), 1);
    assert_eq!(overlaps[0].bindings, ["A", "b"]);
}
