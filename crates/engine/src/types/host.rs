//! The host metrics that system rules read.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One sample of the host's metrics. A limit on a metric that is `None` blocks no call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct HostReading {
    /// The CPU usage, from 0 to 1.
    pub cpu: Option<f64>,
    /// The one-minute load average.
    pub load: Option<f64>,
}

impl HostReading {
    /// Creates a reading of the CPU usage, from 0 to 1, and the load average. `None` means unknown.
    pub fn new(cpu: Option<f64>, load: Option<f64>) -> Self {
        Self { cpu, load }
    }
}

/// The latest reading, as the bits of two floats. An unknown metric is stored as 0, which exceeds no limit.
#[derive(Default)]
pub(crate) struct HostMetrics {
    cpu_usage_bits: AtomicU64,
    load_average_bits: AtomicU64,
}

impl HostMetrics {
    pub(crate) fn store_reading(&self, reading: HostReading) {
        self.cpu_usage_bits.store(reading.cpu.unwrap_or_default().to_bits(), Relaxed);
        self.load_average_bits.store(reading.load.unwrap_or_default().to_bits(), Relaxed);
    }

    #[inline]
    pub(crate) fn cpu_usage(&self) -> f64 {
        f64::from_bits(self.cpu_usage_bits.load(Relaxed))
    }

    #[inline]
    pub(crate) fn load_average(&self) -> f64 {
        f64::from_bits(self.load_average_bits.load(Relaxed))
    }
}
