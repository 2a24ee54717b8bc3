//! An admitted call, and the release of its permits when it ends.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::Guard;

use crate::checks::resource_checks::ResourceChecks;
use crate::held_permits::{HeldPermit, PermitList};
use crate::plan::Plan;
use crate::types::outcome::{Outcome, Verdict};

/// An admitted call. The call is in flight until the entry is dropped.
///
/// Dropping the entry records a success, or a failure if the thread is panicking.
#[must_use = "the call ends when its entry is dropped"]
pub struct Entry {
    /// The plan that admitted the call also records its end, even after a swap.
    plan: Guard<Arc<Plan>>,
    pub(crate) started_at: u64,
    permits: EntryPermits,
    pub(crate) outcome_on_drop: Outcome,
}

impl Entry {
    #[inline]
    pub(crate) fn new(plan: Guard<Arc<Plan>>, started_at: u64, permits: EntryPermits) -> Self {
        Self { plan, started_at, permits, outcome_on_drop: Outcome::Success }
    }

    /// Ends a linked entry with the `outcome` and the start time of the entry that holds it.
    fn end_linked_call(mut self, outcome: Outcome, started_at: u64) {
        self.outcome_on_drop = outcome;
        self.started_at = started_at;
    }

    /// Ends the call as a success.
    #[inline]
    pub fn succeed(mut self) {
        self.outcome_on_drop = Outcome::Success;
    }

    /// Ends the call as a failure, which circuit breakers count.
    #[inline]
    pub fn fail(mut self) {
        self.outcome_on_drop = Outcome::Failure;
    }

    /// Ends the call without counting it as completed. Use this method for a result that indicates nothing
    /// about the health of the resource.
    #[inline]
    pub fn ignore(mut self) {
        self.outcome_on_drop = Outcome::Ignored;
    }

    /// Sets the `verdict` that is recorded when the entry is dropped.
    #[inline]
    pub fn record(&mut self, verdict: Verdict) {
        self.outcome_on_drop = verdict.into();
    }

    /// Makes a drop without a verdict record a cancellation. Use this method in a future that may be dropped
    /// before it completes.
    ///
    /// A cancelled call counts as slow if it had already exceeded the slow-call threshold. Otherwise it is
    /// not counted. It never closes a circuit breaker.
    #[inline]
    pub fn cancel_on_drop(mut self) -> Self {
        self.outcome_on_drop = Outcome::Cancelled;
        self
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        let plan = &**self.plan;
        let now = plan.rules.engine.clock.now();
        let elapsed_nanos = now.saturating_sub(self.started_at);
        let has_panicked = self.outcome_on_drop != Outcome::Ignored && std::thread::panicking();
        let outcome = if has_panicked { Outcome::Failure } else { self.outcome_on_drop };
        if let Some(history) = plan.advance_history(now) {
            history.record_outcome(&plan.counter, outcome, elapsed_nanos);
        }
        plan.counter.record_outcome(outcome, elapsed_nanos, now);
        self.permits.release_all(plan, outcome, elapsed_nanos, now);
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").finish_non_exhaustive()
    }
}

/// An admitted call that may have to wait before it starts. It already counts as passed and as in flight.
/// Dropping the reservation removes the call from the calls in flight.
#[must_use = "dropping a reservation abandons the call"]
#[derive(Debug)]
pub struct Reservation {
    entry: Entry,
    wait_nanos: u64,
}

impl Reservation {
    #[inline]
    pub(crate) fn new(mut entry: Entry, wait_nanos: u64) -> Self {
        entry.outcome_on_drop = Outcome::Ignored;
        Self { entry, wait_nanos }
    }

    /// The time to wait before calling [`start`](Self::start).
    #[inline]
    pub fn wait(&self) -> Duration {
        Duration::from_nanos(self.wait_nanos)
    }

    /// Starts the call. Its response time does not include the wait.
    #[inline]
    pub fn start(self) -> Entry {
        let mut entry = self.entry;
        if self.wait_nanos > 0 {
            entry.started_at = entry.plan.rules.engine.clock.now();
        }
        entry.outcome_on_drop = Outcome::Success;
        entry
    }
}

/// Everything that a call holds in addition to its permit in the resource's counter.
#[derive(Default)]
pub(crate) struct EntryPermits {
    /// Boxed to keep `Entry` small: every call moves its entry, and most calls hold no item.
    items: Option<Box<ItemList>>,
    /// Whether the call holds a permit in the counter of all inbound calls.
    pub(crate) has_inbound_permit: bool,
}

#[derive(Default)]
struct ItemList(Vec<HeldItem>);

enum HeldItem {
    Permit(HeldPermit),
    /// The entry of the same call in the shadow engine, or in the overflow plan of a regex.
    LinkedEntry(Entry),
}

const MAX_POOLED_LISTS: usize = 1024;
const MAX_POOLED_LIST_CAPACITY: usize = 8;

thread_local! {
    /// Empty lists for reuse, so that holding an item does not allocate.
    #[allow(clippy::vec_box, reason = "the pool exists to reuse the boxes")]
    static LIST_POOL: RefCell<Vec<Box<ItemList>>> = const { RefCell::new(Vec::new()) };
}

fn take_pooled_list() -> Box<ItemList> {
    LIST_POOL.try_with(|pool| pool.borrow_mut().pop()).ok().flatten().unwrap_or_default()
}

fn return_list_to_pool(mut list: Box<ItemList>) {
    list.0.shrink_to(MAX_POOLED_LIST_CAPACITY);
    // The pool is inaccessible while the thread is exiting. The list is then dropped.
    let _ = LIST_POOL.try_with(|pool| {
        let mut pool = pool.borrow_mut();
        if pool.len() < MAX_POOLED_LISTS {
            pool.push(list);
        }
    });
}

impl EntryPermits {
    /// Makes `entry` end together with the call that holds these permits.
    pub(crate) fn link_entry(&mut self, entry: Entry) {
        self.push_item(HeldItem::LinkedEntry(entry));
    }

    fn push_item(&mut self, item: HeldItem) {
        self.items.get_or_insert_with(take_pooled_list).0.push(item);
    }

    /// Releases all permits, ends the linked entries, and reports `outcome` to the circuit breakers of `plan`.
    #[inline(always)]
    pub(crate) fn release_all(&mut self, plan: &Plan, outcome: Outcome, elapsed_nanos: u64, now: u64) {
        if self.has_inbound_permit {
            plan.rules.engine.inbound_stats.record_outcome(outcome, elapsed_nanos, now);
        }
        if let Some(checks) = &plan.checks {
            self.release_check_permits(checks, outcome, elapsed_nanos, now);
        }
    }

    fn release_check_permits(&mut self, checks: &ResourceChecks, outcome: Outcome, elapsed_nanos: u64, now: u64) {
        for (check_index, check) in (0..).zip(&checks.degrades) {
            check.breaker.record_outcome(self.find_probe_round(check_index), outcome, elapsed_nanos, now);
        }
        let Some(mut items) = self.items.take() else { return };
        for item in items.0.drain(..) {
            match item {
                HeldItem::Permit(HeldPermit::Counter(counter)) => counter.record_outcome(outcome, elapsed_nanos, now),
                HeldItem::Permit(HeldPermit::Value { check_index, fingerprint }) => {
                    checks.params[check_index as usize].release_permit(fingerprint);
                }
                HeldItem::Permit(HeldPermit::Probe { .. }) => {}
                HeldItem::LinkedEntry(entry) => entry.end_linked_call(outcome, now - elapsed_nanos),
            }
        }
        return_list_to_pool(items);
    }

    /// Returns the probe round if the call is a probe of the degrade check at `degrade_index`.
    #[inline]
    fn find_probe_round(&self, degrade_index: u32) -> Option<u64> {
        self.iter().find_map(|permit| match permit {
            HeldPermit::Probe { check_index, probe_round } if *check_index == degrade_index => Some(*probe_round),
            _ => None,
        })
    }
}

impl PermitList for EntryPermits {
    fn push(&mut self, permit: HeldPermit) {
        self.push_item(HeldItem::Permit(permit));
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = &HeldPermit> {
        let items = self.items.as_ref().map_or(&[][..], |items| &items.0);
        items.iter().filter_map(|item| match item {
            HeldItem::Permit(permit) => Some(permit),
            HeldItem::LinkedEntry(_) => None,
        })
    }
}
