//! The console's wall clock.

use std::time::SystemTime;

/// Returns the number of whole seconds since the Unix epoch.
pub(crate) fn get_epoch_second() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
