//! Runs work in other tokio tasks, and propagates their panics.

use tokio::task::{JoinError, JoinHandle};

/// Runs CPU-bound or disk work on tokio's blocking thread pool.
///
/// Dropping the future does not stop `work`.
///
/// # Panics
///
/// Resumes a panic of `work`.
#[doc(hidden)]
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    join_task(tokio::task::spawn_blocking(work)).await
}

/// Waits for `task` and returns its output. If the task was cancelled, the future never completes.
///
/// Dropping the future detaches the task, which keeps running.
///
/// # Panics
///
/// Resumes a panic of `task`.
pub async fn join_task<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the calling task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
