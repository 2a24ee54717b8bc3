//! Timeouts.

use std::time::Duration;

/// The timeout of each request to a service registry.
pub(crate) const REGISTRY_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns the output of `future`, or `None` if `timeout` is set and elapses first.
#[inline]
pub(crate) async fn run_with_optional_timeout<T>(
    timeout: Option<Duration>,
    future: impl Future<Output = T>,
) -> Option<T> {
    let future = std::pin::pin!(future);
    match timeout {
        Some(timeout) => tokio::time::timeout(timeout, future).await.ok(),
        None => Some(future.await),
    }
}
