//! The atomics through which calls and the planner of one rule communicate, so that a call needs no lock.

use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::slot::SlotTokens;

/// Only the current slot and the next slot can hold tokens.
pub(crate) const OPEN_SLOT_COUNT: usize = 2;

/// Returns the index of `slot` in an array of [`OPEN_SLOT_COUNT`] elements.
#[inline]
pub(crate) fn get_slot_index(slot: u64) -> usize {
    slot as usize % OPEN_SLOT_COUNT
}

/// The tokens of one rule, and the demand that calls have recorded since the last round.
#[derive(Default)]
pub(crate) struct LeaseCounters {
    /// The tokens of the even slot and of the odd slot. The planner adds tokens, and calls consume them.
    slots: [SlotTokens; OPEN_SLOT_COUNT],
    /// Whether the current slot needs more tokens. A call sets the flag, and the next round clears it.
    pub(crate) needs_refill: AtomicBool,
    /// The permits of the calls that found too few tokens and do not wait for a lease, since the last round.
    pub(crate) missed_permits: AtomicU64,
    /// The permits of the calls that started to wait for a lease since the last round.
    pub(crate) awaited_permits: AtomicU64,
    /// The largest permit count of one call since the last round, or 0 if no call had more than one permit.
    pub(crate) max_permit_count: AtomicU64,
    /// The cluster-wide limit of one window. A call with more permits can never pass, so it does not count as demand.
    pub(crate) total_limit: AtomicU64,
    /// Whether a call that cannot wait for a lease has ever found too few tokens.
    pub(crate) has_nonblocking_callers: AtomicBool,
}

impl LeaseCounters {
    /// Returns the counter that `slot` uses. It may still be assigned to an earlier slot.
    #[inline]
    pub(crate) fn get_slot_tokens(&self, slot: u64) -> &SlotTokens {
        &self.slots[get_slot_index(slot)]
    }

    /// Returns the counters of all open slots, in the order of [`get_slot_index`].
    pub(crate) fn slots(&self) -> &[SlotTokens; OPEN_SLOT_COUNT] {
        &self.slots
    }
}
