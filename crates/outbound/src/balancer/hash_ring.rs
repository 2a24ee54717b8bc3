//! The ring for consistent hashing.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// With this number of points, each instance's share of the keys differs from the mean by about 8%.
const POINTS_PER_INSTANCE: u64 = 160;

/// The points of all instances, sorted by position. They depend only on the addresses, so every process builds the
/// same ring.
pub(super) struct HashRing {
    points: Box<[Point]>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Point {
    position: u32,
    instance_index: u32,
}

impl HashRing {
    pub(super) fn from_addresses<'a>(addresses: impl Iterator<Item = &'a str>) -> Self {
        let mut points: Box<[_]> =
            (0..).zip(addresses).flat_map(|(instance_index, address)| create_points(instance_index, address)).collect();
        points.sort_unstable();
        Self { points }
    }

    /// Iterates over the instance index of every point, in ring order from the position of `key_hash`.
    #[inline]
    pub(super) fn iter_from(&self, key_hash: u64) -> impl Iterator<Item = usize> {
        let position = compute_position(key_hash);
        let (before, after) = self.points.split_at(self.points.partition_point(|point| point.position < position));
        after.iter().chain(before).map(|point| point.instance_index as usize)
    }
}

pub(super) fn hash_key(key: &[u8]) -> u64 {
    xxh3_64(key)
}

fn create_points(instance_index: u32, address: &str) -> impl Iterator<Item = Point> {
    (0..POINTS_PER_INSTANCE).map(move |seed| Point {
        position: compute_position(xxh3_64_with_seed(address.as_bytes(), seed)),
        instance_index,
    })
}

#[inline]
fn compute_position(hash: u64) -> u32 {
    (hash >> 32) as u32
}
