//! Rules are enforced when the resource table and the value cache are full. `tests/memory.rs` tests the memory bound.

use std::ops::Range;

use tidegate_engine::Engine;

use crate::fixture::{EngineFixture, count_passes};

const MAX_RESOURCES: usize = 10;
const PER_VALUE_RULE: &str = "param-flow: [{resource: a, paramIdx: 0, count: 5}]";

fn create_small_engine(rules: &str) -> EngineFixture {
    EngineFixture::from_builder(Engine::builder().max_resources(MAX_RESOURCES).max_values(400), rules)
}

fn fill_resource_table(engine: &Engine) {
    for index in 0..MAX_RESOURCES {
        drop(engine.resource(&index.to_string()));
    }
}

/// Calls `a` `call_count` times with the argument `value`, and returns the number of admitted calls.
fn count_value_passes(engine: &Engine, value: u64, call_count: usize) -> usize {
    count_passes(engine.call("a").args(&[value.into()]), call_count)
}

/// Calls `a` `calls_per_value` times with each of `values`, and returns the total number of admitted calls.
fn call_each_value(engine: &Engine, values: Range<u64>, calls_per_value: usize) -> usize {
    values.map(|value| count_value_passes(engine, value, calls_per_value)).sum()
}

#[test]
fn distinct_values_do_not_reset_limit_of_hot_value() {
    for calls_per_value in [1, 3] {
        let engine = create_small_engine(PER_VALUE_RULE);
        for hot_value in 0..100 {
            assert_eq!(count_value_passes(&engine, hot_value, 20), 5);
        }
        for cold_value in 100..50_000 {
            assert_eq!(count_value_passes(&engine, cold_value, calls_per_value), calls_per_value);
        }
        assert_eq!(call_each_value(&engine, 0..100, 1), 0);
    }
}

#[test]
fn value_that_becomes_hot_among_distinct_values_is_limited() {
    let engine = create_small_engine(PER_VALUE_RULE);
    call_each_value(&engine, 1..5000, 3);
    let mut hot_pass_count = 0;
    for cold_value in 5000..20_000 {
        count_value_passes(&engine, cold_value, 3);
        if cold_value % 5 == 0 {
            hot_pass_count += count_value_passes(&engine, 0, 1);
        }
    }
    assert_eq!(hot_pass_count, 5);
}

#[test]
fn listed_values_and_values_in_flight_are_never_evicted() {
    let engine = create_small_engine(
        "param-flow:
  - {resource: a, paramIdx: 0, count: 9, paramFlowItemList: [{object: 0, count: 1}]}
  - {resource: a, paramIdx: 0, count: 1, grade: 0}",
    );
    assert_eq!(count_value_passes(&engine, 0, 1), 1);
    let entries: Vec<_> =
        (1..1000_u64).map(|value| engine.call("a").args(&[value.into()]).try_enter().unwrap()).collect();
    call_each_value(&engine, 1000..20_000, 4);
    assert_eq!(call_each_value(&engine, 0..1000, 1), 0);
    drop(entries);
    assert_eq!(count_value_passes(&engine, 1, 1), 1);
}

#[test]
fn distinct_origins_do_not_reset_limit_of_named_or_hot_origin() {
    let engine = create_small_engine(
        "flow: [{resource: a, limitApp: other, count: 2}, {resource: a, limitApp: named, count: 1}]",
    );
    assert_eq!(count_passes(engine.call("a").origin("named"), 1), 1);
    assert_eq!(count_passes(engine.call("a").origin("hot"), 50), 2);
    for index in 0..20_000 {
        assert_eq!(count_passes(engine.call("a").origin(&index.to_string()), 3), 2);
    }
    assert_eq!(count_passes(engine.call("a").origin("named"), 1), 0);
    assert_eq!(count_passes(engine.call("a").origin("hot"), 1), 0);
}

#[test]
fn overflow_resources_share_state_of_their_regex_rules() {
    let engine = create_small_engine("flow: [{resource: 'x.*', regex: true, count: 2}]");
    for index in 0..MAX_RESOURCES {
        assert_eq!(count_passes(engine.call(&format!("x{index}")), 9), 2);
    }
    let overflow_resources = ["y", "x-overflow-1", "x-overflow-2", "z"];
    assert_eq!(overflow_resources.map(|resource| count_passes(engine.call(resource), 9)), [9, 2, 0, 9]);

    let reports = engine.reporter().resources();
    assert_eq!(reports.len(), 12);
    assert_eq!(&*reports[0].name, "(other)");
    assert_eq!(&*reports[1].name, "(other) x.*");
}

#[test]
fn overflow_handle_follows_rules_that_name_its_resource() {
    let engine = create_small_engine("[]");
    fill_resource_table(&engine);
    let handle = engine.resource("overflow");
    for _ in 0..2 {
        engine.swap_rules("flow: [{resource: overflow, count: 3}]");
        assert_eq!(count_passes(handle.call(), 2), 2);
        assert_eq!(count_passes(engine.call("overflow"), 9), 1);
        engine.swap_rules("[]");
        assert_eq!(count_passes(handle.call(), 9), 9);
        assert_eq!(engine.reporter().resources().len(), 11);
    }
}

#[test]
fn full_value_cache_enforces_limit_for_new_hot_value() {
    let engine = create_small_engine(PER_VALUE_RULE);
    let mut next_cold_value = 10_000;
    for second in 0..20 {
        // These values recur every second, and fill the cache before the hot value appears.
        call_each_value(&engine, 1..320, 1);
        if second >= 10 {
            let mut hot_pass_count = 0;
            for _ in 0..20 {
                call_each_value(&engine, next_cold_value..next_cold_value + 100, 1);
                next_cold_value += 100;
                hot_pass_count += count_value_passes(&engine, 0, 1);
            }
            assert!(hot_pass_count <= 5, "second {second}");
        }
        engine.advance_clock(1001);
    }
}

#[test]
fn regex_rule_keeps_one_overflow_state_regardless_of_other_rules() {
    const UNCHANGED_RULES: &str = "flow:
  - {resource: 'api.*', regex: true, count: 2}
  - {resource: '.*x', regex: true, count: 99}
  - {resource: admin, regex: true, count: 0}
degrade:
  - {resource: 'db.*', regex: true, grade: 2, count: 0, timeWindow: 60, minRequestAmount: 1}";
    let engine = create_small_engine(&format!("{UNCHANGED_RULES}\nauthority: [{{resource: db-named, limitApp: a}}]"));
    fill_resource_table(&engine);
    assert_eq!(["api1", "api-x", "api2"].map(|resource| count_passes(engine.call(resource), 1)), [1, 1, 0]);
    engine.fail_call("db1");
    engine.fail_call("db-named");

    let denylist_rule = "authority: [{resource: '.*', regex: true, limitApp: untrusted, strategy: 1}]";
    engine.swap_rules(&format!("{UNCHANGED_RULES}\n{denylist_rule}"));
    assert_eq!(["api1", "db2", "db-named", "x"].map(|resource| count_passes(engine.call(resource), 1)), [0, 0, 0, 1]);
    assert_eq!(count_passes(engine.call("x").origin("untrusted"), 1), 0);
}

#[test]
fn overflow_handle_is_reported_again_after_idle_minute() {
    let engine = EngineFixture::from_builder(Engine::builder().max_resources(0), "[]");
    let handle = engine.resource("overflow");
    let reporter = engine.reporter();
    engine.swap_rules("flow: [{resource: overflow, count: 3}]");
    for _ in 0..2 {
        count_passes(handle.call(), 1);
        engine.advance_clock(1000);
        assert_eq!(reporter.resources().pop().unwrap().seconds.len(), 1);
        engine.advance_clock(62_000);
        reporter.resources();
    }
}
