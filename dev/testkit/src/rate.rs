//! Calls at a constant rate, counted by wall-clock second.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// Returns the whole seconds since the Unix epoch.
///
/// # Panics
///
/// Panics if the system clock is before the Unix epoch.
pub fn get_epoch_second() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// Calls `call` at even intervals, `rate` times per second, during `epoch_seconds`.
///
/// Returns, for each of those seconds, the number of calls that returned `true` in it.
///
/// # Panics
///
/// Panics if the system clock is before the Unix epoch.
pub async fn call_at_rate(rate: f64, epoch_seconds: Range<u64>, call: impl AsyncFn() -> bool) -> Vec<u64> {
    let first_second = epoch_seconds.start;
    let start_delay = Duration::from_secs(first_second).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap());
    let start_time = Instant::now() + start_delay;
    let mut pass_counts = vec![0; epoch_seconds.count()];
    let call_count = (rate * pass_counts.len() as f64) as u64;
    for call_index in 0..call_count {
        let scheduled_time = start_time + Duration::from_secs_f64(call_index as f64 / rate);
        if scheduled_time > Instant::now() {
            tokio::time::sleep_until(scheduled_time).await;
        }
        if call().await
            && let Some(pass_count) = pass_counts.get_mut(get_epoch_second().saturating_sub(first_second) as usize)
        {
            *pass_count += 1;
        }
    }
    pass_counts
}
