//! Write-back: the selection of a binding, failed edits, lost responses and stale reads.

use std::assert_matches;
use std::time::Duration;

use tidegate_datasource_core::suite::{SyncProbe, document};
use tidegate_datasource_core::{Binding, ChangeError, Fetched, Mode, ReadableDataSource, Revision, State, WriteError};
use tidegate_rules::{Change, Decoder, EditError, RuleType, SystemRule};

use crate::fixture::{FaultInjectingSource, create_flow_rule, create_outage_error, create_store, start_sync};

#[tokio::test(start_paused = true)]
async fn edit_is_written_to_the_binding_with_the_rule_or_the_last_that_accepts_it() {
    let flow_binding = Binding::new("b", create_store("[]")).rule_type(RuleType::Flow);
    let bindings = vec![
        Binding::new("a", create_store(&document(1))),
        flow_binding.clone(),
        Binding::new("c", create_store(r#"[{"qps": 1}]"#)),
        Binding::new("d", create_store("[]")).mode(Mode::Shadow),
        Binding::read_only("e", create_store(&document(9))),
    ];
    let sync = start_sync(bindings, None).await.unwrap();
    sync.change(&Change::Add(create_flow_rule("new", 1.0))).await.unwrap();
    sync.change(&Change::Remove(create_flow_rule("下单", 1.0))).await.unwrap();
    let rule_counts: Vec<_> = sync.status().bindings.iter().map(|binding| binding.rules).collect();
    assert_eq!(rule_counts, [0, 1, 1, 0, 1]);
    assert_eq!(sync.change(&Change::Remove(create_flow_rule("下单", 9.0))).await, Err(WriteError::ReadOnly.into()));
    // Another version of this rule is in force, so its absence is not the result of this removal.
    assert_eq!(sync.change(&Change::Remove(create_flow_rule("下单", 5.0))).await, Err(EditError::NotFound.into()));

    let flow_only_sync = start_sync(vec![flow_binding], None).await.unwrap();
    let system_addition = Change::Add(SystemRule::qps(1.0).into());
    assert_eq!(flow_only_sync.change(&system_addition).await, Err(ChangeError::NoBinding(RuleType::System)));
}

#[tokio::test(start_paused = true)]
async fn failed_edit_changes_neither_the_rules_nor_the_store() {
    let store = create_store(&document(1));
    let probe = SyncProbe::start(Binding::new("a", store.clone())).await;
    assert_matches!(
        probe.sync.change(&Change::Add(create_flow_rule("a", -1.0))).await,
        Err(ChangeError::Edit(EditError::InvalidRule(_)))
    );
    store.set_error(Some(create_outage_error()));
    assert_matches!(probe.sync.change(&Change::Add(create_flow_rule("a", 1.0))).await, Err(ChangeError::Write(_)));
    assert_eq!(probe.rules().len(), 1);
    assert_eq!(store.get().unwrap(), document(1));
}

#[tokio::test(start_paused = true)]
async fn edit_of_a_deleted_or_emptied_document_preserves_the_active_rules() {
    for stored_body in [None, Some(" ")] {
        let store = create_store(&document(1));
        let probe = SyncProbe::start(Binding::new("a", store.clone())).await;
        match stored_body {
            Some(body) => store.set(body),
            None => store.delete(),
        }
        probe.sync.change(&Change::Add(create_flow_rule("new", 1.0))).await.unwrap();
        assert_eq!(Decoder::new().decode(&store.get().unwrap()).unwrap().rules.len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn write_with_a_lost_response_is_read_back_and_not_repeated() {
    let source = FaultInjectingSource::new("[]", |state| state.drops_write_responses = true);
    let probe = SyncProbe::start(Binding::new("a", source)).await;
    probe.sync.change(&Change::Add(create_flow_rule("a", 1.0))).await.unwrap();
    assert_eq!(probe.rules().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn stale_read_neither_reverts_a_recent_write_nor_serves_as_the_base_of_an_edit() {
    let source = FaultInjectingSource::new(&document(1), |state| state.read_lag = Duration::from_secs(2));
    let probe = SyncProbe::start(Binding::new("a", source.clone())).await;
    let change_count = async |old_count: f64, new_count: f64| {
        let old = create_flow_rule("下单", old_count);
        let new = create_flow_rule("下单", new_count);
        probe.sync.change(&Change::Replace { old, new }).await.unwrap();
    };
    let stale_read = Fetched::Document(document(1).into(), Revision::new(1));
    source.state.lock().stale_read = Some(stale_read.clone());
    change_count(1.0, 2.0).await;
    let end_lag = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        source.state.lock().stale_read = None;
    };
    tokio::join!(change_count(2.0, 3.0), end_lag);

    source.state.lock().stale_read = Some(stale_read);
    tokio::time::sleep(Duration::from_millis(1400)).await;
    assert!(probe.rules().contains(&create_flow_rule("下单", 3.0)));
    // If reads still return the old revision after the read lag, another writer has restored it.
    probe.wait_for_rules(State::Applied, 1).await;
}

#[tokio::test(start_paused = true)]
async fn edit_that_is_sent_twice_succeeds_twice_and_is_written_once() {
    let store = create_store(&document(1));
    let create_bindings = || vec![Binding::new("a", store.clone()), Binding::new("b", create_store("[]"))];
    let syncs =
        [start_sync(create_bindings(), None).await.unwrap(), start_sync(create_bindings(), None).await.unwrap()];
    let new = create_flow_rule("下单", 2.0);
    for change in [Change::Replace { old: create_flow_rule("下单", 1.0), new: new.clone() }, Change::Remove(new)] {
        let (first_result, second_result) = tokio::join!(syncs[0].change(&change), syncs[1].change(&change));
        assert!(first_result.is_ok() && second_result.is_ok(), "{first_result:?}, {second_result:?}");
        let stored = store.read(None).await;
        syncs[0].change(&change).await.unwrap();
        assert_eq!(store.read(None).await, stored);
    }
    assert_eq!(store.get().unwrap().trim_ascii(), b"[]");
}

#[tokio::test(start_paused = true)]
async fn edit_of_a_deleted_document_preserves_the_valid_rules_of_an_invalid_one() {
    let store = create_store(r#"[{"resource": "a", "count": 1}, {"resource": "b", "count": -1}]"#);
    let probe = SyncProbe::start(Binding::new("a", store.clone())).await;
    store.delete();
    probe.sync.change(&Change::Add(create_flow_rule("new", 1.0))).await.unwrap();
    assert_eq!(Decoder::new().decode(&store.get().unwrap()).unwrap().rules.len(), 2);
}
