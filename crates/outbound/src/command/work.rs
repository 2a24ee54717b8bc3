//! The async or blocking work that a command runs.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use tidegate_datasource_core::run_blocking;

use super::permits::{AttemptGuard, SharedPermits};

/// The work that a command runs: a closure that returns a future, or the closure passed to
/// [`Command::blocking`](crate::Command::blocking).
pub trait Work {
    /// The type in the work's `Ok` result.
    type Value;
    /// The type in the work's `Err` result.
    type Error;

    #[doc(hidden)]
    fn start_attempt(&mut self, guard: &mut AttemptGuard) -> impl Future<Output = Result<Self::Value, Self::Error>>;
}

impl<T, E, F: Future<Output = Result<T, E>>, W: FnMut() -> F> Work for W {
    type Value = T;
    type Error = E;

    #[inline]
    fn start_attempt(&mut self, _: &mut AttemptGuard) -> impl Future<Output = Result<T, E>> {
        self()
    }
}

type BlockingFuture<T, E> = Pin<Box<dyn Future<Output = Result<T, E>> + Send>>;

/// Work that runs on tokio's blocking pool.
pub struct BlockingWork<T, E> {
    /// Boxed, so that the `Work` implementation needs no `'static` bound. Inside a spawned future, the compiler cannot
    /// prove that bound for a type such as `Box<dyn Error>`.
    create_future: Box<dyn Fn(SharedPermits) -> BlockingFuture<T, E> + Send + Sync>,
}

impl<T: Send + 'static, E: Send + 'static> BlockingWork<T, E> {
    pub(super) fn new(work: impl Fn() -> Result<T, E> + Send + Sync + 'static) -> Self {
        let work = Arc::new(work);
        let create_future = move |shared_permits: SharedPermits| -> BlockingFuture<T, E> {
            let work = Arc::clone(&work);
            Box::pin(run_blocking(move || {
                let _shared_permits = shared_permits;
                work()
            }))
        };
        Self { create_future: Box::new(create_future) }
    }
}

impl<T, E> Work for BlockingWork<T, E> {
    type Value = T;
    type Error = E;

    fn start_attempt(&mut self, guard: &mut AttemptGuard) -> impl Future<Output = Result<T, E>> {
        (self.create_future)(guard.share_permits())
    }
}

impl<T, E> fmt::Debug for BlockingWork<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BlockingWork")
    }
}
