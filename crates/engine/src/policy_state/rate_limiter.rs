//! A fixed-window rate limiter that counts as Resilience4j does.

use std::sync::Arc;

use tidegate_rules::RateLimit;

use crate::context::{CacheBound, EngineContext};
use crate::types::clock::MILLISECOND;
use crate::value_cache::{Evictable, ValueCache};

/// The current period of each identifier value.
#[derive(Clone)]
pub(crate) struct RateLimiter(Arc<ValueCache<Period>>);

struct Period {
    start: u64,
    /// The permits granted for this period and, to waiting calls, for later periods.
    granted_permits: u64,
}

impl Evictable for Period {
    fn is_evictable(&self) -> bool {
        true
    }
}

impl RateLimiter {
    pub(super) fn new(limit: &RateLimit, engine: &EngineContext) -> Self {
        let period_seconds = limit.limit_refresh_period.div_ceil(1000) as u32;
        Self(engine.create_value_cache(CacheBound::Capacity, period_seconds))
    }

    /// Reserves a permit for the value `fingerprint`, and returns the nanoseconds to wait for it. If that
    /// wait exceeds the policy's timeout, the error is the nanoseconds until it no longer does.
    pub(crate) fn reserve_permit(&self, limit: &RateLimit, fingerprint: u64, now: u64) -> Result<u64, u64> {
        let rate = u64::from(limit.rate);
        let period_nanos = limit.limit_refresh_period * MILLISECOND;
        let create_period = || Period { start: now, granted_permits: 0 };
        self.0.update_or_insert(fingerprint, now, create_period, |period| {
            let elapsed_periods = now.saturating_sub(period.start) / period_nanos;
            period.start += elapsed_periods * period_nanos;
            period.granted_permits = period.granted_permits.saturating_sub(elapsed_periods.saturating_mul(rate));
            let wait_nanos = if period.granted_permits < rate {
                0
            } else {
                period.start + period.granted_permits / rate * period_nanos - now
            };
            let timeout_nanos = limit.timeout_duration * MILLISECOND;
            if wait_nanos > timeout_nanos {
                return Err(wait_nanos - timeout_nanos);
            }
            period.granted_permits += 1;
            Ok(wait_nanos)
        })
    }
}
