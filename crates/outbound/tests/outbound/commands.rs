//! Commands, mostly in virtual time.

use std::assert_matches;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, poll};
use tidegate_engine::{BlockKind, Engine, ManualClock, Verdict};
use tidegate_outbound::{Command, CommandError, Commands};
use tidegate_testkit::wait_until;
use tokio::time::{Instant, sleep};

use crate::fixture::{TIMEOUT, create_engine, create_engine_with_clock, load_rules};

type SmsResult = Result<u32, &'static str>;

struct CommandFixture {
    sms: Command,
    engine: Engine,
    clock: ManualClock,
}

/// Creates the command `sms`. Each of the `policies` is a policy kind and its fields.
fn create_fixture(policies: &[(&str, &str)]) -> CommandFixture {
    let sections: String = policies.iter().map(|(kind, fields)| format!("{kind}: {{sms: {{{fields}}}}}, ")).collect();
    let clock = ManualClock::new();
    let engine = create_engine_with_clock(&format!("servicecomb: {{{sections}}}"), &clock);
    CommandFixture { sms: Commands::new(&engine).command("sms"), engine, clock }
}

async fn simulate_work(duration_millis: u64, result: SmsResult) -> SmsResult {
    sleep(Duration::from_millis(duration_millis)).await;
    result
}

fn get_block_kind<T, E>(result: Result<T, CommandError<T, E>>) -> Option<BlockKind> {
    if let Err(CommandError::Blocked(blocked)) = result { Some(blocked.kind()) } else { None }
}

#[tokio::test(start_paused = true)]
async fn fallback_receives_each_kind_of_error() {
    let CommandFixture { sms, engine, clock } = create_fixture(&[
        ("timeLimiter", "timeoutDuration: 50"),
        ("circuitBreaker", "minimumNumberOfCalls: 3, permittedNumberOfCallsInHalfOpenState: 1"),
    ]);
    let classify_result = |result: &SmsResult| match result {
        Ok(0) => Verdict::Success,
        Err("invalid number") => Verdict::Ignored,
        _ => Verdict::Failure,
    };
    let mut error_messages = Vec::new();
    for (duration_millis, work_result) in
        [(0, Err("invalid number")), (0, Err("unavailable")), (51, Ok(0)), (0, Ok(17)), (0, Ok(0))]
    {
        let execution = sms.call(|| simulate_work(duration_millis, work_result)).classify(classify_result);
        let result = execution.fallback(async |error| {
            error_messages.push(error.to_string());
            Ok(99)
        });
        let expected_result = if work_result == Err("invalid number") { work_result } else { Ok(99) };
        assert_eq!(result.await, expected_result);
    }
    let expected_messages = [
        "unavailable",
        "the command timed out after 50ms",
        "the returned value is classified as a failure",
        r#"blocked by the circuit-breaker rule of "sms""#,
    ];
    assert_eq!(error_messages, expected_messages);
    let stats = engine.resource("sms").stats();
    assert_eq!(stats.passed, 4);
    assert_eq!(stats.failed, 3);
    assert_eq!(stats.blocked_by(BlockKind::CircuitBreaker), 1);
    assert_eq!(stats.in_flight, 0);

    clock.advance(Duration::from_secs(61));
    assert_eq!(sms.run(|| simulate_work(0, Ok(1))).await.unwrap(), 1);
    assert_eq!(sms.run(|| simulate_work(0, Ok(2))).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn force_flags_override_circuit_breaker() {
    let forced_closed = create_fixture(&[("circuitBreaker", "forceClosed: true, minimumNumberOfCalls: 1")]).sms;
    for _ in 0..3 {
        let result = forced_closed.run(|| simulate_work(0, Err("unavailable"))).await;
        assert_matches!(result, Err(CommandError::Failed("unavailable")));
    }
    let forced_open = create_fixture(&[("circuitBreaker", "forceClosed: true, forceOpen: true")]).sms;
    assert_eq!(get_block_kind(forced_open.run(|| simulate_work(0, Ok(0))).await), Some(BlockKind::CircuitBreaker));
}

#[tokio::test(start_paused = true)]
async fn cancellation_timeout_and_panic_release_bulkhead_permit() {
    let CommandFixture { sms, engine, .. } =
        create_fixture(&[("bulkhead", "maxConcurrentCalls: 1"), ("timeLimiter", "timeoutDuration: 50")]);
    let mut cancelled_execution = Box::pin(sms.run(|| simulate_work(10, Ok(0))));
    assert!(poll!(&mut cancelled_execution).is_pending());
    assert_eq!(get_block_kind(sms.run(|| simulate_work(0, Ok(0))).await), Some(BlockKind::Bulkhead));
    drop(cancelled_execution);

    assert_matches!(sms.run(|| simulate_work(60, Ok(0))).await, Err(CommandError::TimedOut(_)));

    let panicking_execution = sms.run(async || simulate_work(0, Ok(0)).await.map(|_| panic!("intentional panic")));
    assert!(AssertUnwindSafe(panicking_execution).catch_unwind().await.is_err());

    assert_matches!(sms.run(|| simulate_work(0, Ok(0))).await, Ok(_));
    let stats = engine.resource("sms").stats();
    assert_eq!(stats.failed, 2);
    assert_eq!(stats.in_flight, 0);
}

#[tokio::test(start_paused = true)]
async fn timeout_includes_bulkhead_wait() {
    let policies =
        [("bulkhead", "maxConcurrentCalls: 1, maxWaitDuration: 5S"), ("timeLimiter", "timeoutDuration: 100")];
    let sms = create_fixture(&policies).sms;
    let start_time = Instant::now();
    let results = join_all((0..3).map(|_| sms.run(|| simulate_work(40, Ok(0))))).await;
    assert_matches!(results[..], [Ok(0), Ok(0), Err(CommandError::TimedOut(_))]);
    assert_eq!(start_time.elapsed().as_millis(), 100);
}

#[tokio::test(start_paused = true)]
async fn retries_use_exponential_backoff_and_retry_budget() {
    let CommandFixture { sms, clock, .. } =
        create_fixture(&[("retry", "retryStrategy: RandomBackoff, initialInterval: 100, randomizationFactor: 0")]);
    let start_time = Instant::now();
    let mut attempt_offsets_millis = Vec::new();
    let execution = sms.run(|| {
        attempt_offsets_millis.push(start_time.elapsed().as_millis());
        simulate_work(0, Err("unavailable"))
    });
    assert_matches!(execution.await, Err(CommandError::Failed("unavailable")));
    assert_eq!(attempt_offsets_millis, [0, 100, 300, 700]);

    clock.advance(Duration::from_secs(2));
    let mut attempt_count = 0;
    for _ in 0..1000 {
        let execution = sms.run(|| {
            attempt_count += 1;
            simulate_work(0, Err("unavailable"))
        });
        execution.await.unwrap_err();
    }
    assert_eq!(attempt_count, 1000 + 10 + 1000 / 5);
}

#[tokio::test(start_paused = true)]
async fn blocked_retry_returns_previous_failure() {
    let sms = create_fixture(&[("retry", ""), ("circuitBreaker", "minimumNumberOfCalls: 1")]).sms;
    assert_matches!(sms.run(|| simulate_work(0, Err("unavailable"))).await, Err(CommandError::Failed("unavailable")));
}

#[tokio::test]
async fn sentinel_rules_apply_to_command_name() {
    let engine = create_engine(r#"[{"resource": "sms", "count": 0}]"#);
    let sms = Commands::new(&engine).command("sms");
    assert_eq!(get_block_kind(sms.run(|| simulate_work(0, Ok(0))).await), Some(BlockKind::Flow));
}

#[tokio::test(start_paused = true)]
async fn callers_with_same_key_share_execution_and_only_successes_are_cached() {
    let CommandFixture { sms, engine, .. } = create_fixture(&[("cache", "ttl: 1S")]);
    let completed_count = &AtomicU32::new(0);
    // A successful execution returns the number of executions that had completed when it started.
    let run_cached = |key: &'static str, work_result: SmsResult| {
        let run_work = move || async move {
            let result = simulate_work(10, work_result.map(|_| completed_count.load(SeqCst))).await;
            completed_count.fetch_add(1, SeqCst);
            result
        };
        sms.call(run_work).cached(key).run()
    };
    for result in join_all((0..20).map(|_| run_cached("a", Err("unavailable")))).await {
        assert_matches!(result, Err(_));
    }
    for result in join_all((0..20).map(|_| run_cached("a", Ok(0)))).await {
        assert_matches!(result, Ok(1));
    }
    assert_eq!(run_cached("a", Ok(0)).await.unwrap(), 1);
    assert_eq!(run_cached("b", Ok(0)).await.unwrap(), 2);
    sleep(Duration::from_secs(1)).await;

    let mut first_caller = Box::pin(run_cached("a", Ok(0)));
    let mut second_caller = Box::pin(run_cached("a", Ok(0)));
    assert!(poll!(&mut first_caller).is_pending());
    assert!(poll!(&mut second_caller).is_pending());
    drop(first_caller);
    assert_eq!(second_caller.await.unwrap(), 3);

    load_rules(&engine, "servicecomb: {cache: {sms: {ttl: 1S}}, circuitBreaker: {sms: {forceOpen: true}}}");
    assert_eq!(get_block_kind(run_cached("a", Ok(0)).await), Some(BlockKind::CircuitBreaker));
}

#[tokio::test(start_paused = true)]
async fn cache_size_is_bounded_by_maximum_size() {
    for (policies, max_size) in
        [(&[][..], 0), (&[("cache", "maximumSize: 0")], 0), (&[("cache", "maximumSize: 100")], 100)]
    {
        let sms = create_fixture(policies).sms;
        let value = Arc::new(());
        for key in 0..2000 {
            sms.call(async || Ok::<_, ()>(Arc::clone(&value))).cached(key.to_string()).run().await.unwrap();
        }
        let cached_count = Arc::strong_count(&value) - 1;
        assert!((max_size / 2..=max_size).contains(&cached_count), "{cached_count} results are cached");
    }
}

#[tokio::test]
async fn blocking_work_holds_bulkhead_permit_after_timeout_until_it_returns() {
    let CommandFixture { sms, engine, .. } =
        create_fixture(&[("bulkhead", "maxConcurrentCalls: 1"), ("timeLimiter", "timeoutDuration: 20")]);
    let barrier = Arc::new(Barrier::new(2));
    let work_barrier = Arc::clone(&barrier);
    // Running in a task also verifies that an execution can be spawned.
    let task_sms = sms.clone();
    let task = tokio::spawn(async move { task_sms.blocking(move || Ok::<_, ()>(work_barrier.wait())).run().await });
    assert_matches!(task.await.unwrap(), Err(_));
    assert_eq!(get_block_kind(sms.run(async || SmsResult::Ok(0)).await), Some(BlockKind::Bulkhead));

    barrier.wait();
    wait_until("the release of the bulkhead permit", TIMEOUT, async || sms.run(async || SmsResult::Ok(0)).await.ok())
        .await;
    wait_until("one failed call", TIMEOUT, async || (engine.resource("sms").stats().failed == 1).then_some(())).await;
}

#[tokio::test(start_paused = true)]
async fn no_work_starts_after_force_open_or_timeout() {
    let bulkhead = ("bulkhead", "maxConcurrentCalls: 1, maxWaitDuration: 5S");
    let force_open_rules = "servicecomb: {circuitBreaker: {sms: {forceOpen: true}}}";
    for (policies, new_rules) in [
        ([bulkhead, ("retry", "waitDuration: 500")], Some(force_open_rules)),
        ([bulkhead, ("timeLimiter", "timeoutDuration: 50")], None),
    ] {
        let CommandFixture { sms, engine, .. } = create_fixture(&policies);
        let attempt_count = AtomicU32::new(0);
        let start_work = || {
            attempt_count.fetch_add(1, SeqCst);
            simulate_work(100, Err("unavailable"))
        };
        let rule_update = async {
            sleep(Duration::from_millis(20)).await;
            if let Some(rules) = new_rules {
                load_rules(&engine, rules);
            }
        };
        tokio::join!(join_all((0..3).map(|_| sms.run(start_work))), rule_update);
        assert_eq!(attempt_count.load(SeqCst), 1);
    }
}

#[tokio::test]
async fn executions_with_boxed_errors_and_borrowed_values_can_be_spawned() {
    type DynError = dyn std::error::Error + Send + Sync;
    let sms = create_fixture(&[]).sms;
    let task = tokio::spawn(async move {
        [
            sms.blocking(|| Ok::<_, Box<DynError>>("a")).fallback(async |_| Ok("b")).await.unwrap(),
            sms.blocking(|| Ok::<_, Arc<DynError>>("c")).cached("key").run().await.unwrap(),
            sms.call(async || Ok::<_, Arc<DynError>>("d")).cached("key").fallback(async |_| Ok("e")).await.unwrap(),
        ]
    });
    assert_eq!(task.await.unwrap(), ["a", "c", "d"]);
}
