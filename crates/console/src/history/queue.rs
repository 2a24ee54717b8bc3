//! Holds observed revisions until the database has accepted them, in order.

use std::sync::Arc;
use std::time::Duration;

use tidegate_datasource_core::{Binding, Stored, run_blocking};
use tokio::sync::mpsc;

use super::database::History;
use super::entry::ObservedRevision;
use crate::clock::get_epoch_second;

/// The maximum number of revisions that wait to be recorded.
const QUEUE_CAPACITY: usize = 256;
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// The queue of one application. Its task ends once every clone is dropped.
#[derive(Clone)]
pub(crate) struct HistoryQueue {
    sender: mpsc::Sender<ObservedRevision>,
}

impl HistoryQueue {
    pub(crate) fn start(history: Arc<History>, app_name: String) -> Self {
        let (sender, receiver) = mpsc::channel(QUEUE_CAPACITY);
        tokio::spawn(record_revisions(receiver, history, app_name.into()));
        Self { sender }
    }

    /// Queues the document `stored` of `binding`. Returns `false` if the queue is full.
    pub(crate) fn push_revision(&self, binding: &Binding, stored: Stored, author: Option<&str>) -> bool {
        let observed = ObservedRevision {
            binding: binding.clone(),
            stored,
            observed_at: get_epoch_second(),
            author: author.map(str::to_owned),
        };
        self.sender.try_send(observed).is_ok()
    }
}

/// Records each revision from `receiver`. A write that fails, as on a full disk, is repeated until it succeeds.
async fn record_revisions(mut receiver: mpsc::Receiver<ObservedRevision>, history: Arc<History>, app_name: Arc<str>) {
    while let Some(observed) = receiver.recv().await {
        let observed = Arc::new(observed);
        let record_revision = || {
            let history = Arc::clone(&history);
            let app_name = Arc::clone(&app_name);
            let observed = Arc::clone(&observed);
            run_blocking(move || history.record_revision(&app_name, &observed))
        };
        let Err(error) = record_revision().await else { continue };
        tracing::error!("cannot record a revision in the history, and will retry until that succeeds: {error}");
        while !receiver.is_closed() {
            tokio::time::sleep(RETRY_DELAY).await;
            if record_revision().await.is_ok() {
                break;
            }
        }
    }
}
