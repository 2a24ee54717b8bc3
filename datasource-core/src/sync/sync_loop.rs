//! Reads the document of one binding for the watch loop, and discards partial and stale reads.

use std::sync::Arc;
use std::time::Duration;

use tidegate_rules::Format;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::error::SourceError;
use crate::source::traits::{Fetched, Stored};
use crate::sync::binding::Binding;
use crate::sync::reconciler::{DecodeResult, Reconciler, decode_document};
use crate::timeout::catch_panic;
use crate::watch_loop::{self, Hints, ReadMode, WatchTarget};

/// How long a file that may be partially written must stay unchanged before it is reconciled.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(100);

/// Keeps `reconciler` synchronized with the store of `binding`, until the future is dropped.
pub(super) async fn run_sync_loop(binding: Binding, reconciler: Arc<Mutex<Reconciler>>) {
    watch_loop::run(DocumentReader { binding, reconciler }).await;
}

struct DocumentReader {
    binding: Binding,
    reconciler: Arc<Mutex<Reconciler>>,
}

impl WatchTarget for DocumentReader {
    fn poll_interval(&self) -> Duration {
        self.binding.poll_interval
    }

    async fn watch(&mut self) -> Result<Hints, SourceError> {
        self.binding.start_watch().await
    }

    async fn read(
        &mut self,
        read_mode: ReadMode,
        watch_denial: Option<SourceError>,
    ) -> Result<Option<Instant>, SourceError> {
        let result = catch_panic(self.sync_document(read_mode)).await;
        let mut reconciler = self.reconciler.lock().await;
        match &result {
            Ok(_) => reconciler.set_watch_error(watch_denial.map(|error| error.to_string())),
            Err(error) => {
                reconciler.set_watch_error(None);
                reconciler.record_read_error(error);
            }
        }
        result
    }
}

impl DocumentReader {
    /// Reads the document once and reconciles it. If the read may be partial or stale, it is discarded, and the
    /// result is the deadline for the next read.
    async fn sync_document(&self, read_mode: ReadMode) -> Result<Option<Instant>, SourceError> {
        let reconciler = self.reconciler.lock().await;
        let initial_write_count = reconciler.write_count;
        let known_revision = match read_mode {
            ReadMode::Conditional => reconciler.known_revision(),
            ReadMode::Unconditional => None,
        };
        drop(reconciler);

        let stored: Stored = match self.binding.read_document(known_revision.as_ref()).await? {
            Fetched::Document(body, revision) => Some((body, revision)),
            Fetched::Missing => None,
            Fetched::Unchanged => {
                self.reconciler.lock().await.record_unchanged_read().await;
                return Ok(None);
            }
        };

        let mut decode_result = None;
        if self.binding.is_local() && !self.reconciler.lock().await.matches_last_read(&stored) {
            if let Some((body, _)) = &stored {
                decode_result = Some(decode_document(&self.binding, body).await);
            }
            if !is_provably_complete(decode_result.as_ref()) {
                sleep(DEBOUNCE_DELAY).await;
                if self.binding.fetch().await? != stored {
                    return Ok(Some(Instant::now()));
                }
            }
        }

        let mut reconciler = self.reconciler.lock().await;
        if reconciler.write_count != initial_write_count {
            return Ok(Some(Instant::now()));
        }
        if let Some(deadline) = reconciler.find_stale_read_deadline(&stored) {
            return Ok(Some(deadline));
        }
        reconciler.reconcile_document(stored, decode_result).await;
        Ok(None)
    }
}

/// Valid JSON and XML end with a closing delimiter, but a truncated YAML document can still be valid.
fn is_provably_complete(decode_result: Option<&DecodeResult>) -> bool {
    matches!(decode_result, Some(Ok(decoded)) if decoded.format != Format::Yaml)
}
