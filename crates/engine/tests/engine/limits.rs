//! Behaviour of limits that the recordings from Java Sentinel do not cover.

use std::time::Duration;

use tidegate_engine::BlockKind::{Authority, Custom, Flow};
use tidegate_engine::{BuildError, Engine, Scope};

use crate::fixture::{EngineFixture, count_passes, count_reservations, reserve_call};

#[test]
fn blocked_error_has_rule_and_retry_delay() {
    let engine = EngineFixture::new(
        "flow:
  - {resource: rate, count: 2}
  - {resource: rate, count: 9}
  - {resource: zero, count: 0}
  - {resource: queue, count: 4, controlBehavior: 2}
param-flow:
  - {resource: hot, paramIdx: 0, count: 1, durationInSec: 2}
degrade:
  - {resource: failing, grade: 2, count: 0, timeWindow: 5, minRequestAmount: 1}",
    );
    let args = [1.into()];
    let resources = ["rate", "zero", "queue", "hot", "failing"];
    engine.advance_clock(130).fail_call("failing");
    for resource in resources {
        count_passes(engine.call(resource).args(&args), 2);
    }
    let get_retry_millis = |resource| {
        let blocked = engine.call(resource).args(&args).try_enter().unwrap_err();
        blocked.retry_after().map(|delay| delay.as_millis())
    };
    engine.advance_clock(200);
    assert_eq!(resources.map(get_retry_millis), [Some(770), None, Some(50), Some(1801), Some(4800)]);
    assert_eq!(engine.call("rate").try_enter().unwrap_err().rule().unwrap().to_string(), r#"flow "rate": count 2"#);
    assert_eq!(count_passes(engine.advance_clock(769).call("rate"), 1), 0);
    assert_eq!(count_passes(engine.advance_clock(1).call("rate"), 1), 1);
}

#[test]
fn try_enter_is_blocked_instead_of_queued_and_reserves_no_queue_slot() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 10, controlBehavior: 2}]");
    assert_eq!(count_passes(engine.call("a"), 9), 1);
    assert_eq!(reserve_call(engine.call("a")), Ok(100));
}

#[test]
fn waits_in_two_queues_are_sequential() {
    let engine = EngineFixture::new(
        "param-flow: [{resource: a, paramIdx: 0, count: 10, controlBehavior: 2, maxQueueingTimeMs: 999}]
flow: [{resource: a, count: 4, controlBehavior: 2, maxQueueingTimeMs: 200}]",
    );
    assert_eq!([engine.call("a").args(&[1.into()]); 3].map(reserve_call), [Ok(0), Ok(250), Err(Flow)]);
}

#[test]
fn equal_rules_are_deduplicated() {
    let engine = EngineFixture::new("flow: [&q {resource: q, count: 10, controlBehavior: 2}, *q]");
    assert_eq!([engine.call("q"); 3].map(reserve_call), [Ok(0), Ok(100), Ok(200)]);
}

#[test]
fn cluster_rule_without_quota_provider_follows_its_fallback() {
    for (falls_back_to_local, expected_count) in [(true, 1), (false, 9)] {
        let config = format!("{{flowId: 1, fallbackToLocalWhenFail: {falls_back_to_local}}}");
        let cluster_fields = format!("count: 1, clusterMode: true, clusterConfig: {config}");
        let engine = EngineFixture::new(&format!(
            "flow: [{{resource: a, {cluster_fields}}}, {{resource: b, limitApp: x, {cluster_fields}}}]
param-flow: [{{resource: c, paramIdx: 0, {cluster_fields}}}]"
        ));
        let count_resource_passes = |resource| count_passes(engine.call(resource).origin("x").args(&[1.into()]), 9);
        assert_eq!(count_resource_passes("a"), expected_count);
        assert_eq!(count_resource_passes("b"), expected_count);
        // The cluster never counts a param-flow rule, so that rule is enforced locally regardless of the fallback.
        assert_eq!(count_resource_passes("c"), 1);
    }
}

#[test]
fn regex_rule_supports_lookaround_and_keeps_state_per_resource() {
    let engine = EngineFixture::new("flow: [{resource: '/(?!health).*', regex: true, count: 2}]");
    assert_eq!(["/a", "/b", "/health"].map(|resource| count_passes(engine.call(resource), 9)), [2, 2, 9]);
}

#[test]
fn zero_permit_call_is_in_flight_but_consumes_no_permit() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 1}, {resource: a, count: 1, grade: 0}]");
    let zero_permit_entry = engine.call("a").count(0).try_enter().unwrap();
    assert_eq!(engine.resource("a").stats().in_flight, 1);
    assert_eq!(count_passes(engine.call("a"), 1), 0);
    drop(zero_permit_entry);
    assert_eq!(count_passes(engine.call("a"), 9), 1);
}

#[test]
fn custom_check_runs_before_any_permit_is_consumed() {
    let builder = Engine::builder()
        .check("no guests", |call| call.args.get(1).and_then(|role| role.to_text()).as_deref() != Some("guest"));
    let engine = EngineFixture::from_builder(builder, "param-flow: [{resource: a, paramIdx: 0, count: 1}]");
    let blocked = engine.call("a").args(&[1.into(), "guest".into()]).try_enter().unwrap_err();
    assert_eq!(blocked.kind(), Custom);
    assert_eq!(blocked.check(), Some("no guests"));
    assert_eq!(blocked.rule(), None);
    assert_eq!(count_passes(engine.call("a").args(&[1.into()]), 9), 1);
    assert_eq!(engine.resource("a").stats().blocked_by(Custom), 1);
}

#[test]
fn remote_call_without_origin_is_anonymous_only_to_authority_rules() {
    let engine = EngineFixture::new(
        "authority: [{resource: private, limitApp: x}, {resource: public, limitApp: 'x,anonymous'}]
flow: [{resource: public, limitApp: anonymous, count: 0}, {resource: public, limitApp: other, count: 0}]",
    );
    assert_eq!(reserve_call(engine.call("private")), Ok(0));
    assert_eq!(reserve_call(engine.call("private").remote()), Err(Authority));
    assert_eq!(reserve_call(engine.call("public").remote()), Ok(0));
}

#[test]
fn scope_supplies_default_origin_and_entrance() {
    let engine = EngineFixture::new("flow: [{resource: a, limitApp: x, count: 0, strategy: 2, refResource: web}]");
    let scope = Scope { origin: Some("x".into()), entrance: Some("web".into()), remote: false };
    let scoped_decisions = scope.within(|| {
        [engine.call("a"), engine.call("a").origin("y"), engine.call("a").entrance("rpc")].map(reserve_call)
    });
    assert_eq!(scoped_decisions, [Err(Flow), Ok(0), Ok(0)]);
    assert_eq!(reserve_call(engine.call("a")), Ok(0));
}

#[test]
fn builder_settings_are_validated_and_applied() {
    for bucket_count in [0, 3, 125] {
        assert_eq!(Engine::builder().buckets(bucket_count).build().unwrap_err(), BuildError::Buckets(bucket_count));
    }
    assert_eq!(Engine::builder().cold_factor(1).build().unwrap_err(), BuildError::ColdFactor(1));
    let builder = Engine::builder().cold_factor(5);
    let engine = EngineFixture::from_builder(builder, "flow: [{resource: a, count: 100, controlBehavior: 1}]");
    assert_eq!(count_passes(engine.call("a"), 99), 20);
}

#[test]
fn extreme_numbers_neither_panic_nor_disable_limit() {
    let max = i32::MAX;
    for limit in ["1e-300", "0", "1e300"] {
        for behavior in 0..4 {
            let common_fields = format!("count: {limit}, controlBehavior: {behavior}, maxQueueingTimeMs: {max}");
            let engine = EngineFixture::new(&format!(
                "flow: [{{resource: a, {common_fields}, warmUpPeriodSec: {max}}}]
param-flow: [{{resource: b, paramIdx: 0, {common_fields}, durationInSec: {max}, burstCount: {max}}}]
degrade: [{{resource: a, count: {limit}, timeWindow: {max}, statIntervalMs: {max}}}]"
            ));
            let expected_range = if limit == "1e300" { 4..=4 } else { 0..=1 };
            for resource in ["a", "b"] {
                let admitted_count = count_reservations(engine.call(resource).count(u32::MAX).args(&[1.into()]), 4);
                assert!(
                    expected_range.contains(&admitted_count),
                    "resource {resource}, count {limit}, controlBehavior {behavior}: admitted {admitted_count}"
                );
                engine.clock.advance(Duration::from_secs(1 << 30));
            }
        }
    }
}

#[test]
fn long_wait_in_one_queue_does_not_delay_other_calls_in_next_queue() {
    let engine = EngineFixture::new(
        "flow:
  - {resource: a, count: 100, controlBehavior: 2}
  - {resource: a, limitApp: batch, count: 1, controlBehavior: 2, maxQueueingTimeMs: 5000}",
    );
    for expected_millis in [0, 980, 1960] {
        assert_eq!(reserve_call(engine.advance_clock(20).call("a").origin("batch")), Ok(expected_millis));
    }
    assert_eq!(reserve_call(engine.advance_clock(20).call("a").origin("web")), Ok(0));
}
