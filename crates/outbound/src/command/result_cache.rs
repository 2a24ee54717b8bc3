//! Stores the successful results of commands that have a `cache` policy.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use quick_cache::sync::Cache;
use tidegate_rules::CachePolicy;
use tokio::time::Instant;

/// A type-erased result. Its `CacheKey` identifies the type.
pub(super) type ErasedResult = Arc<dyn Any + Send + Sync>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CacheKey {
    /// Prevents a collision between uses of one command that have different result types.
    pub(super) result_type: TypeId,
    pub(super) user_key: String,
}

#[derive(Default)]
pub(super) struct ResultCaches {
    by_command_name: RwLock<HashMap<String, Arc<ResultCache>>>,
}

/// The cached results of one command.
pub(super) struct ResultCache {
    policy: CachePolicy,
    entries: Cache<CacheKey, CacheEntry>,
}

#[derive(Clone)]
struct CacheEntry {
    inserted_at: Instant,
    result: ErasedResult,
}

impl ResultCaches {
    /// Returns the command's cache, or `None` without a `policy`. A change of `policy` discards the cached results.
    pub(super) fn resolve_cache(&self, command_name: &str, policy: Option<CachePolicy>) -> Option<Arc<ResultCache>> {
        let is_current = |cache: Option<&Arc<ResultCache>>| cache.map(|cache| cache.policy) == policy;
        {
            let caches = self.by_command_name.read();
            let existing_cache = caches.get(command_name);
            if is_current(existing_cache) {
                return existing_cache.cloned();
            }
        }
        let mut caches = self.by_command_name.write();
        // Another thread may have replaced the cache between the two locks.
        let existing_cache = caches.get(command_name);
        if is_current(existing_cache) {
            return existing_cache.cloned();
        }
        caches.remove(command_name);
        let cache = Arc::new(ResultCache::new(policy?));
        caches.insert(command_name.to_owned(), Arc::clone(&cache));
        Some(cache)
    }
}

impl ResultCache {
    fn new(policy: CachePolicy) -> Self {
        Self { policy, entries: Cache::new(policy.maximum_size as usize) }
    }

    /// Returns the result for `key`, unless it is older than the policy's `ttl`.
    #[inline]
    pub(super) fn get(&self, key: &CacheKey) -> Option<ErasedResult> {
        let entry = self.entries.get(key)?;
        let is_expired = entry.inserted_at.elapsed() >= Duration::from_millis(self.policy.ttl);
        if is_expired { None } else { Some(entry.result) }
    }

    pub(super) fn insert(&self, key: CacheKey, result: ErasedResult) {
        self.entries.insert(key, CacheEntry { inserted_at: Instant::now(), result });
    }
}
