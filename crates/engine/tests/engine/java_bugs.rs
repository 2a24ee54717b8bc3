//! One test for each known bug of Java Sentinel 1.8.9, numbered as in `docs/java.md`.

use std::assert_matches;

use tidegate_engine::BlockKind::{Authority, Degrade, Flow, ParamFlow, System};
use tidegate_engine::{Arg, Engine, HostReading};

use crate::fixture::{EngineFixture, count_concurrent_passes, count_passes, count_reservations, reserve_call};

#[test]
fn bug_01_rules_run_in_document_order() {
    const FIRST_ARG_RULE: &str = "{resource: a, paramIdx: 0, count: 3}";
    const SECOND_ARG_RULE: &str = "{resource: a, paramIdx: 1, count: 1}";
    // The second call is blocked in both orders, but consumes a token of `FIRST_ARG_RULE` only if that rule runs first.
    for (rules, remaining_tokens) in [([FIRST_ARG_RULE, SECOND_ARG_RULE], 1), ([SECOND_ARG_RULE, FIRST_ARG_RULE], 2)] {
        let engine = EngineFixture::new(&format!("param-flow: [{}]", rules.join(", ")));
        assert_eq!(count_passes(engine.call("a").args(&["x".into(), "y".into()]), 2), 1);
        assert_eq!(count_passes(engine.call("a").args(&["x".into()]), 9), remaining_tokens);
    }
    for (first_regex, second_regex) in [("a.*", ".*b"), (".*b", "a.*")] {
        let engine = EngineFixture::new(&format!(
            "flow:
  - {{resource: '{first_regex}', regex: true, count: 0}}
  - {{resource: '{second_regex}', regex: true, count: 0}}"
        ));
        let blocked = engine.call("ab").try_enter().unwrap_err();
        assert_eq!(blocked.rule().unwrap().resource(), Some(first_regex));
    }
}

#[test]
fn bug_02_queue_wait_is_not_response_time_and_waiting_call_is_in_flight() {
    let engine = EngineFixture::new(
        "flow: [{resource: a, count: 10, controlBehavior: 2}, {resource: a, count: 1, grade: 0}]
degrade: [{resource: a, count: 50, timeWindow: 9, minRequestAmount: 1, slowRatioThreshold: 0}]",
    );
    assert_eq!(reserve_call(engine.call("a")), Ok(0));
    let reservation = engine.call("a").reserve().unwrap();
    assert_eq!(reserve_call(engine.call("a")), Err(Flow));
    engine.clock.advance(reservation.wait());
    reservation.start().succeed();
    assert_eq!(engine.resource("a").stats().total_time.as_millis(), 0);
    assert!(reserve_call(engine.call("a")).is_ok());
}

#[test]
fn bug_03_multi_permit_call_is_one_completion() {
    let engine = EngineFixture::new("system: [{avgRt: 50}]");
    let entry = engine.call("a").inbound().count(10).try_enter().unwrap();
    engine.advance_clock(100);
    drop(entry);
    assert_eq!(reserve_call(engine.call("a").inbound()), Err(System));
    let stats = engine.resource("a").stats();
    assert_eq!(stats.passed, 10);
    assert_eq!(stats.completed, 1);
}

#[test]
fn bug_04_other_origins_have_separate_queues_and_exclude_named_origins() {
    let engine = EngineFixture::new("flow: [{resource: a, limitApp: other, count: 10, controlBehavior: 2}]");
    assert_eq!(["x", "y", "x"].map(|origin| reserve_call(engine.call("a").origin(origin))), [Ok(0), Ok(0), Ok(100)]);

    let engine = EngineFixture::new(
        "flow: [{resource: 'a.*', regex: true, limitApp: other, count: 1}, {resource: ab, limitApp: vip, count: 5}]",
    );
    assert_eq!(["vip", "x"].map(|origin| count_passes(engine.call("ab").origin(origin), 9)), [5, 1]);
}

#[test]
fn bug_05_small_warm_up_rule_warms_up_and_every_rule_cools_down() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 2, controlBehavior: 1, warmUpPeriodSec: 5}]");
    let passes_per_second: Vec<_> = (0..12).map(|_| count_passes(engine.advance_clock(1000).call("a"), 5)).collect();
    assert_eq!(passes_per_second[0], 1);
    assert_eq!(passes_per_second[11], 2);
    assert_eq!(count_passes(engine.advance_clock(60_000).call("a"), 5), 1);

    for (limit, expected_count) in [(0, 0), (1, 1)] {
        let rules = format!("flow: [{{resource: a, count: {limit}, controlBehavior: 3, warmUpPeriodSec: 1}}]");
        assert_eq!(count_reservations(EngineFixture::new(&rules).call("a"), 9), expected_count);
    }

    // The rule starts with 30 stored tokens, and 15 passes leave exactly the warning level.
    let engine = EngineFixture::new("[]");
    assert_eq!(count_passes(engine.call("a"), 15), 15);
    engine.advance_clock(1000).swap_rules("flow: [{resource: a, count: 30, controlBehavior: 1, warmUpPeriodSec: 1}]");
    assert_eq!(count_passes(engine.call("a"), 99), 30, "the rule must be warm at the warning level");
    assert_eq!(count_passes(engine.advance_clock(60_000).call("a"), 99), 10);
}

#[test]
fn bug_06_queue_can_be_slower_than_one_call_in_two_seconds() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 0.25, controlBehavior: 2, maxQueueingTimeMs: 5000}]");
    assert_eq!([engine.call("a"); 3].map(reserve_call), [Ok(0), Ok(4000), Err(Flow)]);
}

#[test]
fn bug_07_queue_keeps_rate_above_one_call_per_millisecond() {
    let args = [1.into()];
    let engine = EngineFixture::new(
        "param-flow: [{resource: a, paramIdx: 0, count: 5000, controlBehavior: 2, maxQueueingTimeMs: 1000}]",
    );
    assert_eq!(count_reservations(engine.call("a").args(&args), 9000), 5000);

    // A cold warm-up rule admits a third of its count.
    let engine = EngineFixture::new("flow: [{resource: a, count: 4500, controlBehavior: 3, maxQueueingTimeMs: 1000}]");
    assert_matches!(count_reservations(engine.call("a").args(&args), 9000), 1500..=1501);
}

#[test]
fn bug_08_only_probe_ends_half_open_state_and_lost_probe_is_replaced() {
    let engine = EngineFixture::new("degrade: [{resource: a, grade: 2, count: 0, timeWindow: 1, minRequestAmount: 1}]");
    let entry_from_closed_state = engine.call("a").try_enter().unwrap();
    engine.fail_call("a");
    let _lost_probe = engine.advance_clock(1000).call("a").try_enter().unwrap();
    entry_from_closed_state.succeed();
    assert_eq!(reserve_call(engine.advance_clock(999).call("a")), Err(Degrade));
    assert_eq!(count_passes(engine.advance_clock(1).call("a"), 3), 3);
}

#[test]
fn bug_09_negative_index_is_resolved_for_each_call() {
    let engine = EngineFixture::new(
        "param-flow: [{resource: a, paramIdx: -2, count: 0, paramFlowItemList: [{object: listed, count: 9}]}]",
    );
    let listed = Arg::from("listed");
    let unlisted = Arg::from("unlisted");
    assert_eq!(count_passes(engine.call("a").args(&[unlisted]), 1), 1);
    assert_eq!(count_passes(engine.call("a").args(&[unlisted, listed]), 1), 0);
    assert_eq!(count_passes(engine.call("a").args(&[unlisted, listed, unlisted]), 1), 1);
    assert_eq!(count_passes(engine.call("a").args(&[listed, unlisted, listed]), 1), 0);
}

#[test]
fn bug_10_values_compare_by_text_and_null_element_is_skipped() {
    let engine = EngineFixture::new(
        "param-flow:
  - resource: a
    paramIdx: 0
    count: 0
    paramFlowItemList:
      - {object: 7, classType: int, count: 4}
      - {object: xy, classType: java.lang.Character, count: 1}
      - {object: 'TRUE', classType: boolean, count: 1}
      - {object: '0.10', classType: float, count: 1}
      - {object: 2, classType: double, count: 1}",
    );
    let listed_values: [Arg; 8] =
        [7_i64.into(), 7_u8.into(), 7_i128.into(), "7".into(), 'x'.into(), true.into(), 0.1_f32.into(), 2.0.into()];
    assert_eq!(listed_values.map(|value| count_passes(engine.call("a").args(&[value]), 1)), [1; 8]);
    assert_eq!(count_passes(engine.call("a").args(&[7.into()]), 1), 0, "all types of 7 must share one bucket");
    let list_with_null = [Arg::NULL, "unlisted".into()];
    assert_eq!(reserve_call(engine.call("a").args(&[list_with_null[..].into()])), Err(ParamFlow));
}

#[test]
fn bug_11_system_rule_without_threshold_disables_no_other_rule() {
    let engine = EngineFixture::new("system: [{qps: 9}, {qps: 2}, {highestCpuUsage: 0.5}, {qps: -1}]");
    assert_eq!(count_passes(engine.call("a").inbound(), 9), 2);
    engine.advance_clock(1000).set_host_reading(HostReading::new(Some(0.6), None));
    assert_eq!(reserve_call(engine.call("a").inbound()), Err(System));
}

#[test]
fn bug_12_spaces_around_origins_are_trimmed() {
    let engine = EngineFixture::new(
        "authority: [{resource: denylist, limitApp: 'a, b', strategy: 1}, {resource: allowlist, limitApp: 'a, b'}]",
    );
    assert_eq!(reserve_call(engine.call("denylist").origin("b")), Err(Authority));
    assert_eq!(reserve_call(engine.call("allowlist").origin("b")), Ok(0));
}

#[test]
fn bug_13_every_authority_rule_of_resource_applies() {
    let engine =
        EngineFixture::new("authority: [{resource: r, limitApp: 'a,b'}, {resource: r, limitApp: b, strategy: 1}]");
    assert_eq!(["a", "b", "c"].map(|origin| count_passes(engine.call("r").origin(origin), 1)), [1, 0, 0]);
}

#[test]
fn bug_14_editing_one_rule_preserves_state_of_other_rules() {
    let format_rules = |edited_count: u32| {
        format!(
            "flow:
  - {{resource: queue, count: 10, controlBehavior: 2}}
  - {{resource: warm-up, count: 30, controlBehavior: 1, warmUpPeriodSec: 1}}
  - {{resource: queue, count: {edited_count}}}
degrade:
  - {{resource: 'a.*', regex: true, grade: 2, count: 0, timeWindow: 99, minRequestAmount: 1}}
  - {{resource: ab, count: {edited_count}, timeWindow: 1}}
param-flow:
  - {{resource: value-rate, paramIdx: -1, count: 1}}
  - {{resource: value-concurrency, paramIdx: 0, grade: 0, count: 1}}
  - {{resource: value-concurrency, paramIdx: 0, count: {edited_count}}}"
        )
    };
    let engine = EngineFixture::new(&format_rules(100));
    let args = [Arg::from(1)];
    for _ in 0..5 {
        count_passes(engine.advance_clock(1000).call("warm-up"), 99);
    }
    engine.advance_clock(1000).fail_call("ab");
    assert_eq!(reserve_call(engine.call("queue")), Ok(0));
    assert_eq!(count_passes(engine.call("value-rate").args(&args), 1), 1);
    let _in_flight = engine.call("value-concurrency").args(&args).try_enter().unwrap();

    engine.swap_rules(&format_rules(200));
    assert_eq!(reserve_call(engine.call("queue").args(&args)), Ok(100));
    assert_eq!(reserve_call(engine.call("ab").args(&args)), Err(Degrade));
    assert_eq!(reserve_call(engine.call("value-rate").args(&args)), Err(ParamFlow));
    assert_eq!(reserve_call(engine.call("value-concurrency").args(&args)), Err(ParamFlow));
    assert_eq!(count_passes(engine.call("warm-up"), 99), 30);
}

#[test]
fn bug_15_identical_breakers_keep_separate_state_and_close_again() {
    const RULES: &str = "degrade:
  - {resource: a, grade: 2, count: 1, timeWindow: 1, minRequestAmount: 1}
  - {resource: a, grade: 2, count: 1, timeWindow: 1, minRequestAmount: 1}";
    let engine = EngineFixture::new(RULES);
    engine.fail_call("a");
    engine.swap_rules(RULES);
    engine.swap_rules(RULES);
    engine.fail_call("a");
    assert_eq!(reserve_call(engine.call("a")), Err(Degrade));
    assert_eq!(count_passes(engine.advance_clock(1000).call("a"), 3), 3);
}

#[test]
fn bug_16_rules_are_enforced_with_any_number_of_resources_and_entrances() {
    let engine = EngineFixture::from_builder(
        Engine::builder().max_resources(100),
        "flow: [{resource: a, count: 1}, {resource: b, count: 1, strategy: 2, refResource: web}]",
    );
    for index in 0..7000 {
        let name = index.to_string();
        let _entries = [&*name, "b"].map(|resource| engine.call(resource).entrance(&name).try_enter().unwrap());
    }
    assert_eq!(count_passes(engine.call("a"), 9), 1);
    assert_eq!(count_passes(engine.call("b").entrance("web"), 9), 1);
}

#[test]
fn bug_17_concurrent_calls_do_not_exceed_limit() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 5000}]");
    assert_eq!(count_concurrent_passes(engine.call("a")), 5000);
}

#[test]
fn bug_18_error_ratio_of_one_opens_breaker_when_all_calls_fail() {
    let engine = EngineFixture::new("degrade: [{resource: a, grade: 1, count: 1, timeWindow: 1}]");
    for _ in 0..5 {
        engine.fail_call("a");
    }
    assert_eq!(reserve_call(engine.call("a")), Err(Degrade));
}
