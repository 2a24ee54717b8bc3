//! Slots, and the lock-free counter of the tokens that are leased for one slot.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// The length of a slot. Slot `n` starts at `n * SLOT_NANOS` on Redis's clock, so all instances agree on the
/// boundaries.
pub(crate) const SLOT_NANOS: u64 = 100_000_000;

const TOKEN_MASK: u64 = (1 << 40) - 1;
const EXHAUSTED_FLAG: u64 = 1 << 40;
const SLOT_SHIFT: u32 = 41;

/// The tokens that this instance holds for one slot.
#[derive(Default)]
pub(crate) struct SlotTokens {
    /// Three fields in one atomic, so that one compare-and-swap both checks the slot and consumes tokens:
    ///
    /// | Bits | Field |
    /// |---|---|
    /// | 0 to 39 | The number of tokens |
    /// | 40 | Set if the cluster has no more tokens for the slot |
    /// | 41 to 63 | The low bits of the slot number |
    packed: AtomicU64,
    /// A quarter of the latest grant. See [`Self::is_refill_due`].
    refill_threshold: AtomicU64,
}

/// The state of a [`SlotTokens`] at one instant.
#[derive(Clone, Copy)]
pub(crate) struct TokenBalance {
    pub(crate) token_count: u64,
    /// Whether Redis has reported that the cluster has no more tokens for the slot.
    pub(crate) is_exhausted: bool,
}

impl TokenBalance {
    /// Decodes `packed`. The balance is empty if `packed` belongs to a slot other than `slot`.
    #[inline]
    fn from_packed(packed: u64, slot: u64) -> Self {
        let is_same_slot = (packed ^ (slot << SLOT_SHIFT)) >> SLOT_SHIFT == 0;
        let packed = if is_same_slot { packed } else { 0 };
        Self { token_count: packed & TOKEN_MASK, is_exhausted: packed & EXHAUSTED_FLAG != 0 }
    }
}

impl SlotTokens {
    /// Assigns the counter to `slot`, with no tokens. Returns the number of tokens that it held before.
    pub(crate) fn reset_to_slot(&self, slot: u64) -> u64 {
        self.packed.swap(slot << SLOT_SHIFT, SeqCst) & TOKEN_MASK
    }

    /// The number of tokens, whichever slot they belong to.
    pub(crate) fn token_count(&self) -> u64 {
        self.packed.load(SeqCst) & TOKEN_MASK
    }

    /// Returns the balance that a call in `slot` can use.
    #[inline]
    pub(crate) fn load_balance(&self, slot: u64) -> TokenBalance {
        TokenBalance::from_packed(self.packed.load(SeqCst), slot)
    }

    /// Adds the tokens of a grant. Once set, the exhausted flag stays set until the counter is reset.
    pub(crate) fn add_tokens(&self, granted: TokenBalance) {
        self.refill_threshold.store(granted.token_count / 4, Relaxed);
        let exhausted_flag = if granted.is_exhausted { EXHAUSTED_FLAG } else { 0 };
        self.packed.update(SeqCst, SeqCst, |packed| {
            let token_count = ((packed & TOKEN_MASK) + granted.token_count).min(TOKEN_MASK);
            (packed & !TOKEN_MASK) | exhausted_flag | token_count
        });
    }

    /// Consumes `permit_count` tokens of `slot`. Returns the remaining balance, or as the error the balance that was
    /// too small.
    #[inline]
    pub(crate) fn try_consume_tokens(&self, slot: u64, permit_count: u64) -> Result<TokenBalance, TokenBalance> {
        let result = self.packed.try_update(SeqCst, SeqCst, |packed| {
            let has_enough_tokens = TokenBalance::from_packed(packed, slot).token_count >= permit_count;
            has_enough_tokens.then(|| packed - permit_count)
        });
        match result {
            Ok(previous) => Ok(TokenBalance::from_packed(previous - permit_count, slot)),
            Err(current) => Err(TokenBalance::from_packed(current, slot)),
        }
    }

    /// Whether one more call of `permit_count` permits would take `remaining` below the refill threshold, while the
    /// cluster may still have tokens. Refilling that early lets the tokens arrive before a call has to wait for them.
    #[inline]
    pub(crate) fn is_refill_due(&self, remaining: TokenBalance, permit_count: u64) -> bool {
        remaining.token_count < self.refill_threshold.load(Relaxed) + permit_count && !remaining.is_exhausted
    }
}
