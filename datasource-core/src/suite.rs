//! The behaviour suite that every data source must pass. Call [`run`] from the tests of a data source.
#![allow(clippy::unwrap_used, reason = "a failed expectation is a failed test")]

use std::assert_matches;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tidegate_rules::{Change, FlowRule, RuleSet};

use crate::error::WriteError;
use crate::source::traits::{CompareAndSwap, Fetched};
use crate::sync::binding::Binding;
use crate::sync::rule_sync::{RuleSync, SyncOptions};
use crate::sync::status::{BindingStatus, State};
use crate::sync::write_back::ChangeError;

/// The maximum time for the latest document to reach an instance.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A store under test. Each `key` is a short string of ASCII letters.
#[async_trait]
pub trait Fixture: Sync {
    /// Returns a binding to the document `key`, which need not exist.
    fn binding(&self, key: &str) -> Binding;

    /// Stores `body` as the document `key` through the store's own API, not through the data source under test.
    async fn put(&self, key: &str, body: &str);

    /// Deletes the document `key` through the store's own API.
    async fn delete(&self, key: &str);
}

/// Runs the whole suite. The write tests are skipped for a read-only data source.
///
/// # Panics
///
/// Panics at the first failed assertion.
pub async fn run(fixture: &impl Fixture) {
    tokio::join!(
        read_returns_the_stored_document(fixture),
        watch_sends_a_notification_for_each_change(fixture),
        sync_detects_creation_deletion_and_recreation(fixture),
        only_a_valid_document_changes_the_rules(fixture),
    );
    last_document_of_a_burst_is_applied(fixture).await;
    if let Some(guarantee) = fixture.binding("any").compare_and_swap() {
        write_requires_the_expected_revision(fixture).await;
        edit_propagates_to_the_store_and_other_instances(fixture).await;
        edit_is_stored_again_after_another_writer_reverts_it(fixture).await;
        if guarantee != CompareAndSwap::BestEffort {
            concurrent_edits_are_all_stored(fixture).await;
        }
    }
}

/// Returns a document with one flow rule whose limit is `count`.
pub fn document(count: u32) -> String {
    format!(r#"[{{"resource": "下单", "count": {count}}}]"#)
}

/// The sync loop of one binding, as one instance of a service runs it, with a record of the rules that it applied.
#[derive(Debug)]
pub struct SyncProbe {
    /// The running sync loop.
    pub sync: RuleSync,
    /// The rule sets that have been active, oldest first.
    history: Arc<Mutex<Vec<RuleSet>>>,
}

impl SyncProbe {
    /// Starts a sync loop for `binding`. The binding is not required, so this succeeds in every state of the store.
    pub async fn start(binding: Binding) -> Self {
        let history = Arc::<Mutex<Vec<RuleSet>>>::default();
        let sink_history = Arc::clone(&history);
        let record_rules = move |_, rules| sink_history.lock().push(rules);
        let sync = RuleSync::start(vec![binding.required(false)], SyncOptions::default(), record_rules).await.unwrap();
        Self { sync, history }
    }

    /// Returns the active rules.
    pub fn rules(&self) -> RuleSet {
        self.history.lock().last().cloned().unwrap_or_default()
    }

    /// Waits until the binding's status satisfies `condition`.
    ///
    /// # Panics
    ///
    /// Panics after 10 seconds, with `description` in the message.
    pub async fn wait_for_status(&self, description: &str, condition: impl Fn(&BindingStatus) -> bool) {
        let mut receiver = self.sync.subscribe();
        let is_satisfied =
            tokio::time::timeout(TIMEOUT, receiver.wait_for(|status| condition(&status.bindings[0]))).await.is_ok();
        assert!(is_satisfied, "waited {TIMEOUT:?} for {description}: {:#?}", self.sync.status().bindings[0]);
    }

    /// Waits until the binding has `state` and the rules of [`document`]`(count)` are active.
    ///
    /// # Panics
    ///
    /// Panics after 10 seconds, or if an empty rule set has been active since the previous call.
    pub async fn wait_for_rules(&self, state: State, count: u32) {
        let expected_rules = RuleSet::new([FlowRule::qps("下单", count.into())]).unwrap();
        self.wait_for_status(&format!("{state} with the count {count}"), |status| {
            status.state == state && self.rules() == expected_rules
        })
        .await;
        let mut history = self.history.lock();
        assert!(history.iter().all(|rules| !rules.is_empty()), "an empty rule set was active before the state {state}");
        let latest_index = history.len() - 1;
        history.drain(..latest_index);
    }
}

async fn read_returns_the_stored_document(fixture: &impl Fixture) {
    let binding = fixture.binding("reads");
    assert_eq!(binding.read_document(None).await, Ok(Fetched::Missing));

    let large_document = format!("{}\r\n// {}", document(1), "x".repeat(200_000));
    fixture.put("reads", &large_document).await;
    let (body, revision) = binding.fetch().await.unwrap().unwrap();
    assert!(body == large_document, "a read must return exactly the stored bytes");

    match binding.read_document(Some(&revision)).await.unwrap() {
        Fetched::Unchanged => {}
        // In a store whose documents share a revision, a write to another document may have changed it.
        Fetched::Document(reread_body, _) => assert!(reread_body == body, "a second read must return the same bytes"),
        Fetched::Missing => panic!("a second read must find the document"),
    }

    fixture.put("reads", &document(2)).await;
    assert_matches!(
        binding.read_document(Some(&revision)).await,
        Ok(Fetched::Document(new_body, new_revision)) if new_body == document(2) && new_revision != revision
    );
}

async fn watch_sends_a_notification_for_each_change(fixture: &impl Fixture) {
    fixture.put("notify", &document(0)).await;
    let probe = SyncProbe::start(fixture.binding("notify").poll_interval(Duration::from_secs(3600))).await;
    for count in 1..4 {
        fixture.put("notify", &document(count)).await;
        probe.wait_for_rules(State::Applied, count).await;
    }
}

async fn sync_detects_creation_deletion_and_recreation(fixture: &impl Fixture) {
    let probe = SyncProbe::start(fixture.binding("lifecycle")).await;
    assert_eq!(probe.sync.status().bindings[0].state, State::Missing);
    fixture.put("lifecycle", &document(1)).await;
    probe.wait_for_rules(State::Applied, 1).await;
    fixture.delete("lifecycle").await;
    probe.wait_for_rules(State::Missing, 1).await;
    fixture.put("lifecycle", &document(2)).await;
    probe.wait_for_rules(State::Applied, 2).await;
}

async fn only_a_valid_document_changes_the_rules(fixture: &impl Fixture) {
    fixture.put("valid", &document(1)).await;
    let probe = SyncProbe::start(fixture.binding("valid")).await;
    for (body, expected_state) in
        [(r#"[{"resource": "a", "cuont": 2}]"#, State::Invalid), ("// nothing", State::Empty), ("[{", State::Invalid)]
    {
        fixture.put("valid", body).await;
        probe.wait_for_rules(expected_state, 1).await;
    }
    fixture.put("valid", "[]").await;
    probe.wait_for_status("no rules", |status| status.state == State::Applied && probe.rules().is_empty()).await;
}

async fn last_document_of_a_burst_is_applied(fixture: &impl Fixture) {
    fixture.put("burst", &document(0)).await;
    let probe = SyncProbe::start(fixture.binding("burst")).await;
    for count in 1..=200 {
        fixture.put("burst", &document(count)).await;
    }
    probe.wait_for_rules(State::Applied, 200).await;
}

async fn write_requires_the_expected_revision(fixture: &impl Fixture) {
    let binding = fixture.binding("swap");
    let write_document = async |count, expected| binding.store(document(count).into(), expected).await;
    let conflict = Err(WriteError::Conflict);

    let first_revision = write_document(1, None).await.unwrap();
    assert_eq!(write_document(2, None).await, conflict, "a creation must not overwrite a document");
    let second_revision = write_document(3, Some(&first_revision)).await.unwrap();
    assert_eq!(write_document(4, Some(&first_revision)).await, conflict, "a stale write must not overwrite a document");
    assert_eq!(binding.fetch().await, Ok(Some((document(3).into(), second_revision.clone()))));

    fixture.delete("swap").await;
    assert_eq!(write_document(5, Some(&second_revision)).await, conflict, "a stale write must not recreate a document");
    let recreated_revision = write_document(6, None).await.unwrap();
    assert_eq!(write_document(7, Some(&first_revision)).await, conflict, "a deletion must not reset the revisions");
    let rewritten_revision =
        write_document(6, Some(&recreated_revision)).await.expect("a write of the same bytes must succeed");
    write_document(8, Some(&rewritten_revision)).await.unwrap();
}

async fn edit_propagates_to_the_store_and_other_instances(fixture: &impl Fixture) {
    fixture.put("edit", &format!("// keep\n{}", document(1))).await;
    let (editor, reader) =
        tokio::join!(SyncProbe::start(fixture.binding("edit")), SyncProbe::start(fixture.binding("edit")));
    let change = Change::Replace { old: FlowRule::qps("下单", 1.0).into(), new: FlowRule::qps("下单", 2.0).into() };
    editor.sync.change(&change).await.unwrap();
    assert!(editor.rules().contains(&FlowRule::qps("下单", 2.0).into()), "an acknowledged edit must be active");
    let (stored_body, _) = fixture.binding("edit").fetch().await.unwrap().unwrap();
    assert_eq!(stored_body, format!("// keep\n{}", document(2)));
    reader.wait_for_rules(State::Applied, 2).await;
}

/// If revisions are content hashes, a revert restores the revision that this instance has just replaced.
async fn edit_is_stored_again_after_another_writer_reverts_it(fixture: &impl Fixture) {
    fixture.put("revert", &document(1)).await;
    let editor = SyncProbe::start(fixture.binding("revert")).await;
    let addition = Change::Add(FlowRule::qps("added", 1.0).into());
    editor.sync.change(&addition).await.unwrap();
    fixture.put("revert", &document(1)).await;
    let observer = SyncProbe::start(fixture.binding("revert")).await;
    observer.wait_for_status("the reverted document", |status| status.rules == 1).await;

    editor.sync.change(&addition).await.unwrap();
    observer.wait_for_status("the repeated edit", |status| status.rules == 2).await;
}

async fn concurrent_edits_are_all_stored(fixture: &impl Fixture) {
    let editors = join_all((0..20).map(|_| SyncProbe::start(fixture.binding("race")))).await;
    let edits = editors.iter().enumerate().map(async |(editor_index, editor)| {
        for rule_index in 0..10 {
            let change = Change::Add(FlowRule::qps(format!("r{editor_index}-{rule_index}"), 1.0).into());
            // Every edit is repeated until it is acknowledged, so a missing rule is an acknowledged edit that was lost.
            let mut timeout_count = 0;
            while let Err(error) = editor.sync.change(&change).await {
                let is_timeout = matches!(&error, ChangeError::Write(error) if error.is_outage());
                timeout_count += u32::from(is_timeout);
                assert!(error == WriteError::Conflict.into() || (is_timeout && timeout_count <= 5), "{error}");
            }
        }
    });
    join_all(edits).await;
    for editor in &editors {
        editor.wait_for_status("all 200 rules", |status| status.rules == 200).await;
    }
}
