//! One table row, and the ways to measure it.

use crate::measure::{create_loop_benchmark, measure_median, measure_once};

pub(super) struct Case {
    pub(super) label: &'static str,
    pub(super) typical_size: usize,
    /// Returns the duration in nanoseconds at the given size.
    pub(super) measure_size: fn(usize) -> f64,
}

impl Case {
    pub(super) const fn new(label: &'static str, typical_size: usize, measure_size: fn(usize) -> f64) -> Self {
        Self { label, typical_size, measure_size }
    }
}

/// Returns the median nanoseconds of individually timed runs of `operation`. If the first run takes more than one
/// second, it is the only sample.
pub(super) fn measure_operation<T>(mut operation: impl FnMut() -> T) -> f64 {
    let first_duration_ns = measure_once(&mut operation);
    if first_duration_ns > 1e9 { first_duration_ns } else { measure_median(Box::new(|| measure_once(&mut operation))) }
}

/// Returns the median nanoseconds per iteration of a loop that calls `operation`.
pub(super) fn measure_loop(operation: impl Fn(usize) + Sync) -> f64 {
    measure_median(create_loop_benchmark(1, operation))
}

/// Runs `future` on the runtime that the group has entered.
pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}
