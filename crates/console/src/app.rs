//! One application: the documents in its stores, and the reports of its instances.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use tidegate::Settings;
use tidegate_datasource_core::{Binding, Bytes, Revision, RuleSync, SyncOptions, WriteError, run_blocking};
use tidegate_rules::RuleSet;

use crate::digest::Digest;
use crate::document::{Document, decode_rules};
use crate::error::Error;
use crate::history::database::History;
use crate::history::queue::HistoryQueue;
use crate::latest_read::LatestRead;
use crate::report_store::ReportStore;

pub(crate) struct App {
    pub(crate) name: String,
    pub(crate) reports: Mutex<ReportStore>,
    /// The latest confirmations that were stored. The lock is held while an edit is stored, so that a repeated
    /// confirmation sees the result of the first.
    pub(crate) stored_confirmations: tokio::sync::Mutex<VecDeque<Digest>>,
    /// The bindings, in the order in which `sync` lists their statuses and rules.
    bindings: Vec<AppBinding>,
    sync: RuleSync,
    history_queue: HistoryQueue,
}

struct AppBinding {
    binding: Binding,
    latest_read: Arc<Mutex<Arc<LatestRead>>>,
    /// The last valid rules in the history, or else in the fallback file. They are shown until the store provides a valid document.
    fallback_rules: RuleSet,
}

impl App {
    /// Reads and watches the bindings in `settings`, and records each of their revisions in `history`.
    pub(crate) async fn start(settings: &Settings, history: &Arc<History>) -> Result<Self, Error> {
        let name = settings.app().to_owned();
        let history_queue = HistoryQueue::start(Arc::clone(history), name.clone());
        let mut bindings_by_name = HashMap::new();
        let mut observed_bindings = Vec::new();
        for binding in settings.bindings() {
            let app_binding = AppBinding {
                binding: binding.clone(),
                latest_read: Arc::default(),
                fallback_rules: RuleSet::default(),
            };
            observed_bindings.push(app_binding.observe_reads(history_queue.clone()));
            bindings_by_name.insert(binding.name(), app_binding);
        }
        let sync = RuleSync::start(observed_bindings, SyncOptions::default(), |_, _| {}).await?;

        let mut bindings = Vec::new();
        for status in sync.status().bindings {
            let Some(mut app_binding) = bindings_by_name.remove(status.name.as_str()) else { continue };
            if status.reloads == 0 {
                let history = Arc::clone(history);
                let name = name.clone();
                let binding = app_binding.binding.clone();
                app_binding.fallback_rules =
                    run_blocking(move || decode_rules(&binding, &history.find_last_valid_body(&name, &binding).ok()??))
                        .await
                        .unwrap_or_default();
            }
            bindings.push(app_binding);
        }
        Ok(Self {
            name,
            reports: Mutex::default(),
            stored_confirmations: tokio::sync::Mutex::default(),
            bindings,
            sync,
            history_queue,
        })
    }

    pub(crate) fn iter_bindings(&self) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().map(|app_binding| &app_binding.binding)
    }

    /// Returns the current document of each binding, sorted by binding name.
    pub(crate) fn list_documents(&self) -> Vec<Document<'_>> {
        let sync_states = self.sync.status().bindings.into_iter().zip(self.sync.rules());
        let mut documents = Vec::with_capacity(self.bindings.len());
        for (app_binding, (status, applied_rules)) in self.bindings.iter().zip(sync_states) {
            let rules = if status.reloads == 0 { app_binding.fallback_rules.clone() } else { applied_rules };
            let latest_read = Arc::clone(&app_binding.latest_read.lock());
            documents.push(Document { binding: &app_binding.binding, status, rules, latest_read });
        }
        documents
    }

    /// Writes `body` to the store of `binding` by compare-and-swap, and queues the new revision for the history.
    ///
    /// If the future is dropped after the write, the history does not record `author`.
    pub(crate) async fn store_document(
        &self,
        binding: &Binding,
        body: Bytes,
        expected_revision: Option<Revision>,
        author: &str,
    ) -> Result<(), WriteError> {
        let revision = self.sync.store(binding.name(), body.clone(), expected_revision).await?;
        tracing::info!(app = self.name, binding = binding.name(), %revision, author, "stored an edit");
        if !self.history_queue.push_revision(binding, Some((body, revision)), Some(author)) {
            tracing::error!(app = self.name, "the history lacks the author of this edit, because its queue is full");
        }
        Ok(())
    }
}

impl AppBinding {
    /// Returns a copy of the binding that only observes its store, and that sends each changed document to
    /// `latest_read` and to `history_queue`.
    fn observe_reads(&self, history_queue: HistoryQueue) -> Binding {
        let binding = self.binding.clone();
        let latest_read = Arc::clone(&self.latest_read);
        let is_queued = AtomicBool::new(false);
        self.binding.clone().into_observer().on_read(move |stored| {
            let mut latest_read = latest_read.lock();
            if latest_read.stored.as_ref() != stored {
                *latest_read = Arc::new(LatestRead::new(stored.cloned()));
                is_queued.store(false, Relaxed);
            }
            // If the queue is full, the next read retries.
            if !is_queued.load(Relaxed) {
                is_queued.store(history_queue.push_revision(&binding, stored.cloned(), None), Relaxed);
            }
        })
    }
}
