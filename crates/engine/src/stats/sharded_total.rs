//! A single total that many threads increment.

use std::sync::atomic::AtomicU64;

use crate::stats::sharded::Sharded;

/// The number of increments after which each thread gets its own shard.
const SHARDING_THRESHOLD: u64 = 1 << 16;

#[derive(Default)]
pub(crate) struct ShardedTotal(Sharded<AtomicU64>);

impl ShardedTotal {
    #[inline]
    pub(crate) fn add_one(&self) {
        let shard = self.0.current_shard();
        if shard.fetch_add(shard.totals, 1) == SHARDING_THRESHOLD && shard.is_shared {
            self.0.enable_sharding();
        }
    }

    pub(crate) fn sum_shards(&self) -> u64 {
        self.0.sum_shards(|total| total)
    }
}
