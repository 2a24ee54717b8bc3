//! A call releases its permits, however it completes.

use std::assert_matches;
use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;
use tidegate_engine::{Arg, Engine, Reservation, RunError};
use tokio::time::timeout;

use crate::fixture::{EngineFixture, hold_entries, parse_rules};

#[tokio::test(start_paused = true)]
async fn run_records_success_error_panic_and_cancellation() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 1, grade: 0}]");
    let resource = engine.resource("a");
    assert_eq!(resource.run(async { Ok::<_, ()>(7) }).await.unwrap(), 7);
    assert_matches!(resource.run(async { Err::<(), _>("error") }).await, Err(RunError::Failed("error")));
    assert!(timeout(Duration::from_secs(1), resource.run(pending::<Result<(), ()>>())).await.is_err());
    let task_resource = resource.clone();
    let panicking_task = tokio::spawn(async move { task_resource.run::<(), ()>(async { panic!("expected") }).await });
    assert!(panicking_task.await.is_err());
    let _in_flight = resource.try_enter().unwrap();
    assert_matches!(resource.run::<(), ()>(async { panic!("must not start") }).await, Err(RunError::Blocked(_)));

    let stats = resource.stats();
    assert_eq!(stats.passed, 5);
    assert_eq!(stats.completed, 3);
    assert_eq!(stats.failed, 2);
    assert_eq!(stats.in_flight, 1);
    assert_eq!(stats.blocked(), 1);
}

#[tokio::test(start_paused = true)]
async fn queued_calls_wait_concurrently_on_one_thread_and_cancelled_call_is_not_in_flight() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 10, controlBehavior: 2}]");
    let resource = engine.resource("a");
    let started_at = tokio::time::Instant::now();
    let measure_wait = async || {
        let _entry = resource.enter().await.unwrap();
        started_at.elapsed().as_millis()
    };
    assert_eq!(tokio::join!(biased; measure_wait(), measure_wait(), measure_wait()), (0, 100, 200));
    assert!(timeout(Duration::from_millis(10), resource.enter()).await.is_err());
    assert_eq!(resource.stats().in_flight, 0);
}

#[test]
fn enter_blocking_waits_without_runtime() {
    let resource = EngineFixture::new("flow: [{resource: a, count: 100, controlBehavior: 2}]").resource("a");
    let started_at = Instant::now();
    for _ in 0..3 {
        drop(resource.enter_blocking().unwrap());
    }
    assert!(started_at.elapsed() >= Duration::from_millis(30));
}

/// Each rule admits exactly three concurrent calls, so one leaked permit reduces the number of admitted calls.
const CONCURRENCY_RULES: &str = "
flow:
  - {resource: a, grade: 0, count: 3}
  - {resource: a, grade: 0, count: 3, limitApp: x}
  - {resource: a, grade: 0, count: 3, limitApp: other}
  - {resource: a, grade: 0, count: 3, strategy: 2, refResource: web}
param-flow:
  - {resource: a, paramIdx: 0, grade: 0, count: 3}
system:
  - {maxThread: 2}
";

/// Reserves a call with random properties. Its argument is a list: a random prefix of `values`.
fn reserve_random_call(engine: &Engine, rng: &mut Rng, values: &[Arg]) -> Option<Reservation> {
    let args = [values[..rng.usize(..=values.len())].into()];
    let mut call =
        engine.call("a").origin(["", "x", "y"][rng.usize(..3)]).entrance(["", "web"][rng.usize(..2)]).args(&args);
    if rng.bool() {
        call = call.inbound();
    }
    call.count(rng.u32(..3)).reserve().ok()
}

fn complete_call_randomly(reservation: Reservation, rng: &mut Rng) {
    match rng.u8(..6) {
        0 => drop(reservation),
        1 => reservation.start().fail(),
        2 => reservation.start().ignore(),
        3 => drop(reservation.start().cancel_on_drop()),
        4 => drop(catch_unwind(AssertUnwindSafe(|| {
            let _entry = reservation.start();
            resume_unwind(Box::new(()))
        }))),
        _ => drop(reservation.start()),
    }
}

#[test]
fn every_kind_of_completion_releases_all_permits() {
    let extend_rules = |additional_rule| parse_rules(&format!("{CONCURRENCY_RULES}{additional_rule}"));
    let rule_sets = [
        parse_rules(CONCURRENCY_RULES),
        extend_rules("degrade: [{resource: a, grade: 2, count: 1, timeWindow: 1, minRequestAmount: 1}]"),
        extend_rules("gw-flow: [{resource: a, count: 20, controlBehavior: 2}]"),
        parse_rules("[]"),
    ];
    let values = [Arg::from(1), Arg::from(2), Arg::from(1)];
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let mut reservations = Vec::new();
        let engine = EngineFixture::from_builder(Engine::builder().shadow(), CONCURRENCY_RULES);
        let shadow = engine.shadow().unwrap();
        shadow.load(rule_sets[1].clone());
        for _ in 0..200 {
            match rng.u8(..10) {
                0 => engine.load(rule_sets[rng.usize(..rule_sets.len())].clone()),
                1 => {
                    engine.advance_clock(rng.u64(..600));
                }
                2..6 => {
                    if let Some(reservation) = reserve_random_call(&engine, &mut rng, &values) {
                        reservations.push(reservation);
                    }
                }
                _ if reservations.is_empty() => {}
                _ => {
                    let reservation = reservations.swap_remove(rng.usize(..reservations.len()));
                    complete_call_randomly(reservation, &mut rng);
                }
            }
            assert_eq!(engine.resource("a").stats().in_flight, reservations.len() as u64, "seed {seed}");
        }

        reservations.clear();
        engine.swap_rules(CONCURRENCY_RULES);
        assert_eq!(shadow.resource("a").stats().in_flight, 0, "seed {seed}");
        for origin in ["x", "y"] {
            let args = [values[..2].into()];
            let entries = hold_entries(engine.call("a").origin(origin).entrance("web").args(&args).inbound(), 9);
            assert_eq!(entries.len(), 3, "seed {seed}");
        }
    }
}
