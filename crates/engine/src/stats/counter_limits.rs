//! The limits that a counter enforces while it counts a call.

use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::rule_id::RuleId;

/// A limit, and the rule that sets it.
#[derive(Clone, Copy)]
pub(crate) struct CounterLimit {
    pub(super) max: u64,
    pub(super) rule_id: RuleId,
}

impl CounterLimit {
    const NONE: Self = Self { max: u64::MAX, rule_id: 0 };

    /// Replaces the limit if `max` is lower.
    pub(crate) fn lower_to(&mut self, max: u64, rule_id: RuleId) {
        if max < self.max {
            *self = Self { max, rule_id };
        }
    }
}

/// All limits that apply to one call in one counter.
#[derive(Clone, Copy)]
pub(crate) struct CounterLimits {
    /// Limits the permits in the sliding window, including the permits of the call.
    pub(crate) passes: CounterLimit,
    /// Limits the calls in flight plus the permits of the call, as flow rules do.
    pub(crate) in_flight: CounterLimit,
    /// Limits the calls in flight excluding the call, as system rules do.
    pub(crate) others_in_flight: CounterLimit,
}

impl CounterLimits {
    pub(crate) const NONE: Self =
        Self { passes: CounterLimit::NONE, in_flight: CounterLimit::NONE, others_in_flight: CounterLimit::NONE };

    #[inline]
    pub(crate) fn has_any_limit(&self) -> bool {
        self.passes.max != u64::MAX || self.has_concurrency_limit()
    }

    #[inline]
    pub(super) fn has_concurrency_limit(&self) -> bool {
        self.in_flight.max & self.others_in_flight.max != u64::MAX
    }
}

impl Default for CounterLimits {
    fn default() -> Self {
        Self::NONE
    }
}

/// The error for a call that would exceed a [`CounterLimit`].
pub(crate) struct LimitExceeded {
    pub(super) rule_id: RuleId,
    pub(super) retry_after_nanos: u64,
}

impl LimitExceeded {
    #[inline]
    pub(crate) fn into_cause(self, kind: BlockKind) -> BlockCause {
        BlockCause { retry_after_nanos: self.retry_after_nanos, ..BlockCause::new(kind, self.rule_id) }
    }
}
