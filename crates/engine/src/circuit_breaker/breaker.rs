//! The state machine of a circuit breaker.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use tidegate_rules::Rule;
use tokio::sync::broadcast;

use crate::circuit_breaker::config::BreakerConfig;
use crate::circuit_breaker::outcome_window::{OutcomeCounts, OutcomeWindow};
use crate::circuit_breaker::state::{BreakerChange, BreakerState};
use crate::stats::sharded_total::ShardedTotal;
use crate::types::clock::Clock;
use crate::types::outcome::Outcome;

/// The value of `retry_at` while the circuit breaker is closed.
const CLOSED: u64 = 0;
/// The value of `retry_at` while a probe may start immediately.
const PROBE_IMMEDIATELY: u64 = 1;

/// A call is *healthy* if it counts as neither failed nor slow.
pub(crate) struct CircuitBreaker {
    /// The time at which the next probe may start, or `CLOSED`. Admission reads it without the lock.
    retry_at: AtomicU64,
    /// The end of the current bucket, while the circuit breaker is closed and its window has only healthy
    /// calls. Until then a healthy call cannot open the circuit breaker, so it is counted without the lock.
    fast_path_deadline: AtomicU64,
    /// The calls that were counted without the lock. Padded, because admission reads the adjacent fields.
    fast_path_calls: CachePadded<ShardedTotal>,
    config: BreakerConfig,
    machine: Mutex<StateMachine>,
    resource: Arc<str>,
    pub(crate) rule: Arc<Rule>,
    pub(crate) clock: Clock,
    change_sender: broadcast::Sender<BreakerChange>,
}

#[derive(Default)]
struct StateMachine {
    state: BreakerState,
    window: OutcomeWindow,
    /// The value of `fast_path_calls` when those calls were last added to `window`.
    merged_fast_path_calls: u64,
    probe_outcomes: OutcomeCounts,
    /// The number of probes that may still start in this round. In case probes never finish, another round
    /// starts if a whole open duration elapses without a decision.
    remaining_probes: u32,
    /// The number of the latest round. Each probe carries the number of its round.
    probe_round: u64,
    /// Rounds up to this one started before the last decision, so their results are ignored. The results of
    /// all later rounds count: otherwise a resource whose response time exceeds the open duration could
    /// never close its circuit breaker.
    last_stale_round: u64,
}

impl CircuitBreaker {
    pub(crate) fn new(
        config: impl Into<BreakerConfig>,
        resource: Arc<str>,
        rule: &Arc<Rule>,
        clock: &Clock,
        change_sender: &broadcast::Sender<BreakerChange>,
    ) -> Arc<Self> {
        Arc::new(Self {
            retry_at: AtomicU64::new(CLOSED),
            fast_path_deadline: AtomicU64::new(0),
            fast_path_calls: CachePadded::default(),
            config: config.into(),
            machine: Mutex::default(),
            resource,
            rule: Arc::clone(rule),
            clock: clock.clone(),
            change_sender: change_sender.clone(),
        })
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.retry_at() == CLOSED
    }

    /// The time before which the circuit breaker blocks every call.
    #[inline]
    pub(crate) fn retry_at(&self) -> u64 {
        self.retry_at.load(Acquire)
    }

    pub(crate) fn state(&self) -> BreakerState {
        self.machine.lock().state
    }

    /// Admits a call. Returns the probe round if the call is a probe, and `None` if the circuit breaker
    /// is closed. For a blocked call, the error is the time at which to retry.
    #[inline]
    pub(crate) fn try_admit(&self, now: u64) -> Result<Option<u64>, u64> {
        match self.retry_at() {
            CLOSED => Ok(None),
            retry_at if now < retry_at => Err(retry_at),
            _ => self.try_admit_probe(now),
        }
    }

    fn try_admit_probe(&self, now: u64) -> Result<Option<u64>, u64> {
        let machine = &mut *self.machine.lock();
        match self.retry_at() {
            CLOSED => Ok(None),
            retry_at if now < retry_at => Err(retry_at),
            _ => {
                if machine.remaining_probes == 0 {
                    machine.probe_round += 1;
                    machine.remaining_probes = self.config.probes_per_round;
                }
                machine.remaining_probes -= 1;
                let retry_at =
                    if machine.remaining_probes > 0 { PROBE_IMMEDIATELY } else { now + self.config.open_nanos };
                self.set_state(machine, BreakerState::HalfOpen, retry_at);
                Ok(Some(machine.probe_round))
            }
        }
    }

    /// Records the end of a call. `probe_round` is the value that [`try_admit`](Self::try_admit) returned.
    #[inline]
    pub(crate) fn record_outcome(&self, probe_round: Option<u64>, outcome: Outcome, elapsed_nanos: u64, now: u64) {
        match (self.config.classify_outcome(outcome, elapsed_nanos), probe_round) {
            (None, None) => {}
            (Some(call), None) if call.is_healthy() && now < self.fast_path_deadline.load(Acquire) => {
                self.fast_path_calls.add_one();
            }
            (call, _) => self.record_with_lock(call, probe_round, now),
        }
    }

    /// `call` is `None` if the outcome of the call does not count.
    fn record_with_lock(&self, call: Option<OutcomeCounts>, probe_round: Option<u64>, now: u64) {
        let machine = &mut *self.machine.lock();
        match (call, probe_round.filter(|round| *round > machine.last_stale_round)) {
            (Some(call), Some(_)) => self.record_probe(machine, call, now),
            (None, Some(round)) if round == machine.probe_round => self.release_probe(machine),
            (Some(call), None) if machine.state == BreakerState::Closed => self.record_in_window(machine, call, now),
            _ => {}
        }
    }

    fn record_probe(&self, machine: &mut StateMachine, call: OutcomeCounts, now: u64) {
        machine.probe_outcomes += call;
        if machine.probe_outcomes.calls < self.config.required_probe_results {
            return;
        }
        if self.config.should_reopen(machine.probe_outcomes) {
            self.open_circuit(machine, now);
        } else {
            self.close_circuit(machine);
        }
    }

    /// Lets another call replace a probe whose outcome does not count.
    fn release_probe(&self, machine: &mut StateMachine) {
        machine.remaining_probes += 1;
        let is_round_unused = machine.remaining_probes == self.config.probes_per_round;
        let state = if is_round_unused { BreakerState::Open } else { BreakerState::HalfOpen };
        self.set_state(machine, state, PROBE_IMMEDIATELY);
    }

    fn record_in_window(&self, machine: &mut StateMachine, call: OutcomeCounts, now: u64) {
        let fast_path_calls = self.fast_path_calls.sum_shards();
        let unmerged_calls = fast_path_calls - machine.merged_fast_path_calls;
        machine.merged_fast_path_calls = fast_path_calls;

        let window_size = self.config.window_size;
        let counts = machine.window.record_calls(window_size, unmerged_calls, call, now);
        let fast_path_deadline = if counts.is_healthy() { machine.window.bucket_end(window_size) } else { 0 };
        self.fast_path_deadline.store(fast_path_deadline, Release);
        if self.config.should_open(counts) {
            self.open_circuit(machine, now);
        }
    }

    #[cold]
    fn open_circuit(&self, machine: &mut StateMachine, now: u64) {
        self.reset_outcomes(machine);
        self.set_state(machine, BreakerState::Open, now + self.config.open_nanos);
    }

    #[cold]
    fn close_circuit(&self, machine: &mut StateMachine) {
        self.reset_outcomes(machine);
        self.set_state(machine, BreakerState::Closed, CLOSED);
    }

    /// Discards the recorded outcomes, and marks every started probe round as stale.
    fn reset_outcomes(&self, machine: &mut StateMachine) {
        *machine = StateMachine {
            state: machine.state,
            merged_fast_path_calls: self.fast_path_calls.sum_shards(),
            probe_round: machine.probe_round,
            last_stale_round: machine.probe_round,
            ..StateMachine::default()
        };
    }

    #[cold]
    fn set_state(&self, machine: &mut StateMachine, state: BreakerState, retry_at: u64) {
        self.retry_at.store(retry_at, Release);
        let previous_state = std::mem::replace(&mut machine.state, state);
        if previous_state != state {
            // Sending under the lock keeps the changes in order. It fails only if there is no receiver.
            let _ = self.change_sender.send(BreakerChange {
                resource: Arc::clone(&self.resource),
                rule: Arc::clone(&self.rule),
                from: previous_state,
                to: state,
            });
        }
    }
}
