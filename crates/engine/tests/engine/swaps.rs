//! A swap affects only the rules that changed, and the shadow engine affects no decision.

use std::collections::{HashSet, VecDeque};

use fastrand::Rng;
use tidegate_engine::{BlockKind, Engine};

use crate::fixture::{EngineFixture, count_passes, hold_entries, parse_rules, reserve_call};

const STATEFUL_RULES: &str = "
flow:
  - {resource: a, count: 20, controlBehavior: 1, warmUpPeriodSec: 2}
  - {resource: a, count: 6, controlBehavior: 2, limitApp: other}
  - {resource: b, count: 9, controlBehavior: 3}
  - {resource: b, count: 2, grade: 0, limitApp: x}
  - {resource: c, count: 4, strategy: 2, refResource: web}
  - {resource: c, count: 6, strategy: 1, refResource: a}
  - {resource: '[cd]', regex: true, count: 3, limitApp: other}
degrade:
  - {resource: '[ad]', regex: true, grade: 1, count: 0.4, timeWindow: 1, minRequestAmount: 3}
  - {resource: b, count: 60, timeWindow: 1, minRequestAmount: 2, slowRatioThreshold: 0.7}
param-flow:
  - {resource: a, paramIdx: -1, count: 3, burstCount: 1}
  - {resource: d, paramIdx: 0, count: 1, grade: 0}
  - {resource: c, paramIdx: 0, count: 4, controlBehavior: 2, maxQueueingTimeMs: 300}
system:
  - {qps: 14, maxThread: 4, avgRt: 150}
";

/// Rules that block none of the calls of [`replay_traffic`].
const UNRELATED_RULES: &str = "
flow:
  - {resource: z, count: 1, controlBehavior: 2}
  - {resource: 'z.*', regex: true, count: 1}
  - {resource: a, limitApp: unused, count: 0}
degrade:
  - {resource: b, grade: 2, count: 9999, timeWindow: 1}
param-flow:
  - {resource: d, paramIdx: 7, count: 1, grade: 0}
";

/// Makes 500 random calls that depend only on `seed`, and runs `before_call` before each. Returns for each call its
/// wait in nanoseconds, or the kind of rule that blocked it.
fn replay_traffic(engine: &EngineFixture, seed: u64, mut before_call: impl FnMut()) -> Vec<Result<u128, BlockKind>> {
    let mut rng = Rng::with_seed(seed);
    // The entries of the last four calls, with `None` for a blocked call.
    let mut recent_entries = VecDeque::new();
    let mut decisions = Vec::new();
    for _ in 0..500 {
        before_call();
        engine.advance_clock(rng.u64(..40));
        let args = [rng.u8(..3).into()];
        let should_fail = rng.u8(..4) == 0;
        let mut call = engine
            .call(["a", "b", "c", "d"][rng.usize(..4)])
            .origin(["", "x", "y"][rng.usize(..3)])
            .entrance(["", "web"][rng.usize(..2)]);
        if rng.bool() {
            call = call.inbound();
        }
        match call.args(&args).reserve() {
            Ok(reservation) => {
                decisions.push(Ok(reservation.wait().as_nanos()));
                recent_entries.push_back(Some(reservation.start()));
            }
            Err(blocked) => {
                decisions.push(Err(blocked.kind()));
                recent_entries.push_back(None);
            }
        }
        if recent_entries.len() > 4
            && let Some(entry) = recent_entries.pop_front().flatten()
        {
            if should_fail { entry.fail() } else { entry.succeed() }
        }
    }
    decisions
}

#[test]
fn reapplying_equal_or_unrelated_rules_changes_no_decision() {
    let mut extended_rules = parse_rules(UNRELATED_RULES);
    extended_rules.append(&parse_rules(STATEFUL_RULES));
    let rule_sets = [parse_rules(STATEFUL_RULES), extended_rules];
    let mut decision_kinds = HashSet::new();
    for seed in 0..30 {
        let expected_decisions = replay_traffic(&EngineFixture::new(STATEFUL_RULES), seed, || {});
        let engine = EngineFixture::new(STATEFUL_RULES);
        let mut rng = Rng::with_seed(!seed);
        let reconfigure_randomly = || match rng.usize(..12) {
            index @ 0..2 => engine.load(rule_sets[index].clone()),
            2 => drop(engine.reporter()),
            _ => {}
        };
        assert_eq!(replay_traffic(&engine, seed, reconfigure_randomly), expected_decisions, "seed {seed}");
        decision_kinds.extend(expected_decisions.iter().map(|decision| decision.map(|wait_nanos| wait_nanos > 0)));
    }
    assert_eq!(decision_kinds.len(), 6, "expected immediate passes, waits, and blocks by four kinds of rule");
}

#[test]
fn counters_are_preserved_when_their_rule_changes() {
    for template in [
        "flow: [{resource: a, count: N}]",
        "flow: [{resource: a, count: N, grade: 0, limitApp: x}]",
        "flow: [{resource: a, count: N, limitApp: other}]",
        "flow: [{resource: a, count: N, strategy: 2, refResource: web}]",
        "param-flow: [{resource: a, count: N, paramIdx: 0, grade: 0}]",
        "system: [{qps: N}]",
    ] {
        let engine = EngineFixture::new(&template.replace('N', "3"));
        let args = [1.into()];
        let enter_calls = || hold_entries(engine.call("a").origin("x").entrance("web").args(&args).inbound(), 9);
        let earlier_entries = enter_calls();
        engine.swap_rules(&template.replace('N', "5"));
        assert_eq!(earlier_entries.len(), 3, "{template}");
        assert_eq!(enter_calls().len(), 2, "{template}");
    }
}

#[test]
fn new_rule_counts_earlier_calls_and_removed_rule_discards_its_state() {
    let engine = EngineFixture::new("[]");
    let handle = engine.resource("a");
    let _in_flight = engine.call("a").try_enter().unwrap();
    engine.swap_rules("flow: [{resource: a, count: 1, grade: 0}]");
    assert_eq!(count_passes(handle.call(), 1), 0);
    for rules in ["flow: [{resource: a, count: 1, controlBehavior: 2}]", "[]"].repeat(2) {
        engine.swap_rules(rules);
        assert_eq!(reserve_call(handle.call()), Ok(0));
    }
}

#[test]
fn shadow_engine_counts_blocks_without_blocking_calls() {
    for rule in [
        "flow: [{resource: a, count: 5}]",
        "flow: [{resource: a, count: 1, grade: 0}]",
        "flow: [{resource: a, count: 9, controlBehavior: 1}]",
        "flow: [{resource: a, count: 2, limitApp: other}]",
        "degrade: [{resource: a, grade: 1, count: 0.3, timeWindow: 1, minRequestAmount: 2}]",
        "degrade: [{resource: a, count: 70, timeWindow: 1, minRequestAmount: 2, slowRatioThreshold: 0.5}]",
        "param-flow: [{resource: a, paramIdx: 0, count: 2}]",
        "authority: [{resource: a, limitApp: x}]",
        "system: [{qps: 9}]",
    ] {
        let enforcing_engine = EngineFixture::new(rule);
        let shadowed_engine = EngineFixture::from_builder(Engine::builder().shadow(), "[]");
        let shadow = shadowed_engine.shadow().unwrap();
        shadow.load(parse_rules(rule));
        replay_traffic(&enforcing_engine, 1, || {});
        assert!(replay_traffic(&shadowed_engine, 1, || {}).iter().all(|decision| *decision == Ok(0)));
        let enforced_stats = enforcing_engine.resource("a").stats();
        assert!(enforced_stats.blocked() > 0, "{rule}");
        assert_eq!(shadow.resource("a").stats(), enforced_stats, "{rule}");
    }
}

#[test]
fn shadow_queue_delays_no_call() {
    let engine = EngineFixture::from_builder(Engine::builder().shadow(), "[]");
    let shadow = engine.shadow().unwrap();
    shadow.load(parse_rules("flow: [{resource: a, count: 10, controlBehavior: 2}]"));
    assert_eq!([engine.call("a"); 9].map(reserve_call), [Ok(0); 9]);
    assert_eq!(shadow.resource("a").stats().blocked(), 3);
}

#[test]
fn in_flight_calls_stay_counted_when_another_rule_inherits_their_counter() {
    const OTHER_ORIGINS_RULE: &str = "{resource: a, limitApp: other, grade: 0, count: 2}";
    const NAMED_ORIGIN_RULE: &str = "{resource: a, limitApp: x, grade: 0, count: 2}";
    const HIGH_VALUE_LIMIT: &str = "{resource: a, paramIdx: 0, grade: 0, count: 5}";
    const LOW_VALUE_LIMIT: &str = "{resource: a, paramIdx: 0, grade: 0, count: 2}";
    let one_flow_rule = format!("flow: [{OTHER_ORIGINS_RULE}]");
    let two_flow_rules = format!("flow: [{OTHER_ORIGINS_RULE}, {NAMED_ORIGIN_RULE}]");
    let one_param_flow_rule = format!("param-flow: [{HIGH_VALUE_LIMIT}]");
    for (old_rules, new_rules) in [
        (&one_flow_rule, &two_flow_rules),
        (&two_flow_rules, &one_flow_rule),
        (&one_param_flow_rule, &format!("param-flow: [{HIGH_VALUE_LIMIT}, {LOW_VALUE_LIMIT}]")),
        (&one_param_flow_rule, &format!("param-flow: [{LOW_VALUE_LIMIT}, {HIGH_VALUE_LIMIT}]")),
    ] {
        let engine = EngineFixture::new(old_rules);
        let args = [1.into()];
        let enter_calls = |call_count| hold_entries(engine.call("a").origin("x").args(&args), call_count);
        let _earlier_entries = enter_calls(1);
        engine.swap_rules(new_rules);
        for _ in 0..2 {
            assert_eq!(enter_calls(9).len(), 1, "{new_rules}");
        }
    }
}
