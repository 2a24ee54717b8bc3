//! Memory use and allocations. The allocator counts the whole process, so this is a separate binary with one test.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::alloc::System;
use std::ops::Range;
use std::time::Duration;

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tidegate_engine::{Engine, ManualClock};
use tidegate_rules::Decoder;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn measure_live_bytes() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

fn create_engine(rules: &str, clock: &ManualClock) -> Engine {
    let engine = Engine::builder().clock(clock).build().unwrap();
    engine.load(Decoder::new().decode(rules.as_bytes()).unwrap().rules);
    engine
}

#[test]
fn memory_use_is_bounded() {
    assert_idle_resource_is_small_even_after_reporting();
    assert_call_through_handle_does_not_allocate();
    assert_values_of_all_resources_share_one_budget();
    assert_bounded_for_distinct_keys(
        "flow: [{resource: limited, count: 1}, {resource: '.*0', regex: true, count: 1}]",
        |engine, resource| engine.call(resource).try_enter().is_ok(),
    );
    assert_bounded_for_distinct_keys("flow: [{resource: a, limitApp: other, count: 1}]", |engine, origin| {
        engine.call("a").origin(origin).try_enter().is_ok()
    });
    assert_bounded_for_distinct_keys("param-flow: [{resource: a, paramIdx: 0, count: 1}]", |engine, value| {
        engine.call("a").args(&[value.into()]).try_enter().is_ok()
    });
}

fn assert_idle_resource_is_small_even_after_reporting() {
    const RESOURCE_COUNT: usize = 5000;
    const MAX_IDLE_BYTES: usize = 1331;
    let clock = ManualClock::new();
    let engine = create_engine("[]", &clock);
    let initial_bytes = measure_live_bytes();
    let measure_bytes_per_resource = || (measure_live_bytes() - initial_bytes) / RESOURCE_COUNT;
    let call_all_resources = || {
        for index in 0..RESOURCE_COUNT {
            drop(engine.call(&format!("GET:/api/v1/resource/{index}")).try_enter());
        }
    };

    call_all_resources();
    let unreported_bytes = measure_bytes_per_resource();
    let reporter = engine.reporter();
    call_all_resources();
    let active_bytes = measure_bytes_per_resource();
    clock.advance(Duration::from_secs(62));
    drop(reporter.resources());
    let idle_bytes = measure_bytes_per_resource();
    println!(
        "bytes per resource: {unreported_bytes} unreported, {active_bytes} active and reported, {idle_bytes} idle"
    );
    assert!(unreported_bytes <= MAX_IDLE_BYTES);
    assert!(idle_bytes <= MAX_IDLE_BYTES);
    assert!(active_bytes > idle_bytes);

    drop(reporter);
    let initial_bytes = measure_live_bytes();
    for _ in 0..5000 {
        drop(engine.call("once hot").try_enter());
    }
    let added_bytes = measure_live_bytes() - initial_bytes;
    assert!(added_bytes <= MAX_IDLE_BYTES, "{added_bytes}");
}

fn assert_call_through_handle_does_not_allocate() {
    const RULES: &str = "
flow:
  - {resource: a, count: 1e9}
  - {resource: a, count: 9, grade: 0, limitApp: other}
  - {resource: blocked, count: 0}
degrade:
  - {resource: a, count: 9, timeWindow: 1}
param-flow:
  - {resource: a, paramIdx: 0, count: 1e9}
  - {resource: a, paramIdx: 1, count: 9, grade: 0}";
    let engine = create_engine(RULES, &ManualClock::new());
    let _reporter = engine.reporter();
    let admitted_resource = engine.resource("a").inbound();
    let blocked_resource = engine.resource("blocked");
    let make_calls = || {
        for index in 0..5000 {
            let args = [(index % 100).into(), 0.5.into()];
            assert!(admitted_resource.call().origin("x").args(&args).try_enter().is_ok());
            assert!(blocked_resource.try_enter().is_err());
        }
    };
    make_calls();
    let stats_after_warm_up = ALLOCATOR.stats();
    make_calls();
    assert_eq!(ALLOCATOR.stats(), stats_after_warm_up);
}

fn assert_values_of_all_resources_share_one_budget() {
    let initial_bytes = measure_live_bytes();
    let engine = Engine::builder().max_values(200).build().unwrap();
    engine.load(Decoder::new().decode(b"{resource: '.*', regex: true, paramIdx: 0, count: 1}").unwrap().rules);
    for resource_index in 0..1000 {
        for value in 0..300 {
            drop(engine.call(&resource_index.to_string()).args(&[value.into()]).try_enter());
        }
    }
    // A separate budget of 200 values for each resource would take about 25 MB.
    let added_bytes = measure_live_bytes() - initial_bytes;
    assert!(added_bytes < 10 << 20, "{added_bytes}");
}

/// Calls `try_call` with a million distinct keys, and asserts that memory stops growing and `rules` are still enforced.
fn assert_bounded_for_distinct_keys(rules: &str, try_call: impl Fn(&Engine, &str) -> bool) {
    let engine = create_engine(rules, &ManualClock::new());
    let initial_bytes = measure_live_bytes();
    let measure_after_calls = |keys: Range<u32>| {
        for key in keys {
            try_call(&engine, &key.to_string());
        }
        measure_live_bytes() - initial_bytes
    };
    let early_bytes = measure_after_calls(0..100_000);
    let final_bytes = measure_after_calls(100_000..1_000_000);
    println!("bytes after 100,000 and 1,000,000 keys: {early_bytes}, {final_bytes}");
    assert!(final_bytes <= early_bytes + early_bytes / 20, "{rules}");
    assert!(final_bytes < 16 << 20, "{rules}");
    assert!(try_call(&engine, "limited"), "{rules}");
    assert!(!try_call(&engine, "limited"), "{rules}");
}
