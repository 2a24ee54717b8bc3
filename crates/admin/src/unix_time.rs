//! Conversions from `SystemTime` to Unix time. A time before the epoch converts to zero.

use std::time::{Duration, SystemTime};

pub(crate) fn to_unix_duration(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn to_unix_seconds(time: SystemTime) -> u64 {
    to_unix_duration(time).as_secs()
}
