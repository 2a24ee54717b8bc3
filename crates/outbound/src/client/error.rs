//! The client layer's error.

use std::time::Duration;

use http::StatusCode;
use tidegate_engine::Blocked;
use tower::BoxError;

/// The reason why a request through a [`ClientLayer`](crate::ClientLayer) failed, after any retries.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// A rule or a policy blocked the request.
    #[error(transparent)]
    Blocked(#[from] Blocked),
    /// The service with this name has no instance.
    #[error("the service {0:?} has no instance; check its name, and that it is registered")]
    NoInstance(String),
    /// No response arrived within this timeout, which the `timeLimiter` policy sets.
    #[error("the request timed out after {0:?}")]
    TimedOut(Duration),
    /// The response has a server error status, or a status that the retry policy retries.
    ///
    /// Only a fallback receives this error. The caller receives the response itself, unless the retry policy sets
    /// `failAfterMaxAttempts`.
    #[error("the service responded with status {0}")]
    Status(StatusCode),
    /// The inner client returned an error.
    #[error(transparent)]
    Transport(BoxError),
}
