//! The circuit breakers of degrade rules, and their probes.

use tidegate_engine::BlockKind::{Degrade, Flow};
use tidegate_engine::BreakerState::{Closed, HalfOpen, Open};

use crate::fixture::{EngineFixture, count_passes, reserve_call};

const ERROR_COUNT_RULE: &str = "degrade: [{resource: a, grade: 2, count: 0, timeWindow: 1, minRequestAmount: 1}]";
const SLOW_CALL_RULE: &str = "degrade: [{resource: a, count: 100, timeWindow: 1, minRequestAmount: 1}]";

/// Returns an engine whose circuit breaker has opened, and will admit the next call as a probe.
fn create_engine_awaiting_probe(additional_rules: &str) -> EngineFixture {
    let engine = EngineFixture::new(&format!("{ERROR_COUNT_RULE}\n{additional_rules}"));
    engine.fail_call("a");
    engine.advance_clock(1000);
    engine
}

#[test]
fn subscribers_receive_each_state_change_in_order() {
    let engine = EngineFixture::new(ERROR_COUNT_RULE);
    let mut receiver = engine.breaker_changes();
    engine.fail_call("a");
    engine.advance_clock(1000).fail_call("a");
    count_passes(engine.advance_clock(1000).call("a"), 2);

    let changes: Vec<_> = std::iter::from_fn(|| receiver.try_recv().ok()).collect();
    let transitions: Vec<_> = changes.iter().map(|change| (change.from, change.to)).collect();
    assert_eq!(transitions, [(Closed, Open), (Open, HalfOpen), (HalfOpen, Open), (Open, HalfOpen), (HalfOpen, Closed)]);
    assert_eq!(&*changes[0].resource, "a");
    assert_eq!(changes[0].rule.resource(), Some("a"));
}

#[test]
fn probe_without_outcome_is_released_immediately() {
    let probe_actions: [fn(&EngineFixture); 3] = [
        |engine| engine.call("a").try_enter().unwrap().ignore(),
        |engine| drop(engine.call("a").try_enter().unwrap().cancel_on_drop()),
        |engine| drop(engine.call("a").reserve().unwrap()),
    ];
    for run_probe in probe_actions {
        let engine = create_engine_awaiting_probe("");
        run_probe(&engine);
        let _next_probe = engine.call("a").try_enter().unwrap();
        assert_eq!(reserve_call(engine.call("a")), Err(Degrade), "the circuit breaker must not have closed");
    }
}

#[test]
fn call_blocked_by_another_rule_is_not_a_probe() {
    let engine = create_engine_awaiting_probe("flow: [{resource: a, count: 1}]");
    assert_eq!(reserve_call(engine.call("a").count(2)), Err(Flow));
    assert_eq!(count_passes(engine.call("a"), 1), 1);
}

#[test]
fn call_blocked_by_breaker_consumes_no_flow_permit() {
    let engine = create_engine_awaiting_probe("flow: [{resource: a, count: 3}]");
    let probe = engine.call("a").try_enter().unwrap();
    assert_eq!(count_passes(engine.call("a"), 9), 0);
    probe.succeed();
    assert_eq!(count_passes(engine.call("a"), 9), 2);
}

#[test]
fn probe_slower_than_open_duration_still_closes_breaker() {
    let engine = create_engine_awaiting_probe("");
    let slow_probe = engine.call("a").try_enter().unwrap();
    let replacement_probe = engine.advance_clock(1000).call("a").try_enter().unwrap();
    slow_probe.succeed();
    replacement_probe.ignore();
    assert_eq!(count_passes(engine.call("a"), 3), 3);
}

#[test]
fn cancelled_call_counts_only_if_it_exceeds_slow_threshold() {
    for (elapsed_millis, expected_decision) in [(100, Ok(0)), (101, Err(Degrade))] {
        let engine = EngineFixture::new(SLOW_CALL_RULE);
        let entry = engine.call("a").try_enter().unwrap().cancel_on_drop();
        engine.advance_clock(elapsed_millis);
        drop(entry);
        assert_eq!(reserve_call(engine.call("a")), expected_decision);
    }
}
