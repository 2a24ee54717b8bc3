//! Drives an engine with the lines of a trace, in virtual time.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tidegate_engine::{Arg, Engine, Entry, HostReading, ManualClock, Reservation};
use tidegate_rules::RuleSet;

use super::decision::Decision;
use super::trace::{TraceLine, convert_argument};

pub(super) struct Replay {
    engine: Engine,
    clock: ManualClock,
    now_ms: u64,
    /// The admitted calls that have not ended, in the order of their next events.
    pending_calls: BTreeMap<EventKey, PendingCall>,
}

/// Orders events by time, and simultaneous events by their call's line in the trace.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EventKey {
    time_ms: u64,
    line_number: usize,
}

struct PendingCall {
    stage: CallStage,
    response_time_ms: u64,
    is_error: bool,
}

enum CallStage {
    Waiting(Reservation),
    Running(Entry),
}

impl Replay {
    pub(super) fn new(rules: RuleSet, bucket_count: u32) -> Result<Self> {
        let clock = ManualClock::new();
        let engine = Engine::builder().clock(&clock).buckets(bucket_count).build()?;
        engine.load(rules);
        Ok(Self { engine, clock, now_ms: 0, pending_calls: BTreeMap::new() })
    }

    /// Advances to the time of `line` and applies it. Returns the decision on a call, or `None` for a host reading.
    pub(super) fn apply_line(&mut self, line: &TraceLine<'_>, line_number: usize) -> Result<Option<Decision>> {
        ensure!(
            line.time_ms >= self.now_ms,
            "`at` is {}, after a line with {}; sort the trace by `at`",
            line.time_ms,
            self.now_ms
        );
        self.advance_clock(line.time_ms);
        if let Some(resource) = &line.resource {
            return Ok(Some(self.submit_call(resource, line, line_number)));
        }
        let host = line.host.as_ref().context("a line needs `resource` or `host`")?;
        self.engine.set_host_reading(HostReading::new(host.cpu, host.load));
        Ok(None)
    }

    /// Asks the engine to admit the call of `line`, and schedules its start if it passes.
    fn submit_call(&mut self, resource: &str, line: &TraceLine<'_>, line_number: usize) -> Decision {
        let value_lists: Vec<Vec<Arg<'_>>> = line.args.iter().map(convert_argument).collect();
        let args: Vec<Arg<'_>> = value_lists.iter().map(|values| values.as_slice().into()).collect();
        let mut call = self
            .engine
            .call(resource)
            .origin(line.origin.as_deref().unwrap_or_default())
            .entrance(line.entrance.as_deref().unwrap_or_default())
            .args(&args)
            .count(line.permit_count.unwrap_or(1));
        if line.is_inbound.unwrap_or(true) {
            call = call.inbound();
        }
        let reservation = match call.reserve() {
            Ok(reservation) => reservation,
            Err(blocked) => return Decision::Block(blocked.kind()),
        };
        let wait_ms = round_to_millis(reservation.wait());
        let pending_call = PendingCall {
            stage: CallStage::Waiting(reservation),
            response_time_ms: line.response_time_ms.unwrap_or(0),
            is_error: line.is_error.unwrap_or(false),
        };
        self.pending_calls.insert(EventKey { time_ms: line.time_ms + wait_ms, line_number }, pending_call);
        Decision::Pass { wait_ms }
    }

    /// Advances the clock to `target_ms`. Each call that is due by then starts or ends at its scheduled time.
    fn advance_clock(&mut self, target_ms: u64) {
        while let Some(event) = self.pending_calls.first_entry()
            && event.key().time_ms <= target_ms
        {
            let (key, call) = event.remove_entry();
            self.clock.advance_to(Duration::from_millis(key.time_ms));
            match call.stage {
                CallStage::Waiting(reservation) => {
                    let end_key = EventKey { time_ms: key.time_ms.saturating_add(call.response_time_ms), ..key };
                    let running_call = PendingCall { stage: CallStage::Running(reservation.start()), ..call };
                    self.pending_calls.insert(end_key, running_call);
                }
                CallStage::Running(entry) if call.is_error => entry.fail(),
                CallStage::Running(entry) => entry.succeed(),
            }
        }
        self.now_ms = target_ms;
        self.clock.advance_to(Duration::from_millis(target_ms));
    }
}

fn round_to_millis(duration: Duration) -> u64 {
    (duration + Duration::from_micros(500)).as_millis() as u64
}
