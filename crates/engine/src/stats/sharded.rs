//! Totals that many threads add to.
//!
//! At a low call rate, all threads add atomically to one shared shard. With sharding enabled, each
//! thread has its own shard: no cache line moves between cores, and an addition is a plain load and store.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use crossbeam_utils::CachePadded;

const MAX_SHARDS: usize = u64::BITS as usize;
const SHARDS_PER_CHUNK: usize = 8;
/// The shard index of a thread that found no free index, or is exiting. Such a thread uses the shared shard.
const NO_SHARD: u8 = MAX_SHARDS as u8;
/// The shard index of a thread that has not requested an index yet.
const UNASSIGNED: u8 = u8::MAX;

/// One bit for each shard index that a live thread owns. A thread has the same index in every [`Sharded`].
static ASSIGNED_INDICES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    // The index is separate from its guard, because a thread-local without a destructor is faster to read.
    static SHARD_INDEX: Cell<u8> = const { Cell::new(UNASSIGNED) };
    static SHARD_INDEX_GUARD: ShardIndexGuard = const { ShardIndexGuard };
}

/// Releases the shard index of a thread when the thread exits.
struct ShardIndexGuard;

impl Drop for ShardIndexGuard {
    fn drop(&mut self) {
        let index = SHARD_INDEX.replace(NO_SHARD);
        ASSIGNED_INDICES.fetch_and(!1_u64.unbounded_shl(index.into()), SeqCst);
    }
}

#[cold]
fn assign_shard_index() {
    let set_lowest_zero = |mask: u64| (mask != u64::MAX).then(|| mask | (mask + 1));
    let index = match SHARD_INDEX_GUARD.try_with(|_| ASSIGNED_INDICES.try_update(SeqCst, SeqCst, set_lowest_zero)) {
        Ok(Ok(previous_mask)) => previous_mask.trailing_ones() as u8,
        _ => NO_SHARD,
    };
    SHARD_INDEX.set(index);
}

/// The totals `T`, in one shared shard and, once sharding is enabled, in one shard for each thread.
#[derive(Default)]
#[repr(C)]
pub(super) struct Sharded<T> {
    thread_shards: OnceLock<Box<ThreadShards<T>>>,
    shared: T,
}

struct ThreadShards<T> {
    /// One bit for each allocated shard, so that readers skip the other indices.
    allocated_mask: AtomicU64,
    /// Allocated on demand, so that a resource that had one burst of calls stays small.
    chunks: [OnceLock<Box<Chunk<T>>>; MAX_SHARDS / SHARDS_PER_CHUNK],
}

type Chunk<T> = [OnceLock<Box<CachePadded<T>>>; SHARDS_PER_CHUNK];

impl<T> ThreadShards<T> {
    #[inline]
    fn get(&self, index: usize) -> Option<&T> {
        let chunk = self.chunks.get(index / SHARDS_PER_CHUNK)?.get()?;
        chunk[index % SHARDS_PER_CHUNK].get().map(|totals| &***totals)
    }
}

/// The shard that the current thread adds to.
pub(super) struct Shard<'a, T> {
    pub(super) totals: &'a T,
    pub(super) is_shared: bool,
}

impl<T> Shard<'_, T> {
    /// Adds `amount` to `total`, which must belong to `self.totals`, and returns the previous value.
    #[inline]
    pub(super) fn fetch_add(&self, total: &AtomicU64, amount: u64) -> u64 {
        if self.is_shared {
            return total.fetch_add(amount, SeqCst);
        }
        let previous_total = total.load(Relaxed);
        total.store(previous_total + amount, Release);
        previous_total
    }
}

impl<T: Default> Sharded<T> {
    #[inline]
    pub(super) fn current_shard(&self) -> Shard<'_, T> {
        let Some(thread_shards) = self.thread_shards.get() else {
            return Shard { totals: &self.shared, is_shared: true };
        };
        match thread_shards.get(SHARD_INDEX.get().into()) {
            Some(totals) => Shard { totals, is_shared: false },
            None => self.allocate_shard(thread_shards),
        }
    }

    #[cold]
    fn allocate_shard<'a>(&'a self, thread_shards: &'a ThreadShards<T>) -> Shard<'a, T> {
        if SHARD_INDEX.get() == UNASSIGNED {
            assign_shard_index();
        }
        let index = usize::from(SHARD_INDEX.get());
        let Some(chunk) = thread_shards.chunks.get(index / SHARDS_PER_CHUNK) else {
            return Shard { totals: &self.shared, is_shared: true };
        };
        let totals = chunk.get_or_init(Box::default)[index % SHARDS_PER_CHUNK].get_or_init(Box::default);
        thread_shards.allocated_mask.fetch_or(1 << index, SeqCst);
        Shard { totals, is_shared: false }
    }

    #[inline]
    pub(super) fn is_sharded(&self) -> bool {
        self.thread_shards.get().is_some()
    }

    #[cold]
    pub(super) fn enable_sharding(&self) {
        self.thread_shards
            .get_or_init(|| Box::new(ThreadShards { allocated_mask: AtomicU64::new(0), chunks: Default::default() }));
    }

    /// Returns the sum, over all shards, of the total that `select_total` returns.
    pub(super) fn sum_shards(&self, select_total: impl Fn(&T) -> &AtomicU64) -> u64 {
        let mut sum = select_total(&self.shared).load(Acquire);
        let Some(thread_shards) = self.thread_shards.get() else { return sum };
        let mut remaining_mask = thread_shards.allocated_mask.load(Acquire);
        while let Some(index) = remaining_mask.lowest_one() {
            if let Some(totals) = thread_shards.get(index as usize) {
                sum += select_total(totals).load(Acquire);
            }
            remaining_mask &= remaining_mask - 1;
        }
        sum
    }
}
