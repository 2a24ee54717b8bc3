//! The sync loop: outages, lost watches, partial files, status and shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tidegate_datasource_core::suite::{SyncProbe, document};
use tidegate_datasource_core::{Binding, Revision, RuleSync, SourceError, State, SyncOptions};
use tokio::time::{Instant, sleep};

use crate::fixture::{FaultInjectingSource, WatchBehavior, create_flow_rule, create_outage_error, create_store};

#[tokio::test(start_paused = true)]
async fn denied_and_unreachable_keep_the_rules_and_recover() {
    let store = create_store(&document(1));
    let probe = SyncProbe::start(Binding::new("a", store.clone())).await;
    for (error, expected_state) in
        [(SourceError::Denied("no".to_owned()), State::Denied), (create_outage_error(), State::Unreachable)]
    {
        store.set_error(Some(error));
        probe.wait_for_rules(expected_state, 1).await;
    }
    store.set(document(2));
    store.set_error(None);
    probe.wait_for_rules(State::Applied, 2).await;
    assert_eq!(probe.sync.status().bindings[0].error, None);
}

#[tokio::test(start_paused = true)]
async fn status_reports_the_active_and_the_rejected_revision() {
    let store = create_store(&document(1));
    let probe = SyncProbe::start(Binding::new("a", store.clone())).await;
    store.set("[\n{\"resource\": \"a\", \"count\": -1}]");
    probe.wait_for_rules(State::Invalid, 1).await;

    let status = probe.sync.status().bindings.remove(0);
    let rejected = status.rejected.unwrap();
    assert_eq!(status.revision.unwrap().as_str(), "1");
    assert_eq!(rejected.revision.as_str(), "2");
    assert_eq!(status.reloads, 1);
    assert_eq!(status.rejections, 1);
    assert_eq!(rejected.error.errors()[0].position.unwrap().line, 2);
    assert!(status.error.unwrap().contains("`count` must be at least 0"));
    assert!(status.last_success.is_some());
}

#[tokio::test(start_paused = true)]
async fn polling_detects_a_change_without_notification_and_a_hung_read_times_out() {
    let source = FaultInjectingSource::new(&document(1), |state| state.watch_behavior = WatchBehavior::NeverNotifies);
    let probe = SyncProbe::start(Binding::new("a", source.clone())).await;
    let start_time = Instant::now();
    source.store.set(document(2));
    probe.wait_for_rules(State::Applied, 2).await;
    assert!(start_time.elapsed() <= Duration::from_secs(5));

    source.state.lock().hangs_on_read = true;
    probe.wait_for_rules(State::Unreachable, 2).await;
    source.state.lock().hangs_on_read = false;
    probe.wait_for_rules(State::Applied, 2).await;
}

#[tokio::test(start_paused = true)]
async fn no_watch_makes_the_loop_spin_or_stop() {
    for (watch_behavior, max_read_count) in [
        (WatchBehavior::EndsImmediately, 80),
        (WatchBehavior::EndsWithNotification, 80),
        (WatchBehavior::EndsSoonAfterNotification, 160),
        (WatchBehavior::NotifiesContinuously, 640),
        (WatchBehavior::PanicsAtStart, 80),
        (WatchBehavior::PanicsWhenPolled, 80),
    ] {
        let source = FaultInjectingSource::new(&document(1), |state| state.watch_behavior = watch_behavior);
        let probe = SyncProbe::start(Binding::new("a", source.clone())).await;
        sleep(Duration::from_secs(60)).await;
        let read_count = source.state.lock().read_count;
        assert!((20..max_read_count).contains(&read_count), "{watch_behavior:?}: {read_count} reads");
        source.store.set(document(2));
        probe.wait_for_rules(State::Applied, 2).await;
    }
}

#[tokio::test(start_paused = true)]
async fn status_shows_the_latest_cause_of_an_outage_and_the_loop_survives_a_panic() {
    let source = FaultInjectingSource::new(&document(1), |_| {});
    let probe = SyncProbe::start(Binding::new("a", source.clone())).await;
    let wait_for_error = async |text: &str| {
        probe.wait_for_status(text, |status| status.error.as_ref().is_some_and(|error| error.contains(text))).await;
    };
    source.store.set_error(Some(create_outage_error()));
    wait_for_error("down").await;
    source.state.lock().panics_on_read = true;
    wait_for_error("a panic occurred: injected panic").await;
    source.state.lock().panics_on_read = false;
    source.store.set_error(None);
    source.store.set(document(2));
    probe.wait_for_rules(State::Applied, 2).await;
}

#[tokio::test(start_paused = true)]
async fn document_is_applied_again_after_its_swap_panics() {
    let store = create_store(&document(1));
    let swap_count = Arc::new(AtomicUsize::new(0));
    let sink_count = Arc::clone(&swap_count);
    let sink = move |_, _| assert_ne!(sink_count.fetch_add(1, SeqCst), 1, "injected panic");
    let sync = RuleSync::start(vec![Binding::new("a", store.clone())], SyncOptions::default(), sink).await.unwrap();
    store.set(document(2));
    sync.subscribe().wait_for(|status| status.bindings[0].revision == Some(Revision::new(2))).await.unwrap();
    assert_eq!(swap_count.load(SeqCst), 3);
}

#[tokio::test(start_paused = true)]
async fn equal_content_is_not_reapplied_and_unchanged_reads_wake_no_subscriber() {
    let store = create_store(&document(1));
    let probe = SyncProbe::start(Binding::new("a", store.clone())).await;
    store.set(document(1));
    probe.wait_for_status("the new revision", |status| status.revision == Some(Revision::new(2))).await;
    let receiver = probe.sync.subscribe();
    sleep(Duration::from_secs(60)).await;
    assert_eq!(receiver.borrow().bindings[0].reloads, 1);
    assert!(!receiver.has_changed().unwrap());
}

#[tokio::test(start_paused = true)]
async fn partially_written_yaml_file_is_never_applied() {
    let initial_body = "- {resource: a, count: 1}\n- {resource: b, count: 1}\n";
    let source = FaultInjectingSource::new(initial_body, |state| state.is_local = true);
    let probe = SyncProbe::start(Binding::new("a", source.clone())).await;
    for prefix in ["", "- {resource: a, count: 2}\n", "- {resource: a, count: 2}\n- {resource: b, count: 2}\n"] {
        source.store.set(prefix);
        sleep(Duration::from_millis(90)).await;
    }
    probe.wait_for_status("the complete file", |_| probe.rules().contains(&create_flow_rule("b", 2.0))).await;
    let status = probe.sync.status().bindings.remove(0);
    assert_eq!(status.reloads, 2);
    assert_eq!(status.rejections, 0);
}

#[tokio::test(start_paused = true)]
async fn shutdown_stops_all_reads_and_tasks() {
    let source = FaultInjectingSource::new(&document(1), |_| {});
    let probe = SyncProbe::start(Binding::new("a", source.clone())).await;
    probe.sync.shutdown().await;
    let read_count_at_shutdown = source.state.lock().read_count;
    source.store.set(document(2));
    sleep(Duration::from_secs(60)).await;
    assert_eq!(source.state.lock().read_count, read_count_at_shutdown);
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}
