//! Bounds a request to a store: its duration, and the effect of a panic in the store's client library.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;

use crate::error::SourceError;

/// Runs `request`, and drops it if it has not completed after `timeout`.
///
/// # Errors
///
/// Returns the error of `request`, or [`SourceError::Unreachable`] if it timed out or panicked.
pub async fn run_with_timeout<T, E: From<SourceError>>(
    timeout: Duration,
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(timeout, catch_panic(request)).await.map_err(|_| create_timeout_error(timeout))?
}

pub(crate) fn create_timeout_error(timeout: Duration) -> SourceError {
    SourceError::Unreachable(format!("request timed out after {timeout:?}"))
}

/// Runs `operation`, and converts a panic to an outage.
pub(crate) async fn catch_panic<T, E: From<SourceError>>(
    operation: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let result = AssertUnwindSafe(operation).catch_unwind().await;
    result.map_err(|payload| SourceError::Unreachable(describe_panic(&*payload)))?
}

pub(crate) fn describe_panic(payload: &(dyn Any + Send)) -> String {
    let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    format!("a panic occurred: {}", message.unwrap_or("no message"))
}
