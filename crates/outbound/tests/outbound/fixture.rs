//! Engines for the tests.

use std::time::Duration;

use tidegate_engine::{Engine, ManualClock};
use tidegate_rules::Decoder;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) fn load_rules(engine: &Engine, rules: &str) {
    engine.load(Decoder::new().decode(rules.as_bytes()).unwrap().rules);
}

/// Creates an engine whose clock never advances.
pub(crate) fn create_engine(rules: &str) -> Engine {
    create_engine_with_clock(rules, &ManualClock::new())
}

pub(crate) fn create_engine_with_clock(rules: &str, clock: &ManualClock) -> Engine {
    let engine = Engine::builder().clock(clock).build().unwrap();
    load_rules(&engine, rules);
    engine
}
