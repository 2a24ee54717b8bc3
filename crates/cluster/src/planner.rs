//! Tracks what one rule has leased and used, estimates its demand, and decides what each round requests.

use std::mem;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::counters::{LeaseCounters, OPEN_SLOT_COUNT, get_slot_index};
use crate::protocol::{Grant, MILLITOKENS_PER_TOKEN, Operation, QuotaConfig, ScriptEntry};
use crate::slot::{SLOT_NANOS, TokenBalance};

/// The minimum expected use of a lease, in tokens. Redis rounds the expected use up to one whole call, so a rule with
/// almost no traffic still gets a token, which is charged as if it had a 1% probability of being used.
const MIN_EXPECTED_TOKENS: f64 = 0.01;
/// The weight of the latest slot in the exponentially weighted moving average of the demand.
const EWMA_WEIGHT: f64 = 0.3;
/// A lease request is for up to this multiple of the demand, as a margin for random variation.
const HEADROOM_FACTOR: f64 = 2.0;
/// The constant part of that margin, which matters when the demand is near zero.
const HEADROOM_TOKENS: f64 = 2.0;
/// The maximum number of slots over which one sample of the demand is averaged, if renewals were skipped.
const MAX_SAMPLE_SLOTS: u64 = 10;
/// Renewal stops this many slots (two seconds) after the last call.
const IDLE_TIMEOUT_SLOTS: u64 = 20;
/// The idle timeout (ten minutes) of a rule with nonblocking callers, whose calls are blocked if no token is local.
const NONBLOCKING_IDLE_TIMEOUT_SLOTS: u64 = 6000;
/// After this many slots of smaller calls, a large call no longer determines the call size.
const CALL_SIZE_EXPIRY_SLOTS: u64 = 50;

/// The inputs of one round that are the same for all rules.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    /// The estimate of Redis's clock at the start of the round, in nanoseconds.
    pub(crate) redis_time: u64,
    pub(crate) instance_count: u64,
    /// Whether the round also requests the leases of the next slot.
    pub(crate) is_renewal: bool,
}

impl Round {
    /// The slot in which the round starts.
    pub(crate) fn slot(self) -> u64 {
        self.redis_time / SLOT_NANOS
    }
}

/// The accounting of one slot. A slot can receive several grants: one renewal and any number of refills.
#[derive(Clone, Copy)]
struct SlotUsage {
    slot: u64,
    granted_tokens: u64,
    /// The tokens that calls had consumed at the last round.
    used_tokens: u64,
    /// The charges of all grants, corrected by the settlements so far.
    charged_millitokens: i64,
}

/// The permit count of the largest recent call.
#[derive(Default)]
struct CallSize {
    permit_count: u64,
    /// The slot in which a call of this size was last observed.
    observed_slot: u64,
}

/// The state of one rule that only rounds and rule swaps access. Calls use [`LeaseCounters`] instead.
#[derive(Default)]
pub(crate) struct LeasePlanner {
    pub(crate) config: QuotaConfig,
    /// The usage of each open slot, indexed like the token counters.
    usages: [Option<SlotUsage>; OPEN_SLOT_COUNT],
    /// The moving average of the demand, in permits per slot.
    average_demand: f64,
    /// The permits that calls have consumed or missed since the last renewal.
    recent_demand: u64,
    /// The slot that the last renewal was for.
    renewed_slot: u64,
    /// The latest slot in which a round observed demand.
    last_call_slot: Option<u64>,
    call_size: CallSize,
}

impl LeasePlanner {
    /// Passes this rule's entries for `round` to `add_entry`: first the settlements, so that their refunds are
    /// available to the leases, then a refill of the current slot, then the renewal for the next slot.
    pub(crate) fn plan_round(
        &mut self,
        counters: &LeaseCounters,
        round: Round,
        mut add_entry: impl FnMut(ScriptEntry),
    ) {
        let slot = round.slot();
        counters.total_limit.store(self.config.compute_total_limit(round.instance_count), Relaxed);
        self.update_call_size(counters, slot);

        let config = self.config;
        let call_size = self.call_size.permit_count;
        let mut add_operation = |slot, operation| add_entry(ScriptEntry { config, slot, call_size, operation });

        let needs_refill = counters.needs_refill.swap(false, SeqCst);
        let awaited_permits = counters.awaited_permits.swap(0, SeqCst);
        let missed_permits = counters.missed_permits.swap(0, SeqCst);
        let consumed_permits = self.settle_slots(counters, slot, &mut add_operation);

        // Awaited permits are not demand yet: a waiting call is counted when it retries.
        let demand = missed_permits + consumed_permits;
        self.recent_demand += demand;
        if demand > 0 || needs_refill {
            self.last_call_slot = Some(slot);
        }

        if needs_refill {
            add_operation(slot, self.plan_refill(counters, round, awaited_permits));
        }
        if round.is_renewal
            && let Some(renewal) = self.plan_renewal(counters, slot)
        {
            add_operation(slot + 1, renewal);
        }
    }

    /// Makes the tokens of `grant` available to the calls of `slot`, if that slot is still open.
    pub(crate) fn apply_grant(&mut self, counters: &LeaseCounters, slot: u64, grant: Grant) {
        let Grant { token_count, charged_millitokens, is_exhausted } = grant;
        if let Some(usage) = &mut self.usages[get_slot_index(slot)]
            && usage.slot == slot
            && (token_count > 0 || is_exhausted)
        {
            usage.granted_tokens += token_count;
            usage.charged_millitokens += charged_millitokens;
            counters.get_slot_tokens(slot).add_tokens(TokenBalance { token_count, is_exhausted });
        }
    }

    /// Raises the call size at once, but lowers it only after [`CALL_SIZE_EXPIRY_SLOTS`] of smaller calls.
    fn update_call_size(&mut self, counters: &LeaseCounters, slot: u64) {
        let permit_count = counters.max_permit_count.swap(0, Relaxed).max(1);
        let expiry_slot = self.call_size.observed_slot + CALL_SIZE_EXPIRY_SLOTS;
        let is_expired = self.last_call_slot.is_some_and(|last_call_slot| last_call_slot > expiry_slot);
        if permit_count >= self.call_size.permit_count || is_expired {
            self.call_size = CallSize { permit_count, observed_slot: slot };
        }
    }

    /// Adds a settlement for each slot whose use differs from its charge, and closes the slots that have ended.
    /// Returns the number of tokens that calls have consumed since the last round.
    fn settle_slots(
        &mut self,
        counters: &LeaseCounters,
        current_slot: u64,
        mut add_operation: impl FnMut(u64, Operation),
    ) -> u64 {
        let mut consumed_tokens = 0;
        for (open_usage, tokens) in self.usages.iter_mut().zip(counters.slots()) {
            let Some(usage) = open_usage else { continue };
            let has_ended = !(current_slot..=current_slot + 1).contains(&usage.slot);
            // The reset removes the unused tokens atomically, so no call can consume a token that is refunded.
            let unused_tokens = if has_ended { tokens.reset_to_slot(0) } else { tokens.token_count() };
            let used_tokens = usage.granted_tokens.saturating_sub(unused_tokens);
            consumed_tokens += used_tokens - usage.used_tokens;
            usage.used_tokens = used_tokens;

            // Use beyond the charge is reported at once. A refund has to wait until no call can use the tokens.
            let excess_millitokens = used_tokens as i64 * MILLITOKENS_PER_TOKEN - usage.charged_millitokens;
            if excess_millitokens > 0 || (has_ended && excess_millitokens < 0) {
                usage.charged_millitokens += excess_millitokens;
                add_operation(usage.slot, Operation::Settle { excess_millitokens });
            }
            if has_ended {
                *open_usage = None;
            }
        }
        consumed_tokens
    }

    /// Requests tokens for the waiting calls and for the remainder of the current slot.
    fn plan_refill(&mut self, counters: &LeaseCounters, round: Round, awaited_permits: u64) -> Operation {
        self.open_slot(counters, round.slot());
        let local_tokens = counters.get_slot_tokens(round.slot()).token_count();
        let remaining_fraction = 1.0 - (round.redis_time % SLOT_NANOS) as f64 / SLOT_NANOS as f64;
        let remaining_demand = awaited_permits as f64 + self.average_demand * remaining_fraction;
        let expected_tokens = (remaining_demand - local_tokens as f64).max(MIN_EXPECTED_TOKENS);
        // The headroom grows with the recent demand, so a sudden increase in traffic needs few refills.
        let max_tokens = expected_tokens + HEADROOM_FACTOR * self.recent_demand as f64 + HEADROOM_TOKENS;
        Operation::Lease { expected_tokens, max_tokens }
    }

    /// Updates the average demand, once per slot, and requests tokens for the slot after `current_slot`. Returns
    /// `None` if that slot was already renewed or the rule is idle.
    fn plan_renewal(&mut self, counters: &LeaseCounters, current_slot: u64) -> Option<Operation> {
        let next_slot = current_slot + 1;
        if self.renewed_slot == next_slot {
            return None;
        }
        let elapsed_slots = next_slot.saturating_sub(self.renewed_slot).clamp(1, MAX_SAMPLE_SLOTS);
        let latest_demand = mem::take(&mut self.recent_demand) as f64 / elapsed_slots as f64;
        self.average_demand += EWMA_WEIGHT * (latest_demand - self.average_demand);
        self.renewed_slot = next_slot;

        let has_nonblocking_callers = counters.has_nonblocking_callers.load(Relaxed);
        let idle_timeout = if has_nonblocking_callers { NONBLOCKING_IDLE_TIMEOUT_SLOTS } else { IDLE_TIMEOUT_SLOTS };
        if self.last_call_slot.is_none_or(|last_call_slot| last_call_slot.abs_diff(current_slot) >= idle_timeout) {
            return None;
        }
        self.open_slot(counters, next_slot);
        Some(Operation::Lease {
            expected_tokens: self.average_demand.max(MIN_EXPECTED_TOKENS),
            max_tokens: HEADROOM_FACTOR * self.average_demand.max(latest_demand) + HEADROOM_TOKENS,
        })
    }

    /// Starts the accounting of `slot` and assigns a token counter to it, unless the slot is already open.
    fn open_slot(&mut self, counters: &LeaseCounters, slot: u64) {
        let usage = &mut self.usages[get_slot_index(slot)];
        if usage.is_none() {
            counters.get_slot_tokens(slot).reset_to_slot(slot);
            *usage = Some(SlotUsage { slot, granted_tokens: 0, used_tokens: 0, charged_millitokens: 0 });
        }
    }
}
