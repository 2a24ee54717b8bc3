//! Limits and swaps with concurrent threads.

use std::collections::HashSet;
use std::sync::Barrier;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tidegate_engine::{BlockKind, Engine};
use tidegate_rules::{FlowRule, Rule, RuleSet};

use crate::fixture::{EngineFixture, THREAD_COUNT, count_concurrent_passes, count_passes, parse_rules, run_on_threads};

#[test]
fn concurrent_calls_in_one_window_are_admitted_exactly_up_to_limit() {
    for rules in [
        "flow: [{resource: a, count: 20000}]",
        "flow: [{resource: a, count: 20000, grade: 0}]",
        "flow: [{resource: a, count: 20000, limitApp: x}]",
        "flow: [{resource: a, count: 20000, limitApp: other, grade: 0}]",
        "flow: [{resource: a, count: 20000, strategy: 2, refResource: web}]",
        "flow: [{resource: a, count: 60001, controlBehavior: 1}]",
        "param-flow: [{resource: a, paramIdx: 0, count: 20000}]",
        "param-flow: [{resource: a, paramIdx: 0, count: 20000, grade: 0}]",
        "gw-flow: [{resource: a, count: 15000, burst: 5000}]",
        "system: [{qps: 20000}]",
        "system: [{maxThread: 19999}]",
    ] {
        let engine = EngineFixture::new(rules);
        let args = [7.into()];
        let call = engine.call("a").origin("x").entrance("web").args(&args).inbound();
        assert_eq!(count_concurrent_passes(call), 20_000, "{rules}");
        let stats = engine.resource("a").stats();
        assert_eq!(stats.passed, 20_000, "{rules}");
        assert_eq!(stats.blocked(), 12_000, "{rules}");
        assert_eq!(stats.completed, 20_000, "{rules}");
        assert_eq!(stats.in_flight, 0, "{rules}");
    }
}

#[test]
fn threads_racing_to_advance_window_admit_exactly_limit_each_second() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 50}]");
    let barrier = Barrier::new(4);
    let pass_counts = run_on_threads(4, || {
        let mut pass_count = 0;
        for _ in 0..2000 {
            if barrier.wait().is_leader() {
                engine.advance_clock(1000);
            }
            barrier.wait();
            pass_count += count_passes(engine.call("a"), 30);
        }
        pass_count
    });
    assert_eq!(pass_counts.iter().sum::<usize>(), 50 * 2000);
}

#[test]
fn in_flight_count_never_exceeds_limit_while_calls_start_and_complete() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 3, grade: 0}]");
    let in_flight_count = AtomicUsize::new(0);
    run_on_threads(THREAD_COUNT, || {
        for _ in 0..20_000 {
            let Ok(entry) = engine.call("a").try_enter() else { continue };
            assert!(in_flight_count.fetch_add(1, SeqCst) < 3);
            std::thread::yield_now();
            in_flight_count.fetch_sub(1, SeqCst);
            drop(entry);
        }
    });
    assert_eq!(engine.resource("a").stats().in_flight, 0);
    assert_eq!(count_concurrent_passes(engine.call("a")), 3);
}

#[test]
fn counts_are_exact_with_more_threads_than_shards() {
    let engine = EngineFixture::new("[]");
    let reporter = engine.reporter();
    // No thread exits before all have finished, so no thread can reuse the shard of another.
    let exit_barrier = Barrier::new(80);
    run_on_threads(80, || {
        count_passes(engine.call("a"), 3000);
        exit_barrier.wait();
    });
    engine.advance_clock(1000);
    let report = reporter.resources().remove(0);
    assert_eq!(report.totals.completed, 240_000);
    assert_eq!(report.totals.in_flight, 0);
    assert_eq!(report.seconds[0].stats.completed, 240_000);
}

/// Each rule set blocks both origins, but by different kinds of rule. A call that saw a mix of both sets, or neither
/// set, would be admitted or be blocked by an unexpected kind.
#[test]
fn every_call_sees_one_complete_rule_set_during_concurrent_swaps() {
    let documents = [
        "authority: [{resource: a, limitApp: x, strategy: 1}]\nflow: [{resource: a, limitApp: y, count: 0}]",
        "authority: [{resource: 'a|b', regex: true, limitApp: y, strategy: 1}]\nsystem: [{qps: 0}]",
    ];
    let expected_blocks =
        [("x", BlockKind::Authority), ("y", BlockKind::Flow), ("x", BlockKind::System), ("y", BlockKind::Authority)];
    // With a table capacity of 0, every second swap also evicts the resource.
    for max_resources in [100, 0] {
        let engine = EngineFixture::from_builder(Engine::builder().max_resources(max_resources), documents[0]);
        let rule_sets = documents.map(parse_rules);
        let is_done = AtomicBool::new(false);
        let handle = engine.resource("a");
        let swap_repeatedly = || {
            for swap_count in 1..=10_000 {
                engine.load(rule_sets[swap_count % 2].clone());
            }
            is_done.store(true, SeqCst);
        };
        let collect_blocks = || {
            let mut blocks = HashSet::new();
            while !is_done.load(SeqCst) {
                for call in [handle.call(), engine.call("a")] {
                    for origin in ["x", "y"] {
                        let blocked = call.origin(origin).inbound().try_enter().unwrap_err();
                        blocks.insert((origin, blocked.kind()));
                    }
                }
            }
            blocks
        };
        let blocks_by_thread = std::thread::scope(|scope| {
            scope.spawn(swap_repeatedly);
            run_on_threads(4, collect_blocks)
        });
        assert!(blocks_by_thread.iter().flatten().all(|block| expected_blocks.contains(block)), "{blocks_by_thread:?}");
    }
}

#[test]
fn swap_changes_all_resources_atomically() {
    let resources: Vec<String> = (0..50).map(|index| format!("r{index}")).collect();
    // Each rule's count is the version of its rule set. Every call exceeds that count, and so reveals the version.
    let build_rule_set =
        |version: u32| RuleSet::new(resources.iter().map(|resource| FlowRule::qps(resource, version.into()))).unwrap();
    let rule_sets: Vec<_> = (0..200).map(build_rule_set).collect();
    let engine = EngineFixture::new("[]");
    engine.load(rule_sets[0].clone());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for rules in &rule_sets {
                engine.load(rules.clone());
            }
        });
        let mut latest_version = 0.0;
        for resource in resources.iter().cycle() {
            let blocked = engine.call(resource).count(1000).try_enter().unwrap_err();
            let Some(Rule::Flow(rule)) = blocked.rule() else { panic!("{blocked}") };
            assert!(rule.count >= latest_version, "version {} after version {latest_version}", rule.count);
            latest_version = rule.count;
            if latest_version == 199.0 {
                break;
            }
        }
    });
}

#[test]
fn breaker_counts_every_successful_call_of_every_thread() {
    let engine = EngineFixture::new("degrade: [{resource: a, grade: 1, count: 0.00001, timeWindow: 1}]");
    assert_eq!(run_on_threads(4, || count_passes(engine.call("a"), 25_000)), [25_000; 4]);
    // One failure in 100,001 calls is just below the threshold, so the second call must also be admitted.
    engine.fail_call("a");
    engine.fail_call("a");
    assert_eq!(count_passes(engine.call("a"), 1), 0);
}
