//! The orders in which instances are searched.
//!
//! Each `find_*` function passes indices below `instance_count` to `try_select`, and returns its first `Some`.
//! `instance_count` must not be zero.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::hash_ring::{HashRing, hash_key};

/// The number of random samples before the search becomes sequential.
const RANDOM_SAMPLE_COUNT: usize = 4;
/// The number of ring points to visit, as a multiple of the instance count, before the search becomes sequential.
const RING_SEARCH_FACTOR: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) enum SearchOrder {
    RoundRobin,
    Random,
    ConsistentHash { key_hash: u64 },
}

impl SearchOrder {
    /// Consistent hashing of `key`, or round robin for a request without a key.
    #[inline]
    pub(super) fn from_key(key: Option<&[u8]>) -> Self {
        match key {
            Some(key) => Self::ConsistentHash { key_hash: hash_key(key) },
            None => Self::RoundRobin,
        }
    }
}

#[inline]
pub(super) fn find_round_robin<T>(
    cursor: &AtomicUsize,
    instance_count: usize,
    mut try_select: impl FnMut(usize) -> Option<T>,
) -> Option<T> {
    let start_index = cursor.fetch_add(1, Relaxed) % instance_count;
    for (skipped_count, index) in iter_wrapping(start_index, instance_count).enumerate() {
        if let Some(selected) = try_select(index) {
            // Otherwise the instance that follows an isolated instance would be selected twice in each cycle.
            if skipped_count > 0 {
                cursor.fetch_add(skipped_count, Relaxed);
            }
            return Some(selected);
        }
    }
    None
}

#[inline]
pub(super) fn find_random<T>(instance_count: usize, mut try_select: impl FnMut(usize) -> Option<T>) -> Option<T> {
    for _ in 0..RANDOM_SAMPLE_COUNT {
        if let Some(selected) = try_select(fastrand::usize(..instance_count)) {
            return Some(selected);
        }
    }
    iter_wrapping(fastrand::usize(..instance_count), instance_count).find_map(try_select)
}

#[inline]
pub(super) fn find_by_hash<T>(
    ring: &HashRing,
    key_hash: u64,
    instance_count: usize,
    try_select: impl FnMut(usize) -> Option<T>,
) -> Option<T> {
    // A full traversal of the ring would visit every instance many times, so the search ends with the plain list.
    let nearest_indices = ring.iter_from(key_hash).take(RING_SEARCH_FACTOR * instance_count);
    nearest_indices.chain(iter_wrapping(key_hash as usize % instance_count, instance_count)).find_map(try_select)
}

/// Iterates over every index below `instance_count`, beginning at `start_index`.
#[inline]
fn iter_wrapping(start_index: usize, instance_count: usize) -> impl Iterator<Item = usize> {
    (start_index..instance_count).chain(0..start_index)
}
