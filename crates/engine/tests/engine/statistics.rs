//! Totals, per-second history and response time percentiles.

use std::time::{Duration, Instant, SystemTime};

use tidegate_engine::{BlockKind, Engine};

use crate::fixture::{EngineFixture, count_passes};

/// Makes one successful call to `a` with a response time of `millis`.
fn make_timed_call(engine: &EngineFixture, millis: u64) {
    let _entry = engine.call("a").try_enter().unwrap();
    engine.advance_clock(millis);
}

#[test]
fn totals_count_each_outcome_and_each_block_kind() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 5}]\nauthority: [{resource: a, limitApp: x}]");
    make_timed_call(&engine, 30);
    engine.fail_call("a");
    engine.call("a").try_enter().unwrap().ignore();
    let _in_flight = engine.call("a").count(2).try_enter().unwrap();
    assert_eq!(count_passes(engine.call("a"), 3), 0);
    assert_eq!(count_passes(engine.call("a").origin("y"), 1), 0);

    let stats = engine.resource("a").stats();
    assert_eq!(stats.passed, 5);
    assert_eq!(stats.completed, 2);
    assert_eq!(stats.failed, 1);
    assert_eq!(stats.in_flight, 1);
    assert_eq!(stats.blocked(), 4);
    assert_eq!(stats.blocked_by(BlockKind::Flow), 3);
    assert_eq!(stats.blocked_by(BlockKind::Authority), 1);
    assert_eq!(stats.mean_time(), Some(Duration::from_millis(15)));
}

#[test]
fn history_has_each_of_last_sixty_completed_seconds() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 50}]");
    count_passes(engine.call("a"), 7);
    let reporter = engine.advance_clock(1000).reporter();
    let has_calls = |offset: &u64| offset % 10 != 5;
    for offset in (1..=70).filter(has_calls) {
        engine.clock.advance_to(Duration::from_secs(offset));
        count_passes(engine.call("a"), offset as usize);
    }

    let history = reporter.resources().remove(0).seconds;
    let clock_start = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_040);
    let expected_offsets: Vec<u64> = (10..70).filter(has_calls).collect();
    assert_eq!(history.len(), expected_offsets.len());
    for (second, offset) in history.iter().zip(expected_offsets) {
        assert_eq!(second.start.duration_since(clock_start).unwrap().as_secs(), offset);
        assert_eq!(second.stats.passed, offset.min(50));
        assert_eq!(second.stats.blocked(), offset.saturating_sub(50));
    }

    engine.advance_clock(61_000);
    assert_eq!(reporter.resources()[0].seconds, []);
    count_passes(engine.call("a"), 3);
    engine.advance_clock(1000);
    assert_eq!(reporter.resources()[0].seconds[0].stats.passed, 3);
}

#[test]
fn p99_is_within_documented_relative_error() {
    for expected_millis in [1, 7, 100, 1023, 1024, 45_678] {
        let engine = EngineFixture::new("[]");
        let reporter = engine.reporter();
        let outlier = engine.call("a").try_enter().unwrap();
        make_timed_call(&engine, expected_millis);
        engine.advance_clock(9000);
        drop(outlier);
        count_passes(engine.call("a"), 98);
        engine.advance_clock(1000);
        let p99_millis = reporter.resources()[0].p99().unwrap().as_secs_f64() * 1000.0;
        let relative_error = (p99_millis / expected_millis as f64 - 1.0).abs();
        assert!(relative_error <= 0.0625, "p99 is {p99_millis} ms, expected {expected_millis} ms");
    }
}

#[test]
fn default_clock_reports_wall_clock_time() {
    let engine = Engine::new();
    let started_at = SystemTime::now();
    let reporter = engine.reporter();
    drop(engine.call("a").try_enter());
    let deadline = Instant::now() + Duration::from_secs(10);
    let second = loop {
        assert!(Instant::now() < deadline, "no completed second was reported within 10 seconds");
        match reporter.resources().remove(0).seconds.pop() {
            Some(second) => break second,
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    assert!(second.start + Duration::from_millis(1100) > started_at);
    assert!(second.start < SystemTime::now());
}

#[test]
fn minute_totals_cover_all_seconds_even_if_none_are_requested() {
    let engine = EngineFixture::new("flow: [{resource: a, count: 3}]");
    let reporter = engine.reporter();
    make_timed_call(&engine, 5000);
    for elapsed_seconds in 1..100 {
        count_passes(engine.advance_clock(1000).call("a"), 1 + elapsed_seconds % 2 * 3);
        let full_report = reporter.iter().next().unwrap();
        let summary_report = reporter.iter_since(reporter.now()).next().unwrap();
        let expected_passed: u64 = full_report.seconds.iter().map(|second| second.stats.passed).sum();
        let expected_blocked: u64 = full_report.seconds.iter().map(|second| second.stats.blocked()).sum();
        assert_eq!(summary_report.minute.passed, expected_passed);
        assert_eq!(summary_report.minute.blocked(), expected_blocked);
        assert!(summary_report.seconds.is_empty());
        if !(45..=61).contains(&elapsed_seconds) {
            let is_p99_slow = summary_report.p99().unwrap().as_secs() >= 4;
            assert_eq!(is_p99_slow, elapsed_seconds < 45, "after {elapsed_seconds} seconds");
        }
    }
}
