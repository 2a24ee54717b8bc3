use std::fmt;

/// An error whose diagnostics are already printed, so that `main` only sets the exit code.
#[derive(Debug)]
pub(crate) struct AlreadyReported;

impl fmt::Display for AlreadyReported {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("validation failed")
    }
}

impl std::error::Error for AlreadyReported {}
