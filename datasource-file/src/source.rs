//! The data source for one file.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tidegate_datasource_core::{
    Bytes, CompareAndSwap, Fetched, Hints, ReadableDataSource, Revision, SourceError, WritableDataSource, WriteError,
    async_trait, run_blocking,
};

use crate::read::read_file;
use crate::watcher::FileWatcher;
use crate::write::replace_file;

/// A rule file. The source follows the path through renames, symbolic links and recreated directories.
#[derive(Clone, Debug)]
pub struct FileSource {
    path: PathBuf,
    watcher: FileWatcher,
}

impl FileSource {
    /// Creates a source with its own watcher. To share one watcher among several files, use [`FileWatcher::source`].
    pub fn new(path: impl AsRef<Path>) -> Self {
        FileWatcher::default().source(path)
    }
}

impl FileWatcher {
    /// Creates a source for the file at `path` that shares this watcher.
    pub fn source(&self, path: impl AsRef<Path>) -> FileSource {
        // The process may change its working directory later.
        let path = std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned());
        FileSource { path, watcher: self.clone() }
    }
}

#[async_trait]
impl ReadableDataSource for FileSource {
    fn address(&self) -> String {
        self.path.display().to_string()
    }

    fn is_local(&self) -> bool {
        true
    }

    async fn read(&self, _known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        let path = self.path.clone();
        let stored = run_blocking(move || read_file(&path)).await.map_err(convert_error)?;
        Ok(stored.into())
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        let Self { path, watcher } = self.clone();
        run_blocking(move || watcher.watch_file(&path)).await.map_err(SourceError::from_transport_error)
    }
}

#[async_trait]
impl WritableDataSource for FileSource {
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Cooperative
    }

    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        let path = self.path.clone();
        let expected_revision = expected_revision.cloned();
        let new_revision = run_blocking(move || replace_file(&path, &body, expected_revision.as_ref()))
            .await
            .map_err(convert_error)?;
        new_revision.ok_or(WriteError::Conflict)
    }
}

fn convert_error(error: io::Error) -> SourceError {
    match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => SourceError::Denied(error.to_string()),
        _ => SourceError::Unreachable(error.to_string()),
    }
}
