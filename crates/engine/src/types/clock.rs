//! Engine time: monotonic nanoseconds since the Unix epoch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

pub(crate) const MILLISECOND: u64 = 1_000_000;
pub(crate) const SECOND: u64 = 1_000 * MILLISECOND;

#[derive(Clone)]
pub(crate) enum Clock {
    /// The wall-clock time at startup, plus the monotonic time since then.
    System {
        tick_source: quanta::Clock,
        /// The nanoseconds in 2³² ticks. quanta's own conversion costs a function call.
        scale: u64,
        start_ticks: u64,
        start_nanos: u64,
    },
    Manual(ManualClock),
}

impl Clock {
    pub(crate) fn from_system() -> Self {
        let tick_source = quanta::Clock::new();
        Self::System {
            scale: tick_source.delta_as_nanos(0, 1 << 32),
            start_ticks: tick_source.raw(),
            start_nanos: read_wall_clock(),
            tick_source,
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        match self {
            Self::System { tick_source, scale, start_ticks, start_nanos } => {
                let elapsed_ticks = tick_source.raw().saturating_sub(*start_ticks);
                start_nanos + ((u128::from(elapsed_ticks) * u128::from(*scale)) >> 32) as u64
            }
            Self::Manual(clock) => clock.0.load(SeqCst),
        }
    }

    /// The whole seconds by which the wall clock has been adjusted since startup.
    pub(crate) fn wall_offset_seconds(&self) -> i64 {
        match self {
            Self::System { .. } => ((read_wall_clock() as f64 - self.now() as f64) / SECOND as f64).round() as i64,
            Self::Manual(_) => 0,
        }
    }
}

fn read_wall_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, to_nanos)
}

fn to_nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// Converts a response time to the unit in which response times are summed. A sum of nanoseconds would
/// overflow within weeks.
#[inline]
pub(crate) fn round_to_micros(elapsed_nanos: u64) -> u64 {
    (elapsed_nanos + 500) / 1000
}

/// A clock that advances only on request, for tests and simulations. Clones share their time.
///
/// It starts on a whole minute, 1,700,000,040 seconds after the Unix epoch.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<AtomicU64>);

impl ManualClock {
    const START_NANOS: u64 = 1_700_000_040 * SECOND;

    /// Creates a clock at the start time.
    pub fn new() -> Self {
        Self(Arc::new(AtomicU64::new(Self::START_NANOS)))
    }

    /// Advances the clock by `duration`.
    pub fn advance(&self, duration: Duration) {
        self.0.fetch_add(to_nanos(duration), SeqCst);
    }

    /// Advances the clock to `elapsed` after the start time, unless it is already later.
    pub fn advance_to(&self, elapsed: Duration) {
        self.0.fetch_max(Self::START_NANOS.saturating_add(to_nanos(elapsed)), SeqCst);
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}
