//! A data source whose document is in memory.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::watch;

use crate::error::{SourceError, WriteError};
use crate::source::revision::Revision;
use crate::source::traits::{CompareAndSwap, Fetched, ReadableDataSource, WritableDataSource};
use crate::watch_loop::Hints;

/// A document in memory, for tests and for rules that the application obtains itself. Clones share the document.
#[derive(Clone, Debug)]
pub struct MemorySource {
    name: Arc<str>,
    store: watch::Sender<MemoryStore>,
}

#[derive(Debug, Default)]
struct MemoryStore {
    body: Option<Bytes>,
    write_count: u64,
    injected_error: Option<SourceError>,
}

impl MemoryStore {
    fn check_injected_error(&self) -> Result<(), SourceError> {
        match &self.injected_error {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    fn revision(&self) -> Option<Revision> {
        self.body.is_some().then(|| Revision::new(self.write_count))
    }

    fn set_body(&mut self, body: Option<Bytes>) {
        self.body = body;
        self.write_count += 1;
    }
}

impl MemorySource {
    /// Creates a source with no document, at the address `memory://{name}`.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), store: watch::Sender::default() }
    }

    /// Stores `body` as the document, and notifies every watch.
    pub fn set(&self, body: impl Into<Vec<u8>>) {
        self.store.send_modify(|store| store.set_body(Some(body.into().into())));
    }

    /// Deletes the document, and notifies every watch.
    pub fn delete(&self) {
        self.store.send_modify(|store| store.set_body(None));
    }

    /// Returns the stored document, if there is one.
    pub fn get(&self) -> Option<Bytes> {
        self.store.borrow().body.clone()
    }

    /// Makes every read, watch and write fail with `error`. With `None`, they succeed again.
    pub fn set_error(&self, error: Option<SourceError>) {
        self.store.send_modify(|store| store.injected_error = error);
    }
}

#[async_trait]
impl ReadableDataSource for MemorySource {
    fn address(&self) -> String {
        format!("memory://{}", self.name)
    }

    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        let store = self.store.borrow();
        store.check_injected_error()?;
        Ok(match store.body.clone().zip(store.revision()) {
            None => Fetched::Missing,
            Some((_, revision)) if known_revision == Some(&revision) => Fetched::Unchanged,
            Some((body, revision)) => Fetched::Document(body, revision),
        })
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        self.store.borrow().check_injected_error()?;
        let wait_for_change = |mut receiver: watch::Receiver<MemoryStore>| async {
            receiver.changed().await.ok()?;
            Some(((), receiver))
        };
        Ok(futures_util::stream::unfold(self.store.subscribe(), wait_for_change).boxed())
    }
}

#[async_trait]
impl WritableDataSource for MemorySource {
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Atomic
    }

    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        let mut result = Err(WriteError::Conflict);
        self.store.send_if_modified(|store| {
            if let Err(error) = store.check_injected_error() {
                result = Err(error.into());
            } else if store.revision().as_ref() == expected_revision {
                store.set_body(Some(body));
                result = Ok(Revision::new(store.write_count));
            }
            result.is_ok()
        });
        result
    }
}
