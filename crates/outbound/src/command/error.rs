//! The error of a command.

use std::fmt;
use std::time::Duration;

use tidegate_engine::Blocked;

/// The reason why a command returned no value. A fallback receives it as its argument.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CommandError<T, E> {
    /// The work never started. [`Blocked::kind`] distinguishes an open circuit breaker, a full bulkhead and a Sentinel
    /// rule.
    Blocked(Blocked),
    /// The work exceeded this timeout.
    TimedOut(Duration),
    /// The work returned an error that is classified as a failure.
    Failed(E),
    /// The work returned a value that is classified as a failure.
    BadValue(T),
    /// The work returned an error that is not classified as a failure. It is not retried, and no fallback runs.
    BadRequest(E),
}

impl<T, E: fmt::Display> fmt::Display for CommandError<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked(blocked) => blocked.fmt(f),
            Self::TimedOut(timeout) => write!(f, "the command timed out after {timeout:?}"),
            Self::Failed(error) | Self::BadRequest(error) => error.fmt(f),
            Self::BadValue(_) => f.write_str("the returned value is classified as a failure"),
        }
    }
}

/// `E` need not implement `Error`, so that `?` also works with boxed and `anyhow` errors.
impl<T: fmt::Debug, E: fmt::Debug + fmt::Display> std::error::Error for CommandError<T, E> {}
