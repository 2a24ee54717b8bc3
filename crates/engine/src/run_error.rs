//! The error of an operation that runs as a guarded call.

use std::fmt;

use crate::blocked::Blocked;

/// The error of [`Call::run`](crate::Call::run).
#[derive(Clone, Debug)]
pub enum RunError<E> {
    /// The call was blocked, so the operation did not start.
    Blocked(Blocked),
    /// The operation returned this error.
    Failed(E),
}

impl<E: fmt::Display> fmt::Display for RunError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blocked(blocked) => blocked.fmt(f),
            Self::Failed(error) => error.fmt(f),
        }
    }
}

/// `E` need not be an `Error` itself, so that `?` also works on boxed and `anyhow` errors.
impl<E: fmt::Debug + fmt::Display> std::error::Error for RunError<E> {}

impl<E> From<Blocked> for RunError<E> {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}
