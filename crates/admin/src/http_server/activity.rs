//! What a connection is waiting for, and for how long. The stall timeout and the eviction order depend on it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A transfer that is slower than this accumulates stall time, so occasional bytes do not keep a connection open.
const MIN_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// Waiting for a complete request head, or for the peer to close the connection.
    Idle,
    ReadingBody,
    /// The server is working, and does not wait for the peer.
    Processing,
    WritingResponse,
}

/// The time that a connection has waited for its peer.
pub(super) struct Stall {
    /// Whether the connection has no request in progress.
    pub(super) is_idle: bool,
    pub(super) duration: Duration,
}

pub(super) struct Activity(Mutex<PhaseTimer>);

struct PhaseTimer {
    phase: Phase,
    /// The start of the phase, advanced by the time that its bytes would take at `MIN_BYTES_PER_SECOND`.
    stall_start: Instant,
}

impl PhaseTimer {
    fn start(phase: Phase) -> Self {
        Self { phase, stall_start: Instant::now() }
    }
}

impl Activity {
    pub(super) fn new(phase: Phase) -> Self {
        Self(Mutex::new(PhaseTimer::start(phase)))
    }

    pub(super) fn start_phase(&self, phase: Phase) {
        *self.0.lock() = PhaseTimer::start(phase);
    }

    /// Starts `next_phase` if the current phase is `finished_phase`.
    pub(super) fn finish_phase(&self, finished_phase: Phase, next_phase: Phase) {
        let mut timer = self.0.lock();
        if timer.phase == finished_phase {
            *timer = PhaseTimer::start(next_phase);
        }
    }

    /// Reduces the stall time for `byte_count` transferred bytes, if the current phase is `phase`.
    pub(super) fn record_transfer(&self, phase: Phase, byte_count: usize) {
        let mut timer = self.0.lock();
        if timer.phase == phase {
            let credit = Duration::from_secs_f64(byte_count as f64 / MIN_BYTES_PER_SECOND);
            timer.stall_start = Instant::now().min(timer.stall_start + credit);
        }
    }

    /// Returns the current stall. Its duration is zero while the server is processing a request.
    pub(super) fn measure_stall(&self) -> Stall {
        let timer = self.0.lock();
        let duration = if timer.phase == Phase::Processing { Duration::ZERO } else { timer.stall_start.elapsed() };
        Stall { is_idle: timer.phase == Phase::Idle, duration }
    }
}
