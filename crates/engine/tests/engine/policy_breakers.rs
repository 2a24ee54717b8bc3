//! ServiceComb's `circuitBreaker` policy.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use tidegate_engine::Verdict;
use tidegate_engine::policies::Permit;

use crate::fixture::EngineFixture;

const WINDOW_TYPE: &str = "slidingWindowType";
const WINDOW_SIZE: &str = "slidingWindowSize";
const MIN_CALLS: &str = "minimumNumberOfCalls";
const PROBE_COUNT: &str = "permittedNumberOfCallsInHalfOpenState";

/// Returns an engine with a closed circuit breaker for the resource `x`. `overrides` replace the default settings.
fn create_closed_breaker(overrides: &[(&str, &str)]) -> EngineFixture {
    let mut settings = BTreeMap::from([
        (WINDOW_TYPE, "COUNT_BASED"),
        (WINDOW_SIZE, "4"),
        (MIN_CALLS, "4"),
        ("waitDurationInOpenState", "1000"),
        (PROBE_COUNT, "2"),
    ]);
    settings.extend(overrides.iter().copied());
    EngineFixture::new(&format!("servicecomb: {{circuitBreaker: {{x: {settings:?}}}}}"))
}

fn create_open_breaker(overrides: &[(&str, &str)]) -> EngineFixture {
    let engine = create_closed_breaker(overrides);
    assert!(run_steps(&engine, "F F F F").contains('O'));
    engine
}

/// Runs the space-separated `steps`:
///
/// - `S`, `F` and `I` make a complete call that succeeds, fails or is ignored.
/// - `enter` starts a call, and `s`, `f` and `i` complete the oldest call that is in flight.
/// - The suffix `@N` first sets the clock to N ms, and the suffix `/N` makes the call take N ms.
///
/// Returns the initial of the circuit breaker's state after each step, followed by `!` if the call was blocked.
fn run_steps(engine: &EngineFixture, steps: &str) -> String {
    let reporter = engine.reporter();
    let mut in_flight = VecDeque::new();
    let mut states = Vec::new();
    for step in steps.split(' ') {
        let is_admitted = run_step(engine, step, &mut in_flight);
        let state_name = format!("{:?}", reporter.policy_breakers()[0].1);
        states.push(format!("{}{}", &state_name[..1], if is_admitted { "" } else { "!" }));
    }
    states.join(" ")
}

/// Runs one step of [`run_steps`]. Returns false if its call was blocked.
fn run_step(engine: &EngineFixture, step: &str, in_flight: &mut VecDeque<Permit>) -> bool {
    let (action, millis) = step.split_once(['@', '/']).unwrap_or((step, "0"));
    let time = Duration::from_millis(millis.parse().unwrap());
    if step.contains('@') {
        engine.clock.advance_to(time);
    }
    let permit = match action {
        "s" | "f" | "i" => Some(in_flight.pop_front().unwrap()),
        _ => engine.try_admit_by_policies("x"),
    };
    if step.contains('/') {
        engine.clock.advance(time);
    }
    let Some(mut permit) = permit else { return false };
    match action {
        "enter" => in_flight.push_back(permit),
        "S" | "s" => permit.record(Verdict::Success),
        "F" | "f" => permit.record(Verdict::Failure),
        "I" | "i" => permit.record(Verdict::Ignored),
        _ => panic!("unknown step `{step}`"),
    }
    true
}

#[track_caller]
fn assert_states(engine: EngineFixture, steps: &str, expected_states: &str) {
    assert_eq!(run_steps(&engine, steps), expected_states, "{steps}");
}

#[test]
fn state_transitions_match_resilience4j() {
    let time_based = (WINDOW_TYPE, "TIME_BASED");
    let slow_call_limits = [("slowCallRateThreshold", "50"), ("slowCallDurationThreshold", "100")];
    assert_states(create_closed_breaker(&[]), "F F S S enter", "C C C O O!");
    assert_states(create_closed_breaker(&[]), "S S S F S S S F F", "C C C C C C C C O");
    assert_states(create_closed_breaker(&[(WINDOW_SIZE, "3"), (MIN_CALLS, "100")]), "F F F", "C C O");
    assert_states(create_closed_breaker(&[time_based, (WINDOW_SIZE, "3"), (MIN_CALLS, "100")]), "F F F F", "C C C C");
    assert_states(
        create_closed_breaker(&[time_based, (WINDOW_SIZE, "3"), (MIN_CALLS, "3")]),
        "F@900 F@1500 F@3000 S@3900",
        "C C C O",
    );
    assert_states(create_closed_breaker(&slow_call_limits), "S/100 S/101 S/10 S/10 F/200", "C C C C O");
    assert_states(
        create_open_breaker(&[]),
        "enter@1000 enter@1001 enter enter s f enter@2001 enter@2002",
        "O! H H H! H O O! H",
    );
    assert_states(create_open_breaker(&[(PROBE_COUNT, "3")]), "F@1001 S S F F F F", "H H C C C C O");
    assert_states(create_open_breaker(&[(MIN_CALLS, "2"), (PROBE_COUNT, "10")]), "S@1001 S", "H C");
    assert_states(create_open_breaker(&[]), "enter@1001 enter i enter enter s s", "H H H H H! H C");

    // Unlike in Resilience4j, a call admitted in the closed state is not a probe, and lost probes are replaced.
    assert_states(create_closed_breaker(&[]), "enter F F F F enter@1001 f S s", "C C C C O H H H C");
    assert_states(create_open_breaker(&[]), "enter@1001 enter enter@2001 S@2002 S", "H H H! H C");
}

/// A reference implementation of a closed circuit breaker, which keeps every call.
struct BreakerModel {
    is_count_based: bool,
    /// In calls if `is_count_based`, and otherwise in seconds.
    window_size: usize,
    min_calls: usize,
    failure_percent: usize,
    calls: Vec<RecordedCall>,
}

struct RecordedCall {
    second: usize,
    has_failed: bool,
}

impl BreakerModel {
    fn should_open(&self, current_second: usize) -> bool {
        let window: Vec<_> = if self.is_count_based {
            self.calls.iter().rev().take(self.window_size).collect()
        } else {
            self.calls.iter().filter(|call| call.second + self.window_size > current_second).collect()
        };
        let min_calls = if self.is_count_based { self.min_calls.min(self.window_size) } else { self.min_calls };
        let failure_count = window.iter().filter(|call| call.has_failed).count();
        window.len() >= min_calls && failure_count * 100 >= self.failure_percent * window.len()
    }
}

#[test]
fn closed_breaker_opens_exactly_when_reference_model_does() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut model = BreakerModel {
            is_count_based: rng.bool(),
            window_size: rng.usize(1..12),
            min_calls: rng.usize(1..12),
            failure_percent: rng.usize(10..70),
            calls: Vec::new(),
        };
        let engine = create_closed_breaker(&[
            (WINDOW_TYPE, if model.is_count_based { "COUNT_BASED" } else { "TIME_BASED" }),
            (WINDOW_SIZE, &model.window_size.to_string()),
            (MIN_CALLS, &model.min_calls.to_string()),
            ("failureRateThreshold", &model.failure_percent.to_string()),
        ]);
        let mut elapsed_millis = 0;
        for _ in 0..200 {
            elapsed_millis += rng.usize(..700);
            engine.clock.advance_to(Duration::from_millis(elapsed_millis as u64));
            let second = elapsed_millis / 1000;
            let has_failed = rng.u8(..10) == 0;
            let outcome = if has_failed { Verdict::Failure } else { Verdict::Success };
            engine.try_admit_by_policies("x").unwrap().record(outcome);
            model.calls.push(RecordedCall { second, has_failed });

            let is_open = engine.try_admit_by_policies("x").is_none();
            assert_eq!(is_open, model.should_open(second), "seed {seed}");
            if is_open {
                break;
            }
        }
    }
}
