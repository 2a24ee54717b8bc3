//! Reconciles the active rules, the snapshot and the status of one binding with each document that is read or written.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use tidegate_rules::{Code, Decoded, Diagnostic, RuleSet, RuleType, ValidationError};
use tokio::time::Instant;

use crate::error::SourceError;
use crate::runtime::run_blocking;
use crate::source::revision::Revision;
use crate::source::traits::Stored;
use crate::sync::aggregator::RuleAggregator;
use crate::sync::binding::Binding;
use crate::sync::fallback::Fallback;
use crate::sync::snapshot::{LoadedSnapshot, get_snapshot_path, load_snapshot, save_snapshot};
use crate::sync::status::{BindingStatus, Rejected, State};

/// The maximum number of diff lines or diagnostics in one log message.
const MAX_LOGGED_LINES: usize = 20;
/// The cause of an outage can differ at each attempt. A new cause is logged at most this often.
const OUTAGE_LOG_INTERVAL: Duration = Duration::from_secs(30);

pub(super) type DecodeResult = Result<Decoded, ValidationError>;

pub(super) struct Reconciler {
    aggregator: Arc<RuleAggregator>,
    binding_index: usize,
    snapshot_path: Option<PathBuf>,
    pub(super) status: BindingStatus,
    /// The document whose rules are active.
    pub(super) last_valid: Option<Bytes>,
    /// Whether `last_valid` has not been written to the snapshot yet.
    is_snapshot_outdated: bool,
    last_invalid: Option<InvalidDocument>,
    /// Whether the valid rules of an invalid document are applied while there is no `last_valid`. It is set at startup,
    /// once the snapshot and the fallback have been tried.
    applies_partial_rules: bool,
    /// The active rules as a document, while they are the valid part of an invalid one.
    pub(super) partial_document: Option<Bytes>,
    /// The error that was last logged, and when.
    logged_error: Option<(String, Instant)>,
    replaced_revisions: Vec<ReplacedRevision>,
    /// Incremented each time write-back reconciles a document. A read that overlaps an increment may be stale.
    pub(super) write_count: u64,
}

struct InvalidDocument {
    body: Bytes,
    error: ValidationError,
}

/// A revision that a recent write by this instance replaced.
struct ReplacedRevision {
    /// `None` if the write created the document.
    revision: Option<Revision>,
    /// Until this instant, a read that returns `revision` is ignored as stale.
    stale_read_deadline: Instant,
}

impl Reconciler {
    pub(super) fn new(aggregator: Arc<RuleAggregator>, binding_index: usize, state_dir: Option<&Path>) -> Self {
        let binding = &aggregator.bindings[binding_index];
        let status = BindingStatus::from_binding(binding);
        let snapshot_path = match state_dir {
            Some(state_dir) if !binding.is_local() => Some(get_snapshot_path(state_dir, &binding.address())),
            _ => None,
        };
        Self {
            aggregator,
            binding_index,
            snapshot_path,
            status,
            last_valid: None,
            is_snapshot_outdated: false,
            last_invalid: None,
            applies_partial_rules: false,
            partial_document: None,
            logged_error: None,
            replaced_revisions: Vec::new(),
            write_count: 0,
        }
    }

    pub(super) fn binding(&self) -> &Binding {
        &self.aggregator.bindings[self.binding_index]
    }

    /// Returns the revision that the store had at the last read.
    pub(super) fn known_revision(&self) -> Option<Revision> {
        match self.status.state {
            State::Applied => self.status.revision.clone(),
            _ => self.status.rejected.as_ref().map(|rejected| rejected.revision.clone()),
        }
    }

    /// Returns whether the last read had the same result as `stored`.
    pub(super) fn matches_last_read(&self, stored: &Stored) -> bool {
        match stored {
            Some((_, revision)) => self.known_revision().as_ref() == Some(revision),
            None => self.status.state == State::Missing,
        }
    }

    /// If a recent write by this instance replaced `stored`, returns the instant until which it counts as stale.
    pub(super) fn find_stale_read_deadline(&mut self, stored: &Stored) -> Option<Instant> {
        self.replaced_revisions.retain(|replaced| replaced.stale_read_deadline > Instant::now());
        let revision = stored.as_ref().map(|(_, revision)| revision);
        let replaced = self.replaced_revisions.iter().rfind(|replaced| replaced.revision.as_ref() == revision)?;
        Some(replaced.stale_read_deadline)
    }

    /// Reconciles `body`, which this instance has stored as `new_revision` in place of `old_revision`.
    pub(super) async fn record_write(&mut self, old_revision: Option<Revision>, body: Bytes, new_revision: Revision) {
        self.write_count += 1;
        let read_lag = self.binding().read_lag();
        if !read_lag.is_zero() {
            let stale_read_deadline = Instant::now() + read_lag;
            self.replaced_revisions.push(ReplacedRevision { revision: old_revision, stale_read_deadline });
        }
        // If revisions are content hashes, reverting an edit restores a replaced revision.
        self.replaced_revisions.retain(|replaced| replaced.revision.as_ref() != Some(&new_revision));
        self.reconcile_document(Some((body, new_revision)), None).await;
    }

    /// Reconciles a document that write-back has read. A concurrent read by the sync loop may return an older
    /// document, so that read must be repeated.
    pub(super) async fn record_write_back_read(&mut self, stored: Stored) {
        self.write_count += 1;
        self.reconcile_document(stored, None).await;
    }

    pub(super) async fn record_unchanged_read(&mut self) {
        self.status.last_success = Some(SystemTime::now());
        self.update_snapshot().await;
        self.publish_status();
    }

    pub(super) fn record_read_error(&mut self, error: &SourceError) {
        let state = if matches!(error, SourceError::Denied(_)) { State::Denied } else { State::Unreachable };
        self.publish_state(state, Some(error.to_string()), None);
    }

    /// Applies or rejects `stored`, and publishes the resulting state. A caller that has already decoded the document
    /// passes `decode_result`.
    pub(super) async fn reconcile_document(&mut self, stored: Stored, decode_result: Option<DecodeResult>) {
        self.status.last_success = Some(SystemTime::now());
        self.update_gray_release();
        if let Some(observer) = &self.binding().read_observer {
            observer(stored.as_ref());
        }
        let Some((body, revision)) = stored else {
            self.publish_state(State::Missing, Some("there is no such document".to_owned()), None);
            return;
        };
        if !self.is_already_validated(&body) {
            let decode_result = match decode_result {
                Some(decode_result) => decode_result,
                None => decode_document(self.binding(), &body).await,
            };
            match decode_result {
                Ok(decoded) => {
                    self.apply_document(body.clone(), Some(revision.clone()), decoded).await;
                    self.is_snapshot_outdated = true;
                }
                Err(error) => {
                    self.status.rejections += 1;
                    self.last_invalid = Some(InvalidDocument { body: body.clone(), error });
                    self.apply_partial_rules().await;
                }
            }
        }
        if let Some(error) = self.find_validation_error(&body) {
            let state = if error.is_empty_document() { State::Empty } else { State::Invalid };
            let message = summarize_lines(error.errors());
            let rejected = Rejected { revision, error: error.clone() };
            self.update_snapshot().await;
            self.publish_state(state, Some(message), Some(rejected));
        } else {
            self.status.revision = Some(revision);
            self.status.from_snapshot = false;
            // A stored document that equals the fallback has not been applied again, and has no snapshot yet.
            self.is_snapshot_outdated |= std::mem::take(&mut self.status.from_fallback);
            self.update_snapshot().await;
            self.publish_state(State::Applied, None, None);
        }
    }

    fn is_already_validated(&self, body: &Bytes) -> bool {
        self.last_valid.as_ref() == Some(body) || self.find_validation_error(body).is_some()
    }

    /// Returns the validation error of `body`, if it is the last invalid document.
    fn find_validation_error(&self, body: &Bytes) -> Option<&ValidationError> {
        let invalid = self.last_invalid.as_ref()?;
        (invalid.body == *body).then_some(&invalid.error)
    }

    /// Applies a valid document. It has no `revision` if it is the fallback.
    async fn apply_document(&mut self, body: Bytes, revision: Option<Revision>, decoded: Decoded) {
        let Decoded { rules, mut warnings, .. } = decoded;
        if self.binding().is_shadow() && rules.types().contains(&RuleType::Servicecomb) {
            let message = "servicecomb rules are not evaluated in a shadow binding";
            warnings.push(Diagnostic::warning(Code::Surprising, message));
        }
        self.swap_rules(rules, revision.as_ref()).await;
        // This follows the swap, so that the next read applies the document again if the swap panics.
        self.last_valid = Some(body);
        self.status.revision = revision;
        self.status.partial = false;
        self.partial_document = None;
        self.status.warnings = warnings.into();

        let BindingStatus { name: binding, revision, warnings, .. } = &self.status;
        if !warnings.is_empty() {
            let revision = revision.as_ref().map(tracing::field::display);
            tracing::warn!(binding, revision, "the rules have warnings: {}", summarize_lines(warnings));
        }
    }

    /// Applies the valid rules of the last invalid document, if it has any and the binding has no valid document.
    async fn apply_partial_rules(&mut self) {
        if !self.applies_partial_rules || self.last_valid.is_some() {
            return;
        }
        let Some(body) = self.last_invalid.as_ref().map(|invalid| invalid.body.clone()) else { return };
        let decoder = self.binding().decoder();
        let (document, rules) = run_blocking(move || {
            let rules = decoder.decode_valid_rules(&body);
            (rules.to_json(), rules)
        })
        .await;
        if !rules.is_empty() {
            tracing::warn!(binding = self.status.name, "enforcing only the valid rules of an invalid document");
            self.swap_rules(rules, None).await;
            self.status.partial = true;
            self.partial_document = Some(document.into());
        }
    }

    async fn swap_rules(&mut self, rules: RuleSet, revision: Option<&Revision>) {
        let rule_count = rules.len();
        let aggregator = Arc::clone(&self.aggregator);
        let binding_index = self.binding_index;
        let is_diff_logged = tracing::enabled!(tracing::Level::INFO);
        let diff = run_blocking(move || {
            let previous_rules = aggregator.swap_rules(binding_index, rules.clone());
            is_diff_logged.then(|| summarize_lines(&previous_rules.diff(&rules)))
        })
        .await;
        self.status.rules = rule_count;
        self.status.reloads += 1;
        self.status.ready = true;
        self.status.applied_at = Some(SystemTime::now());
        tracing::info!(
            binding = self.status.name,
            revision = revision.map(tracing::field::display),
            rules = rule_count,
            diff = diff.map(tracing::field::display),
            "rules applied"
        );
    }

    /// Sets and publishes the state. It logs a new error, and the recovery from an error.
    fn publish_state(&mut self, state: State, error: Option<String>, rejected: Option<Rejected>) {
        let is_same_outage = state == State::Unreachable && self.status.state == state;
        self.status.state = state;
        self.status.error = error;
        self.status.rejected = rejected;
        self.status.ready |= matches!(state, State::Missing | State::Empty);

        let BindingStatus { name: binding, source, rules, .. } = &self.status;
        match (&self.status.error, &self.logged_error) {
            (Some(error), Some((logged_error, _))) if error == logged_error => {}
            (Some(_), Some((_, logged_at))) if is_same_outage && logged_at.elapsed() < OUTAGE_LOG_INTERVAL => {}
            (Some(error), _) => {
                tracing::error!(binding, source, %state, rules_in_force = rules, "{error}");
                self.logged_error = Some((error.clone(), Instant::now()));
            }
            (None, Some(_)) => {
                tracing::info!(binding, source, rules_in_force = rules, "synchronized with the store again");
                self.logged_error = None;
            }
            (None, None) => {}
        }
        self.publish_status();
    }

    fn publish_status(&self) {
        self.aggregator.publish_status(self.binding_index, &self.status);
    }

    /// Writes the snapshot if it is outdated. Each successful read calls this, so a failed write is retried.
    async fn update_snapshot(&mut self) {
        if self.is_snapshot_outdated
            && let Some(path) = self.snapshot_path.clone()
            && let Some(body) = self.last_valid.clone()
            && let Some(revision) = self.status.revision.clone()
        {
            let address = self.status.source.clone();
            let decoder = self.binding().decoder();
            let error = run_blocking(move || save_snapshot(&path, &address, decoder, &body, revision)).await.err();
            self.is_snapshot_outdated = error.is_some();
            self.set_snapshot_error(error);
        }
    }

    fn update_gray_release(&mut self) {
        let gray_release = self.binding().gray_release();
        if gray_release.is_some() && gray_release != self.status.gray_release {
            tracing::warn!(binding = self.status.name, gray_release, "the store serves this instance a gray release");
        }
        self.status.gray_release = gray_release;
    }

    pub(super) fn set_watch_error(&mut self, error: Option<String>) {
        if error == self.status.watch_error {
            return;
        }
        if let Some(error) = &error {
            tracing::warn!(binding = self.status.name, "cannot watch, so changes arrive only by polling: {error}");
        }
        self.status.watch_error = error;
        self.publish_status();
    }

    fn set_snapshot_error(&mut self, error: Option<String>) {
        if error != self.status.snapshot_error
            && let Some(error) = &error
        {
            tracing::warn!(binding = self.status.name, "{error}");
        }
        self.status.snapshot_error = error;
    }

    /// If the store has returned no valid document, applies the snapshot, or else `fallback`, or else the valid rules of
    /// an invalid document.
    pub(super) async fn apply_substitute_rules(&mut self, fallback: Option<Fallback>) {
        if self.last_valid.is_none() {
            self.apply_snapshot().await;
        }
        if self.last_valid.is_none()
            && let Some(Fallback { body, decoded }) = fallback
        {
            tracing::warn!(binding = self.status.name, "starting from the fallback");
            self.apply_document(body, None, decoded).await;
            self.status.from_fallback = true;
        }
        self.applies_partial_rules = self.binding().allows_partial_rules && !self.binding().is_required();
        self.apply_partial_rules().await;
        self.publish_status();
    }

    async fn apply_snapshot(&mut self) {
        let Some(path) = self.snapshot_path.clone() else { return };
        let decoder = self.binding().decoder();
        match run_blocking(move || load_snapshot(&path, decoder)).await {
            Ok(None) => {}
            Ok(Some(LoadedSnapshot { body, revision, decoded })) => {
                tracing::warn!(binding = self.status.name, %revision, "starting from the snapshot");
                self.apply_document(body, Some(revision), decoded).await;
                self.status.from_snapshot = true;
            }
            Err(error) => self.set_snapshot_error(Some(error)),
        }
    }
}

/// Decodes `body` with the decoder of `binding`, on the blocking thread pool.
pub(super) async fn decode_document(binding: &Binding, body: &Bytes) -> DecodeResult {
    let decoder = binding.decoder();
    let body = body.clone();
    run_blocking(move || decoder.decode(&body)).await
}

/// Joins the first `MAX_LOGGED_LINES` of `lines` into one line, followed by the number of omitted lines.
fn summarize_lines(lines: &[impl ToString]) -> String {
    let mut parts: Vec<String> = lines.iter().take(MAX_LOGGED_LINES).map(ToString::to_string).collect();
    if lines.len() > MAX_LOGGED_LINES {
        parts.push(format!("and {} more", lines.len() - MAX_LOGGED_LINES));
    }
    parts.join(" | ")
}
