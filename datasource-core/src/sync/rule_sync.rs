//! Starts and stops the sync loops of all bindings.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use tidegate_rules::{Change, Rule, RuleSet};
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use crate::error::WriteError;
use crate::runtime::run_blocking;
use crate::source::revision::Revision;
use crate::sync::aggregator::RuleAggregator;
use crate::sync::binding::{Binding, Mode};
use crate::sync::fallback::load_fallback;
use crate::sync::reconciler::Reconciler;
use crate::sync::start_error::StartError;
use crate::sync::status::{BindingStatus, State, Status};
use crate::sync::sync_loop::run_sync_loop;
use crate::sync::write_back::{ChangeError, store_change, store_document};
use crate::timeout::create_timeout_error;

/// The settings that all bindings share.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SyncOptions {
    /// The directory for the snapshots of remote bindings. By default no snapshots are written.
    pub state_dir: Option<PathBuf>,
    /// How long startup waits for the first read of each binding: 5 seconds by default.
    pub start_timeout: Duration,
}

impl Default for SyncOptions {
    fn default() -> Self {
        Self { state_dir: None, start_timeout: Duration::from_secs(5) }
    }
}

/// Keeps the rules of a set of bindings synchronized with their stores. Dropping it stops the sync loops.
pub struct RuleSync {
    aggregator: Arc<RuleAggregator>,
    /// One reconciler for each binding, in the order of the aggregator's bindings.
    reconcilers: Vec<Arc<Mutex<Reconciler>>>,
    sync_tasks: parking_lot::Mutex<JoinSet<()>>,
}

impl RuleSync {
    /// Reads every binding, and keeps watching it in a background task.
    ///
    /// `sink` receives the merged rules of all bindings that have one mode: at the end of startup, and each time the
    /// rules of a binding change afterwards. It is called on the blocking thread pool, never concurrently.
    ///
    /// Dropping the future stops the tasks that it has started.
    ///
    /// # Errors
    ///
    /// Fails if two bindings have the same name, if a [fallback](Binding::fallback) is unreadable or invalid, or if a
    /// [required](Binding::required) binding has no valid document, snapshot or fallback.
    ///
    /// # Panics
    ///
    /// Panics outside a tokio runtime with timers enabled, and if `sink` panics during startup.
    pub async fn start(
        mut bindings: Vec<Binding>,
        options: SyncOptions,
        sink: impl Fn(Mode, RuleSet) + Send + Sync + 'static,
    ) -> Result<Self, StartError> {
        bindings.sort_by_cached_key(|binding| (binding.name().to_lowercase(), binding.name().to_owned()));
        if let Some([duplicate, _]) = bindings.array_windows().find(|[left, right]| left.name() == right.name()) {
            return Err(StartError::DuplicateName(duplicate.name().to_owned()));
        }

        let aggregator = Arc::new(RuleAggregator::new(bindings, Box::new(sink)));
        let mut reconcilers = Vec::new();
        let mut sync_tasks = JoinSet::new();
        for (index, binding) in aggregator.bindings.iter().enumerate() {
            let reconciler = Reconciler::new(Arc::clone(&aggregator), index, options.state_dir.as_deref());
            let reconciler = Arc::new(Mutex::new(reconciler));
            sync_tasks.spawn(run_sync_loop(binding.clone(), Arc::clone(&reconciler)));
            reconcilers.push(reconciler);
        }
        let sync = Self { aggregator, reconcilers, sync_tasks: sync_tasks.into() };

        let binding_indices = 0..sync.reconcilers.len();
        try_join_all(binding_indices.map(|index| sync.wait_for_first_read(index, options.start_timeout))).await?;
        let aggregator = Arc::clone(&sync.aggregator);
        run_blocking(move || aggregator.start_delivery()).await;
        Ok(sync)
    }

    async fn wait_for_first_read(&self, binding_index: usize, timeout: Duration) -> Result<(), StartError> {
        let deadline = Instant::now() + timeout;
        let binding = &self.aggregator.bindings[binding_index];
        let fallback = load_fallback(binding).await?;
        self.wait_for_status(binding_index, deadline, BindingStatus::has_read_result).await;
        let mut reconciler = self.reconcilers[binding_index].lock().await;
        if !reconciler.status.has_read_result() {
            reconciler.record_read_error(&create_timeout_error(timeout));
        }
        reconciler.apply_substitute_rules(fallback).await;
        if reconciler.last_valid.is_some() || !binding.is_required() {
            return Ok(());
        }
        drop(reconciler);

        // An unreachable store may only be restarting, so wait for it until the deadline.
        self.wait_for_status(binding_index, deadline, |status| status.state != State::Unreachable).await;
        let reconciler = self.reconcilers[binding_index].lock().await;
        match reconciler.last_valid {
            Some(_) => Ok(()),
            None => Err(StartError::Required(Box::new(reconciler.status.clone()))),
        }
    }

    /// Waits until the status of the binding at `binding_index` satisfies `condition`, or until `deadline`.
    async fn wait_for_status(&self, binding_index: usize, deadline: Instant, condition: fn(&BindingStatus) -> bool) {
        let mut receiver = self.subscribe();
        let _ = timeout_at(deadline, receiver.wait_for(|status| condition(&status.bindings[binding_index]))).await;
    }

    /// Returns the current status of all bindings.
    pub fn status(&self) -> Status {
        self.aggregator.status.borrow().clone()
    }

    /// Returns the active rules of each binding, in the order of [`Status::bindings`].
    pub fn rules(&self) -> Vec<RuleSet> {
        self.aggregator.lock_rule_sets().clone()
    }

    /// Returns a receiver that is notified of each status change. A status is published only after the rules that it
    /// describes are active.
    pub fn subscribe(&self) -> watch::Receiver<Status> {
        self.aggregator.status.subscribe()
    }

    /// Writes a whole document to the binding `name` as [`Binding::store`] does, and reconciles it immediately.
    ///
    /// The write runs in a separate task, so dropping the future does not cancel it.
    ///
    /// # Errors
    ///
    /// Returns [`WriteError::ReadOnly`] if no binding has this name, and otherwise the errors of [`Binding::store`].
    pub async fn store(
        &self,
        name: &str,
        body: Bytes,
        expected_revision: Option<Revision>,
    ) -> Result<Revision, WriteError> {
        let bindings = &self.aggregator.bindings;
        let index = bindings.iter().position(|binding| binding.name() == name).ok_or(WriteError::ReadOnly)?;
        store_document(Arc::clone(&self.reconcilers[index]), body, expected_revision).await
    }

    /// Stores one edit, applies it to this instance, and returns the new revision.
    ///
    /// A replacement or a removal is written to the enforced binding that contains the rule. An addition is written to
    /// the last binding by name that is writable, is enforced and accepts the rule's type. The edit is applied to the
    /// currently stored document, so it preserves the edits of other writers. If that document already has the result
    /// of the edit, nothing is written and the call succeeds.
    ///
    /// Each write runs in a separate task, so dropping the future does not cancel a write that has started.
    ///
    /// # Errors
    ///
    /// Returns [`ChangeError::NoBinding`] if no binding accepts an added rule, [`ChangeError::Edit`] if the edit cannot
    /// be applied to the stored document, and [`ChangeError::Write`] if the write fails or cannot start within 3
    /// seconds.
    pub async fn change(&self, change: &Change) -> Result<Revision, ChangeError> {
        store_change(&self.aggregator, &self.reconcilers, change, None).await
    }

    /// Stores `change` as [`change`](Self::change) does. `seen_rules` are the rules on its resource that its author saw,
    /// which tell an edit that is already stored from a concurrent edit.
    ///
    /// # Errors
    ///
    /// Fails as [`change`](Self::change) does.
    pub async fn change_from(&self, change: &Change, seen_rules: Vec<Rule>) -> Result<Revision, ChangeError> {
        store_change(&self.aggregator, &self.reconcilers, change, Some(seen_rules)).await
    }

    /// Stops the sync loops, and waits until they have ended. The active rules do not change.
    ///
    /// Dropping the future after its first poll aborts the loops without waiting for them.
    pub async fn shutdown(&self) {
        let mut sync_tasks = std::mem::take(&mut *self.sync_tasks.lock());
        // A loop swaps rules only while it holds the lock of its reconciler, so no loop is aborted during a swap.
        let _locks = join_all(self.reconcilers.iter().map(|reconciler| reconciler.lock())).await;
        sync_tasks.shutdown().await;
    }
}

impl fmt::Debug for RuleSync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RuleSync").field("bindings", &self.aggregator.bindings).finish_non_exhaustive()
    }
}
