//! The public handles that create commands and executions.

use std::sync::Arc;

use tidegate_engine::Engine;

use super::context::{CacheState, CommandContext};
use super::error::CommandError;
use super::execution::{DefaultClassifier, Execution};
use super::work::BlockingWork;

/// Creates the commands of an engine, and owns their result caches. Clones are cheap and share the caches.
#[derive(Clone, Debug)]
pub struct Commands {
    engine: Engine,
    cache_state: Arc<CacheState>,
}

impl Commands {
    /// Creates a factory for commands that run under the rules of `engine`.
    pub fn new(engine: &Engine) -> Self {
        Self { engine: engine.clone(), cache_state: Arc::default() }
    }

    /// Returns a handle to the command `name`. Store and reuse the handle: it remains valid when the rules change.
    pub fn command(&self, name: &str) -> Command {
        let resource = self.engine.resource(name);
        Command { context: CommandContext { resource, cache_state: Arc::clone(&self.cache_state) } }
    }
}

/// Runs work under the `retry`, `circuitBreaker`, `bulkhead` and `timeLimiter` policies of its name. Each attempt
/// is also a call of the Sentinel resource with that name.
///
/// ```
/// use tidegate_engine::{Engine, Verdict};
/// use tidegate_outbound::Commands;
///
/// # async fn send_sms(carrier: &str) -> std::io::Result<u16> { Ok(if carrier == "first" { 17 } else { 0 }) }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let sms = Commands::new(&Engine::new()).command("sms");
/// let code = sms
///     .call(|| send_sms("first"))
///     .classify(|result| if matches!(result, Ok(0)) { Verdict::Success } else { Verdict::Failure })
///     .fallback(|_cause| send_sms("second"))
///     .await?;
/// assert_eq!(code, 0);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Command {
    context: CommandContext,
}

impl Command {
    /// Runs the future that `work` returns. Each retry calls `work` again.
    ///
    /// Dropping the returned future cancels the execution and releases its permits.
    ///
    /// # Errors
    ///
    /// Returns a [`CommandError`] if the execution is blocked, times out or fails. See [`Execution::run`].
    #[inline]
    pub fn run<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        work: impl FnMut() -> F,
    ) -> impl Future<Output = Result<T, CommandError<T, E>>> {
        self.call(work).run()
    }

    /// Prepares an execution of `work`, to which a classifier, a cache key or a fallback can be added.
    #[inline]
    pub fn call<T, E, F, W>(&self, work: W) -> Execution<'_, W, DefaultClassifier<T, E>>
    where
        W: FnMut() -> F,
        F: Future<Output = Result<T, E>>,
    {
        Execution::new(&self.context, work)
    }

    /// Like [`call`](Self::call), for `work` that blocks its thread.
    ///
    /// `work` runs on tokio's blocking pool, and holds its bulkhead permit until it returns, even after a timeout.
    pub fn blocking<T, E, W>(&self, work: W) -> Execution<'_, BlockingWork<T, E>, DefaultClassifier<T, E>>
    where
        W: Fn() -> Result<T, E> + Send + Sync + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        Execution::new(&self.context, BlockingWork::new(work))
    }
}
