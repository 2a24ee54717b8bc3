//! A bounded cache of state for values that callers choose, such as arguments and origins.
//!
//! The keys are 64-bit fingerprints, so the size of a value does not matter. A new value enters a FIFO
//! window queue and is not evicted until it reaches the front, so its limit is enforced even under many
//! distinct values. It then becomes a candidate for the main region, and its recent access frequency is
//! compared with the lowest frequency in a small sample of that region.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use indexmap::IndexMap;
use parking_lot::Mutex;

const SHARD_COUNT: usize = 8;
/// The capacity of a shard divided by this number is the capacity of its window queue.
const WINDOW_DIVISOR: usize = 2;
/// The number of slots that a shard may use without taking slots from the budget.
const UNBUDGETED_SLOTS: usize = 4;
/// The number of evictable values in the main region that a candidate is compared with.
const VICTIM_SAMPLE_SIZE: usize = 5;
/// The maximum number of random draws to find those values.
const MAX_SAMPLE_ATTEMPTS: usize = 64;

pub(crate) trait Evictable {
    /// Returns false while dropping the state would violate a limit, as for a value with calls in flight.
    fn is_evictable(&self) -> bool;
}

/// Shared state is evictable when only the cache refers to it. For example, a call in flight holds
/// the counter of its origin.
impl<T> Evictable for Arc<T> {
    fn is_evictable(&self) -> bool {
        Arc::strong_count(self) == 1
    }
}

/// The number of free slots that several caches share as they grow. A regex rule has one cache for each
/// resource that it matches, and callers may choose both the resource names and the values.
pub(crate) type SlotBudget = Arc<AtomicUsize>;

pub(crate) struct ValueCache<V> {
    shards: [Mutex<CacheShard<V>>; SHARD_COUNT],
    max_shard_capacity: usize,
    /// The time in which the frequency of a value halves.
    half_life_nanos: u64,
    budget: Option<SlotBudget>,
}

struct CacheShard<V> {
    slots: IndexMap<u64, Slot<V>, foldhash::fast::FixedState>,
    /// The indices in `slots` of the newest values, oldest first.
    window_queue: VecDeque<u32>,
    /// The indices in `slots` of all other values.
    main_region: Vec<u32>,
    /// The number of slots taken from the budget.
    budgeted_slots: usize,
    rng: fastrand::Rng,
}

struct Slot<V> {
    state: V,
    frequency: u32,
    /// The time at which `frequency` halves next.
    next_decay_at: u64,
}

/// An evictable value in the main region. The lowest frequency sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Victim {
    frequency: u32,
    /// The position in `main_region`.
    position: usize,
}

impl<V> Slot<V> {
    #[inline]
    fn decay_frequency(&mut self, now: u64, half_life_nanos: u64) {
        if now >= self.next_decay_at {
            let half_life_count = (now - self.next_decay_at) / half_life_nanos + 1;
            self.frequency = self.frequency.unbounded_shr(half_life_count.min(32) as u32);
            self.next_decay_at = now + half_life_nanos;
        }
    }
}

impl<V> Drop for ValueCache<V> {
    fn drop(&mut self) {
        if let Some(budget) = &self.budget {
            let budgeted_slots = self.shards.iter_mut().map(|shard| shard.get_mut().budgeted_slots).sum();
            budget.fetch_add(budgeted_slots, SeqCst);
        }
    }
}

impl<V: Evictable> ValueCache<V> {
    pub(crate) fn new(capacity: usize, half_life_nanos: u64, budget: Option<SlotBudget>) -> Self {
        let create_shard = |index: usize| {
            Mutex::new(CacheShard {
                slots: IndexMap::default(),
                window_queue: VecDeque::new(),
                main_region: Vec::new(),
                budgeted_slots: 0,
                rng: fastrand::Rng::with_seed(index as u64),
            })
        };
        Self {
            shards: std::array::from_fn(create_shard),
            max_shard_capacity: capacity.div_ceil(SHARD_COUNT).max(UNBUDGETED_SLOTS),
            half_life_nanos,
            budget,
        }
    }

    /// Calls `update_state` on the state of a value, and counts that as an access. If the value is not
    /// cached, `create_state` provides its initial state.
    #[inline]
    pub(crate) fn update_or_insert<T>(
        &self,
        fingerprint: u64,
        now: u64,
        create_state: impl FnOnce() -> V,
        update_state: impl FnOnce(&mut V) -> T,
    ) -> T {
        let mut shard = self.select_shard(fingerprint).lock();
        let index = match shard.slots.get_index_of(&fingerprint) {
            Some(index) => index,
            None => self.insert_slot(&mut shard, fingerprint, create_state(), now),
        };
        let slot = &mut shard.slots[index];
        slot.decay_frequency(now, self.half_life_nanos);
        slot.frequency = slot.frequency.saturating_add(1);
        update_state(&mut slot.state)
    }

    /// Calls `update_state` on the state of a value if the value is cached. Does not count as an access.
    pub(crate) fn update_if_present<T>(&self, fingerprint: u64, update_state: impl FnOnce(&mut V) -> T) -> Option<T> {
        self.select_shard(fingerprint).lock().slots.get_mut(&fingerprint).map(|slot| update_state(&mut slot.state))
    }

    fn select_shard(&self, fingerprint: u64) -> &Mutex<CacheShard<V>> {
        &self.shards[fingerprint as usize % SHARD_COUNT]
    }

    /// Returns the capacity of `shard`. If the shard is full, first tries to take more slots from the budget.
    fn reserve_capacity(&self, shard: &mut CacheShard<V>) -> usize {
        let Some(budget) = &self.budget else { return self.max_shard_capacity };
        let capacity = UNBUDGETED_SLOTS + shard.budgeted_slots;
        let additional_slots = capacity.min(self.max_shard_capacity - capacity);
        if shard.slots.len() >= capacity
            && additional_slots > 0
            && budget.try_update(SeqCst, SeqCst, |free_slots| free_slots.checked_sub(additional_slots)).is_ok()
        {
            shard.budgeted_slots += additional_slots;
        }
        UNBUDGETED_SLOTS + shard.budgeted_slots
    }

    /// Inserts a value that is not in `shard`, and returns the index of its slot.
    #[inline(never)]
    fn insert_slot(&self, shard: &mut CacheShard<V>, fingerprint: u64, state: V, now: u64) -> usize {
        let slot = Slot { state, frequency: 0, next_decay_at: now + self.half_life_nanos };
        let index = match self.advance_window_queue(shard, now) {
            Some(evicted_index) => {
                let index = evicted_index as usize;
                // The key cannot be a duplicate: the caller has just looked it up under the same lock.
                let _ = shard.slots.replace_index(index, fingerprint);
                shard.slots[index] = slot;
                index
            }
            None => shard.slots.insert_full(fingerprint, slot).0,
        };
        shard.window_queue.push_back(index as u32);
        index
    }

    /// Removes the oldest value from the window queue if the queue is full. Returns the index of the
    /// slot to reuse if that evicts a value.
    fn advance_window_queue(&self, shard: &mut CacheShard<V>, now: u64) -> Option<u32> {
        let capacity = self.reserve_capacity(shard);
        if shard.window_queue.len() < capacity / WINDOW_DIVISOR {
            return None;
        }
        let candidate = shard.window_queue.pop_front()?;
        if shard.slots.len() >= capacity
            && let Some(evicted_index) = self.select_victim(shard, candidate, now)
        {
            return Some(evicted_index);
        }
        shard.main_region.push(candidate);
        None
    }

    /// Returns the index of the slot to evict: either `candidate`, or a victim that `candidate` replaces
    /// in the main region. Returns `None` if neither the candidate nor any sampled value is evictable.
    fn select_victim(&self, shard: &mut CacheShard<V>, candidate: u32, now: u64) -> Option<u32> {
        let CacheShard { slots, main_region, rng, .. } = shard;
        let mut read_frequency_if_evictable = |index: u32| {
            let slot = &mut slots[index as usize];
            slot.decay_frequency(now, self.half_life_nanos);
            slot.state.is_evictable().then_some(slot.frequency)
        };
        let victim = std::iter::repeat_with(|| rng.usize(..main_region.len()))
            .take(MAX_SAMPLE_ATTEMPTS)
            .filter_map(|position| {
                let frequency = read_frequency_if_evictable(main_region[position])?;
                Some(Victim { frequency, position })
            })
            .take(VICTIM_SAMPLE_SIZE)
            .min();
        match (read_frequency_if_evictable(candidate), victim) {
            (None, None) => None,
            (Some(_), None) => Some(candidate),
            (Some(candidate_frequency), Some(victim)) if candidate_frequency < victim.frequency => Some(candidate),
            (_, Some(victim)) => Some(std::mem::replace(&mut main_region[victim.position], candidate)),
        }
    }
}
