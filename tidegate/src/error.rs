//! The error of starting Tidegate and of service discovery.

use std::fmt;

use tidegate_datasource_core::{SourceError, StartError};
use tidegate_engine::BuildError;
use tidegate_settings::SettingsError;

/// Tidegate could not start, create a client layer or register an instance.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings cannot be read or are invalid.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// A setting of the engine is out of range.
    #[error(transparent)]
    Engine(#[from] BuildError),
    /// A required binding has no valid rules, a fallback file cannot be used, or two bindings have the same name.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The registry denied a registration.
    #[error(transparent)]
    Registry(#[from] SourceError),
    /// The operating system could not create the thread or the runtime that renews the leases of cluster limits.
    #[error("cannot start the thread for cluster limits: {0}")]
    Thread(#[source] std::io::Error),
}

/// Prints the `Display` message, because a `main` function that returns this error prints it with `Debug`.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
