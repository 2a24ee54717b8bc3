//! A rate that starts low after an idle period and rises with traffic.
//!
//! Idle time accumulates tokens, and admitted calls consume them. Above the warning level, more stored
//! tokens mean a lower rate. The arithmetic follows Java's step by step, including the rounding.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::types::clock::SECOND;

pub(super) struct WarmUpCurve {
    /// The rate after the warm-up, in permits per second.
    max_rate: f64,
    warning_tokens: u64,
    max_tokens: u64,
    slope: f64,
    /// If fewer permits than this pass in a second, the rule cools down.
    cool_down_rate: u64,
}

#[derive(Default)]
pub(super) struct WarmUpState {
    /// The clock second that `rate_bits` applies to.
    epoch_second: AtomicU64,
    /// The current rate, as the bits of an `f64`.
    rate_bits: AtomicU64,
    /// Locked once per second.
    stored_tokens: Mutex<u64>,
}

impl WarmUpCurve {
    pub(super) fn new(max_rate: f64, period_seconds: u32, cold_factor: u32) -> Self {
        let period_seconds = f64::from(period_seconds);
        let cold_factor = u64::from(cold_factor);
        let warning_tokens = (period_seconds * max_rate) as u64 / (cold_factor - 1);
        let max_tokens =
            warning_tokens.saturating_add((2.0 * period_seconds * max_rate / (1.0 + cold_factor as f64)) as u64);
        let slope = (cold_factor as f64 - 1.0) / max_rate / (max_tokens - warning_tokens) as f64;
        // Java's value is 0 for a small `count`, so that such a rule never cools down there.
        let cool_down_rate = (max_rate as u64 / cold_factor).max(1);
        Self { max_rate, warning_tokens, max_tokens, slope, cool_down_rate }
    }

    /// Advances `state` to `now`, and returns the rate in permits per second. `count_previous_passes`
    /// returns the permits that passed in the previous second.
    pub(super) fn update_rate(
        &self,
        state: &WarmUpState,
        now: u64,
        count_previous_passes: impl FnOnce() -> u64,
    ) -> f64 {
        let current_second = now / SECOND;
        if current_second > state.epoch_second.load(SeqCst) {
            let mut stored_tokens = state.stored_tokens.lock();
            let elapsed_seconds = current_second.saturating_sub(state.epoch_second.load(SeqCst));
            if elapsed_seconds > 0 {
                *stored_tokens = self.refill_tokens(*stored_tokens, elapsed_seconds, count_previous_passes());
                state.rate_bits.store(self.compute_rate(*stored_tokens).to_bits(), SeqCst);
                state.epoch_second.store(current_second, SeqCst);
            }
        }
        f64::from_bits(state.rate_bits.load(SeqCst))
    }

    fn refill_tokens(&self, stored_tokens: u64, elapsed_seconds: u64, previous_passes: u64) -> u64 {
        let is_cooling_down = stored_tokens < self.warning_tokens || previous_passes < self.cool_down_rate;
        let refilled_tokens = if is_cooling_down {
            (stored_tokens as f64 + (elapsed_seconds * 1000) as f64 * self.max_rate / 1000.0) as u64
        } else {
            stored_tokens
        };
        refilled_tokens.min(self.max_tokens).saturating_sub(previous_passes)
    }

    fn compute_rate(&self, stored_tokens: u64) -> f64 {
        // The slope is undefined if the period is too short to store a token above the warning level.
        if stored_tokens < self.warning_tokens || self.max_tokens == self.warning_tokens {
            return self.max_rate;
        }
        let rate = (1.0 / ((stored_tokens - self.warning_tokens) as f64 * self.slope + 1.0 / self.max_rate)).next_up();
        // Below one permit per second no call would pass, so the rule would never warm up.
        rate.max(self.max_rate.min(1.0))
    }
}
