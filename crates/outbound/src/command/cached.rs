//! An execution with a cache key: a cache lookup, and then a single flight.

use std::any::TypeId;
use std::sync::Arc;

use tidegate_engine::Verdict;

use super::error::CommandError;
use super::execution::{CommandResult, Execution, apply_fallback};
use super::result_cache::{CacheKey, ErasedResult};
use super::work::Work;

/// An [`Execution`] with a cache key.
///
/// Callers that share an execution also share its error, and each caller runs its own fallback.
#[must_use = "an execution does nothing until `run` or `fallback` is awaited"]
#[derive(Debug)]
pub struct Cached<'a, W, K> {
    execution: Execution<'a, W, K>,
    key: String,
}

impl<'a, W: Work, K: Fn(&Result<W::Value, W::Error>) -> Verdict> Execution<'a, W, K> {
    /// Shares one execution among the concurrent callers with the same `key`. If the command has a `cache` policy, a
    /// successful result is also cached.
    pub fn cached(self, key: impl Into<String>) -> Cached<'a, W, K> {
        Cached { execution: self, key: key.into() }
    }
}

impl<W, K> Cached<'_, W, K>
where
    W: Work<Value: Clone + Send + Sync + 'static, Error: Clone + Send + Sync + 'static>,
    K: Fn(&Result<W::Value, W::Error>) -> Verdict,
{
    /// Returns the cached result, joins the execution in progress, or starts an execution. `forceOpen` bypasses the
    /// cache.
    ///
    /// If the future of the caller that runs the shared execution is dropped, a waiting caller runs its own work.
    ///
    /// # Errors
    ///
    /// Returns the shared execution's error. See [`Execution::run`].
    pub async fn run(self) -> CommandResult<W> {
        let Self { mut execution, key } = self;
        let context = execution.context;
        let policies = context.resource.policies();
        if policies.breaker().is_some_and(|breaker| breaker.force_open) {
            return execution.run_attempts(&policies).await.result;
        }
        let key = CacheKey { result_type: TypeId::of::<CommandResult<W>>(), user_key: key };
        let cache = context.cache_state.result_caches.resolve_cache(context.resource.name(), policies.cache());
        if let Some(result) = cache.as_ref().and_then(|cache| cache.get(&key)) {
            return clone_result(&result);
        }

        let guard = context.cache_state.flights.join_flight(context.resource.name(), key);
        let flight_future = async {
            // Another flight may have finished since the first lookup.
            if let Some(result) = cache.as_ref().and_then(|cache| cache.get(guard.cache_key())) {
                return result;
            }
            let outcome = execution.run_attempts(&policies).await;
            let is_cacheable = outcome.is_success && outcome.result.is_ok();
            let result: ErasedResult = Arc::new(outcome.result);
            if is_cacheable && let Some(cache) = &cache {
                cache.insert(guard.cache_key().clone(), Arc::clone(&result));
            }
            result
        };
        clone_result(guard.flight().get_or_init(|| flight_future).await)
    }

    /// Like [`run`](Self::run), with a fallback as in [`Execution::fallback`]. The fallback's result is not cached.
    ///
    /// # Errors
    ///
    /// Returns the error of `fallback`, or an error of the work that is not classified as a failure.
    pub async fn fallback<F: Future<Output = Result<W::Value, W::Error>>>(
        self,
        fallback: impl FnOnce(CommandError<W::Value, W::Error>) -> F,
    ) -> Result<W::Value, W::Error> {
        apply_fallback(self.run().await, fallback).await
    }
}

fn clone_result<R: Clone + 'static>(result: &ErasedResult) -> R {
    result.downcast_ref::<R>().expect("the cache key includes the result type").clone()
}
