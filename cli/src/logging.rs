//! The log of the commands that have one.

use std::io::{self, IsTerminal};

/// Writes the events that `filter` selects to standard error.
pub(crate) fn init_logging(filter: &str) {
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(io::stderr().is_terminal())
        .with_writer(io::stderr)
        .init();
}
