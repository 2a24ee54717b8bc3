//! The error of a settings file or a source URL.

use std::fmt;
use std::path::{Path, PathBuf};

/// A settings file or a source URL cannot be read or is invalid.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SettingsError {
    /// The file that contains the error, if the settings come from a file.
    pub file: Option<PathBuf>,
    /// The line number in `file`, starting at 1.
    pub line: Option<usize>,
    /// The cause and the fix. It never contains a password.
    pub message: String,
}

impl SettingsError {
    /// Creates an error without a location. Only for `tidegate`.
    #[doc(hidden)]
    pub fn new(message: impl fmt::Display) -> Self {
        Self { file: None, line: None, message: message.to_string() }
    }

    /// Sets the file and the line number. Only for `tidegate`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_location(self, file: &Path, line: Option<usize>) -> Self {
        Self { file: Some(file.to_owned()), line, ..self }
    }
}

impl fmt::Display for SettingsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: {}", file.display(), self.message),
            (Some(file), None) => write!(f, "{}: {}", file.display(), self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for SettingsError {}
