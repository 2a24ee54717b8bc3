//! The traits that a data source implements.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

use crate::error::{SourceError, WriteError};
use crate::source::revision::Revision;
use crate::watch_loop::Hints;

/// One document in a store.
///
/// An implementation needs no timers, retries or timeouts: the sync loop provides them, and drops the future of a
/// request that times out.
#[async_trait]
pub trait ReadableDataSource: Send + Sync + 'static {
    /// Returns the location of the document, as a URL or a path.
    ///
    /// The address appears in logs and determines the snapshot's file name, so it must be stable and contain no
    /// secret. Its extension, if it has one, determines the document's format.
    fn address(&self) -> String;

    /// Returns whether the document is a file on this machine. A local source needs no snapshot, and a read may
    /// return a partially written document.
    fn is_local(&self) -> bool {
        false
    }

    /// Returns the interval between reads while no notification arrives: 5 seconds by default.
    fn poll_interval(&self) -> Duration {
        Duration::from_secs(5)
    }

    /// Returns how long after a write a read may still return the replaced document: zero by default.
    ///
    /// For this long after a write by this instance, a read of the replaced revision is repeated instead of applied.
    fn read_lag(&self) -> Duration {
        Duration::ZERO
    }

    /// Returns the name of the gray release, such as `beta`, that the last read returned instead of the formal document.
    fn gray_release(&self) -> Option<String> {
        None
    }

    /// Reads the current document. It may return [`Fetched::Unchanged`] if the stored revision is `known_revision`.
    ///
    /// # Errors
    ///
    /// Fails if the store denies the read or is unreachable. A document that does not exist is [`Fetched::Missing`],
    /// not an error.
    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError>;

    /// Starts a watch. Each change of the document after this method returns should cause a notification.
    ///
    /// # Errors
    ///
    /// Fails if the store denies the watch or is unreachable.
    async fn watch(&self) -> Result<Hints, SourceError>;
}

/// A document that can also be written.
#[async_trait]
pub trait WritableDataSource: ReadableDataSource {
    /// Returns how reliably [`write`](Self::write) detects a concurrent writer.
    fn compare_and_swap(&self) -> CompareAndSwap;

    /// Replaces the document with `body` if its revision is `expected_revision`, and returns the new revision. With
    /// `None`, it creates the document only if it does not exist.
    ///
    /// If the future is dropped, the write may still be stored.
    ///
    /// # Errors
    ///
    /// Returns [`WriteError::Conflict`] if the stored revision differs, [`WriteError::TooLarge`] if `body` exceeds
    /// the store's limit, and [`WriteError::Source`] if the store denies the write or is unreachable.
    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError>;
}

/// The body and the revision of a stored document, or `None` if the document does not exist.
pub type Stored = Option<(Bytes, Revision)>;

/// The result of a read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fetched {
    /// The document still has the known revision.
    Unchanged,
    /// The document does not exist.
    Missing,
    /// The body and the revision of the document.
    Document(Bytes, Revision),
}

impl From<Stored> for Fetched {
    fn from(stored: Stored) -> Self {
        match stored {
            Some((body, revision)) => Self::Document(body, revision),
            None => Self::Missing,
        }
    }
}

/// The guarantee that a data source's compare-and-swap gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CompareAndSwap {
    /// The store compares the revision and writes the document atomically.
    Atomic,
    /// The write is atomic among Tidegate's writers. A concurrent write by another program can be lost.
    Cooperative,
    /// The client compares the revision just before the write, and only some servers repeat the comparison atomically.
    BestEffort,
}
