//! An engine on a manual clock, and helpers that make calls.

use std::ops::Deref;
use std::pin::pin;
use std::sync::Barrier;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tidegate_engine::policies::Permit;
use tidegate_engine::{BlockKind, Call, Engine, EngineBuilder, Entry, ManualClock};
use tidegate_rules::{Decoder, RuleSet};

pub(crate) const THREAD_COUNT: usize = 8;

/// An engine on a manual clock. It dereferences to the engine.
pub(crate) struct EngineFixture {
    engine: Engine,
    pub(crate) clock: ManualClock,
}

impl Deref for EngineFixture {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl EngineFixture {
    pub(crate) fn new(rules: &str) -> Self {
        Self::from_builder(Engine::builder(), rules)
    }

    pub(crate) fn from_builder(builder: EngineBuilder, rules: &str) -> Self {
        let clock = ManualClock::new();
        let engine = builder.clock(&clock).build().unwrap();
        engine.load(parse_rules(rules));
        Self { engine, clock }
    }

    pub(crate) fn swap_rules(&self, rules: &str) {
        self.load(parse_rules(rules));
    }

    pub(crate) fn advance_clock(&self, millis: u64) -> &Self {
        self.clock.advance(Duration::from_millis(millis));
        self
    }

    /// Makes one call to `resource`, which must be admitted, and completes it with a failure.
    pub(crate) fn fail_call(&self, resource: &str) {
        self.call(resource).try_enter().unwrap().fail();
    }

    /// Applies the ServiceComb policies of `resource` to one call, which must not wait. Returns `None` if blocked.
    pub(crate) fn try_admit_by_policies(&self, resource: &str) -> Option<Permit> {
        match poll_once(self.resource(resource).policies().admit(None)) {
            Poll::Ready(result) => result.ok(),
            Poll::Pending => panic!("the policies of `{resource}` made the call wait"),
        }
    }
}

pub(crate) fn parse_rules(text: &str) -> RuleSet {
    Decoder::new().decode(text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error}")).rules
}

/// Makes `call` `call_count` times, completes each admitted call at once, and returns the number of admitted calls.
pub(crate) fn count_passes(call: Call<'_>, call_count: usize) -> usize {
    (0..call_count).filter(|_| call.try_enter().is_ok()).count()
}

/// Makes `call` `call_count` times. The admitted calls stay in flight until the result is dropped.
pub(crate) fn hold_entries(call: Call<'_>, call_count: usize) -> Vec<Entry> {
    (0..call_count).filter_map(|_| call.try_enter().ok()).collect()
}

/// Reserves `call` and drops the reservation. Returns the wait in milliseconds, or the kind of rule that blocked it.
pub(crate) fn reserve_call(call: Call<'_>) -> Result<u128, BlockKind> {
    call.reserve().map(|reservation| reservation.wait().as_millis()).map_err(|blocked| blocked.kind())
}

/// Reserves `call` `call_count` times, and returns the number of calls that are admitted, with or without a wait.
pub(crate) fn count_reservations(call: Call<'_>, call_count: usize) -> usize {
    (0..call_count).filter(|_| call.reserve().is_ok()).count()
}

/// Runs `task` on `thread_count` threads that start simultaneously, and returns their results.
pub(crate) fn run_on_threads<T: Send>(thread_count: usize, task: impl Fn() -> T + Sync) -> Vec<T> {
    let start_barrier = Barrier::new(thread_count);
    let run_task = || {
        start_barrier.wait();
        task()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..thread_count).map(|_| scope.spawn(run_task)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Makes `call` 4,000 times on each of [`THREAD_COUNT`] threads, and returns the number of admitted calls. All admitted
/// calls stay in flight until every thread has finished.
pub(crate) fn count_concurrent_passes(call: Call<'_>) -> usize {
    let entries_by_thread = run_on_threads(THREAD_COUNT, || hold_entries(call, 4000));
    entries_by_thread.iter().map(Vec::len).sum()
}

/// Polls `future` once, and drops it.
pub(crate) fn poll_once<T>(future: impl Future<Output = T>) -> Poll<T> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}
