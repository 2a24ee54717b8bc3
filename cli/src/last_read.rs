//! Remembers which document this user last read from each store, or wrote to it.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use tidegate::Settings;
use tidegate_datasource_core::{Binding, Revision, create_private_dir};

/// A file in the user's state directory. It holds a hash of the document, and none of its text.
pub(crate) struct LastRead {
    /// `None` if the user has no state directory.
    path: Option<PathBuf>,
}

impl LastRead {
    pub(crate) fn from_binding(binding: &Binding) -> Self {
        // The `state-dir` of a settings file is not used, because several users may share it.
        let address = binding.address();
        let canonical_path = if binding.is_local() { fs::canonicalize(&address).ok() } else { None };
        let file_name =
            Revision::of_content(canonical_path.map_or(address, |path| path.display().to_string()).as_bytes());
        Self {
            path: Settings::default().state_dir().map(|directory| directory.join("last-read").join(file_name.as_str())),
        }
    }

    pub(crate) fn exists(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path.exists())
    }

    /// Returns whether the user has read or written the document before, and it was not `stored_body` then.
    pub(crate) fn differs_from(&self, stored_body: &[u8]) -> bool {
        let recorded_hash = self.path.as_ref().and_then(|path| fs::read_to_string(path).ok());
        recorded_hash.is_some_and(|hash| hash != Revision::of_content(stored_body).as_str())
    }

    /// Records `body`. A failure is a warning, because the command that read or wrote `body` has succeeded.
    pub(crate) fn record_document(&self, body: &[u8]) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let directory = path.parent().unwrap_or(path);
        match create_private_dir(directory).and_then(|()| fs::write(path, Revision::of_content(body).as_str())) {
            Ok(()) => Ok(()),
            Err(error) => writeln!(
                io::stderr(),
                "warning: cannot write {}: {error}; a later push cannot detect another writer's change, \
                 so set TIDEGATE_STATE_DIR to a writable directory",
                path.display()
            ),
        }
    }
}
