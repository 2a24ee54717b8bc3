//! The `calls` group: the time to enter and exit a resource. Every decision of every library is asserted.

use std::hint::black_box;
use std::num::NonZeroU32;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use governor::{Quota, RateLimiter};
use sentinel_core::flow;
use tidegate_engine::Engine;
use tidegate_rules::{DegradeGrade, DegradeRule, FlowRule, ParamFlowRule, Rule, RuleSet};

use crate::measure::{create_loop_benchmark, measure_medians, print_table_header};
use crate::sentinel;
use crate::support::{HIGH_LIMIT, poll_once};

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    Pass,
    Block,
}

/// The parameters of one table row.
struct Row<'a> {
    label: &'a str,
    thread_count: usize,
    rules: &'a [Rule],
    expected_decision: Decision,
}

impl<'a> Row<'a> {
    /// A row with one thread, whose calls pass.
    fn new(label: &'a str, rules: &'a [Rule]) -> Self {
        Self { label, thread_count: 1, rules, expected_decision: Decision::Pass }
    }
}

pub(crate) fn run_group() {
    print_table_header(&[
        "Enter plus exit",
        "ns",
        "without history",
        "sentinel-core",
        "faster by",
        "governor",
        "of governor",
    ]);
    flow::load_rules(vec![
        sentinel::create_flow_rule("open", HIGH_LIMIT.into()),
        sentinel::create_flow_rule("shut", 0.0),
        sentinel::create_flow_rule("mixed", HIGH_LIMIT.into()),
    ]);
    measure_single_rule();
    measure_mixed_rules();
    measure_lookup_by_name();
    measure_lower_bound();
}

/// Measures and prints one row: Tidegate without and with a reporter, sentinel-core, and one governor check.
fn measure_row<F: Fn(usize) + Sync>(
    row: Row<'_>,
    create_tidegate_call: impl Fn(Engine) -> F,
    call_sentinel: impl Fn(usize) + Sync,
) {
    let Row { label, thread_count, rules, expected_decision } = row;
    let engines = [Engine::new(), Engine::new()];
    for engine in &engines {
        engine.load(RuleSet::new(rules.to_vec()).unwrap());
    }
    let _reporter = engines[1].reporter();
    let should_pass = expected_decision == Decision::Pass;
    let governor_rate = NonZeroU32::new(if should_pass { HIGH_LIMIT } else { 1 }).unwrap();
    let limiter = RateLimiter::direct(Quota::per_second(governor_rate));

    let [without_history, with_history] =
        engines.map(|engine| create_loop_benchmark(thread_count, create_tidegate_call(engine)));
    let governor_benchmark = create_loop_benchmark(thread_count, |_| assert!(limiter.check().is_ok() || !should_pass));
    let sentinel_benchmark = create_loop_benchmark(thread_count, call_sentinel);
    let [without_history_ns, with_history_ns, sentinel_ns, governor_ns] =
        measure_medians([without_history, with_history, sentinel_benchmark, governor_benchmark]);

    let speedup = sentinel_ns / with_history_ns;
    let governor_ratio = with_history_ns / governor_ns;
    println!(
        "| {label} | {with_history_ns:.1} | {without_history_ns:.1} | {sentinel_ns:.0} | {speedup:.1}x \
         | {governor_ns:.1} | {governor_ratio:.1}x |"
    );
}

fn create_qps_rule(resource: &str, count: u32) -> Rule {
    FlowRule::qps(resource, count.into()).into()
}

/// Resolves a handle for `resource_name`, and returns the timed call through that handle.
fn create_handle_call(
    engine: &Engine,
    resource_name: &str,
    expected_decision: Decision,
) -> impl Fn(usize) + Sync + use<> {
    let resource = engine.resource(resource_name);
    let should_pass = expected_decision == Decision::Pass;
    move |_| assert!(resource.try_enter().is_ok() == should_pass)
}

fn measure_single_rule() {
    let passing_rules = [create_qps_rule("open", HIGH_LIMIT)];
    let blocking_rules = [create_qps_rule("shut", 0)];
    let call_sentinel = |_| assert!(sentinel::call_resource("open", None));

    let create_passing_call = |engine: Engine| create_handle_call(&engine, "open", Decision::Pass);
    measure_row(Row::new("One QPS rule, passing", &passing_rules), create_passing_call, call_sentinel);
    let row = Row { thread_count: 2, ..Row::new("The same resource from 2 threads", &passing_rules) };
    measure_row(row, create_passing_call, call_sentinel);

    let create_blocked_call = |engine: Engine| create_handle_call(&engine, "shut", Decision::Block);
    let row = Row { expected_decision: Decision::Block, ..Row::new("Blocked", &blocking_rules) };
    measure_row(row, create_blocked_call, |_| assert!(!sentinel::call_resource("shut", None)));

    let create_future_call = |engine: Engine| {
        let resource = engine.resource("open");
        move |_| poll_once(resource.run(async { Ok::<(), ()>(()) })).unwrap()
    };
    measure_row(Row::new("`run(future)`, one QPS rule", &passing_rules), create_future_call, call_sentinel);

    let create_inbound_call = |engine: Engine| {
        let resource = engine.resource("open").inbound();
        move |_| assert!(resource.try_enter().is_ok())
    };
    measure_row(Row::new("Inbound, one QPS rule", &passing_rules), create_inbound_call, call_sentinel);
}

fn measure_mixed_rules() {
    const VALUE_COUNT: usize = 1000;
    let values: Vec<String> = (0..VALUE_COUNT).map(|index| (index * 7919).to_string()).collect();
    let rules = [
        create_qps_rule("mixed", HIGH_LIMIT),
        DegradeRule::new("mixed", DegradeGrade::ErrorRatio, 0.5, 10).into(),
        ParamFlowRule::qps("mixed", 0, HIGH_LIMIT).into(),
    ];
    sentinel::load_breaker_and_hot_parameter("mixed", HIGH_LIMIT.into());
    let create_call = |engine: Engine| {
        let resource = engine.resource("mixed");
        let values = &values;
        move |iteration: usize| {
            assert!(resource.call().args(&[(&values[iteration % VALUE_COUNT]).into()]).try_enter().is_ok());
        }
    };
    let call_sentinel =
        |iteration: usize| assert!(sentinel::call_resource("mixed", Some(&values[iteration % VALUE_COUNT])));
    measure_row(Row::new("Flow + breaker + hot parameter over 1,000 values", &rules), create_call, call_sentinel);
    measure_row(Row { thread_count: 2, ..Row::new("The same from 2 threads", &rules) }, create_call, call_sentinel);
}

fn measure_lookup_by_name() {
    const RESOURCE_COUNT: usize = 5000;
    let mut names: Vec<String> =
        (0..RESOURCE_COUNT).map(|index| format!("GET:/api/v1/service-{index}/{{id}}")).collect();
    flow::load_rules(names.iter().map(|name| sentinel::create_flow_rule(name, HIGH_LIMIT.into())).collect());
    let rules: Vec<Rule> = names.iter().map(|name| create_qps_rule(name, HIGH_LIMIT)).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut names);
    let create_call = |engine: Engine| {
        let names = &names;
        move |iteration: usize| assert!(engine.call(&names[iteration % RESOURCE_COUNT]).try_enter().is_ok())
    };
    let call_sentinel = |iteration: usize| assert!(sentinel::call_resource(&names[iteration % RESOURCE_COUNT], None));
    measure_row(Row::new("By name among 5,000 resources with rules", &rules), create_call, call_sentinel);
}

/// Measures the operations that any design needs for exact response times, an exact limit and rule swaps.
fn measure_lower_bound() {
    let clock = quanta::Clock::new();
    let snapshot = arc_swap::ArcSwap::from_pointee(1);
    let pass_count = AtomicU64::new(0);
    let read_clock_around = |operation: &dyn Fn()| {
        let start_ticks = clock.raw();
        operation();
        black_box(clock.raw() - start_ticks);
    };
    let run_minimal_call = |_| {
        let increment = snapshot.load();
        read_clock_around(&|| _ = pass_count.try_update(SeqCst, SeqCst, |count| Some(count + **increment)));
    };
    let [clock_reads_ns, one_thread_ns, two_threads_ns] = measure_medians([
        create_loop_benchmark(1, |_| read_clock_around(&|| {})),
        create_loop_benchmark(1, run_minimal_call),
        create_loop_benchmark(2, run_minimal_call),
    ]);
    print_table_header(&["Floor", "ns"]);
    println!("| Two cycle-counter reads | {clock_reads_ns:.1} |");
    println!("| The same with one snapshot load and one compare-and-swap | {one_thread_ns:.1} |");
    println!("| That from 2 threads | {two_threads_ns:.1} |");
}
