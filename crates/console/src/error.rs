//! The console's startup error.

use std::path::{Path, PathBuf};

use tidegate::SettingsError;
use tidegate_datasource_core::StartError;

/// The reason that the console failed to start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The `console` section of an application's settings is invalid.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// Two bindings of an application have the same name.
    #[error(transparent)]
    Bindings(#[from] StartError),
    /// Two settings files have the same `app`. The field is the application's name.
    #[error("two settings files are for the app {0:?}; give each a unique `app`")]
    DuplicateApp(String),
    /// A user's token is also another user's token, or a report token. The field is the user's name.
    #[error("the token of {0:?} is also used by another user or for reports; give each user a unique token")]
    SharedToken(String),
    /// The list of settings is empty, or its first item has no state directory.
    #[error("there is no state directory for the history; set `state-dir`")]
    NoStateDir,
    /// The history at this path is not an intact SQLite database.
    #[error("{} is damaged; restore it from a backup, or move it away to start with an empty history", .0.display())]
    DamagedHistory(PathBuf),
    /// The state directory, or a file in it, cannot be created or read.
    #[error("cannot use {}: {cause}", path.display())]
    State {
        /// The path of the directory or file.
        path: PathBuf,
        /// The underlying error.
        #[source]
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
}

impl Error {
    pub(crate) fn from_state_path(path: &Path, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::State { path: path.to_owned(), cause: cause.into() }
    }
}
