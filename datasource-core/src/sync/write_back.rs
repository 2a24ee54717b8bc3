//! Writes an edit to the store: read, plan, compare-and-swap.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tidegate_rules::{Change, Decoder, EditBase, EditError, EditPlan, Intent, Risk, Rule, RuleType};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use crate::error::WriteError;
use crate::runtime::{join_task, run_blocking};
use crate::source::revision::Revision;
use crate::source::traits::Stored;
use crate::sync::aggregator::RuleAggregator;
use crate::sync::binding::Mode;
use crate::sync::reconciler::Reconciler;
use crate::timeout::create_timeout_error;

/// No write starts later than this after the edit was requested, including the retries after conflicts.
const WRITE_START_TIMEOUT: Duration = Duration::from_secs(3);
/// The bounds of the random delay after a conflict. It grows, so that many writers do not keep colliding.
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(500);
/// The delay before a read is repeated, if it may be stale.
const STALE_READ_DELAY: Duration = Duration::from_millis(50);

/// The reason that an edit was not stored.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ChangeError {
    /// No writable, enforced binding accepts rules of this type.
    #[error("no writable binding accepts {0} rules; add one to the settings")]
    NoBinding(RuleType),
    /// The edit cannot be applied to the stored document.
    #[error(transparent)]
    Edit(#[from] EditError),
    /// The write to the store failed.
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Writes a whole document to the binding of `reconciler`, and reconciles it.
pub(super) async fn store_document(
    reconciler: Arc<Mutex<Reconciler>>,
    body: Bytes,
    expected_revision: Option<Revision>,
) -> Result<Revision, WriteError> {
    join_task(tokio::spawn(async move {
        let mut reconciler = reconciler.lock().await;
        // The read observer must see the revision that the write replaces, or it would merge two edits into one.
        if reconciler.known_revision() != expected_revision {
            let stored = fetch_current_document(&mut reconciler).await?;
            reconciler.record_write_back_read(stored).await;
        }
        let revision = reconciler.binding().store(body.clone(), expected_revision.as_ref()).await?;
        reconciler.record_write(expected_revision, body, revision.clone()).await;
        Ok(revision)
    }))
    .await
}

/// A change, with the rules that its author saw if they are known.
#[derive(Clone)]
struct RequestedChange {
    change: Change,
    seen_rules: Option<Vec<Rule>>,
}

/// Writes `change`, which was made on `seen_rules`, to the first candidate binding whose document accepts it.
pub(super) async fn store_change(
    aggregator: &RuleAggregator,
    reconcilers: &[Arc<Mutex<Reconciler>>],
    change: &Change,
    seen_rules: Option<Vec<Rule>>,
) -> Result<Revision, ChangeError> {
    let deadline = Instant::now() + WRITE_START_TIMEOUT;
    let mut result = Err(match change {
        Change::Add(rule) => ChangeError::NoBinding(rule.rule_type()),
        _ => EditError::NotFound.into(),
    });
    for index in find_candidate_bindings(aggregator, change) {
        let seen_rules = seen_rules.clone().or_else(|| list_active_siblings(aggregator, index, change));
        let request = RequestedChange { change: change.clone(), seen_rules };
        // The write runs in its own task, so that a cancelled caller cannot interrupt it between the write and the swap.
        let attempt = tokio::spawn(write_change(Arc::clone(&reconcilers[index]), request, deadline));
        match (join_task(attempt).await, change) {
            (Ok(WriteOutcome::Stored(revision)), _) => return Ok(revision),
            // A removal is complete only once no candidate has the rule.
            (Ok(WriteOutcome::RuleAbsent(Some(revision))), _) => result = Ok(revision),
            (Ok(WriteOutcome::RuleAbsent(None)), _) => {}
            (Err(ChangeError::Edit(EditError::NotFound)), Change::Replace { .. }) => {}
            (
                Err(error @ ChangeError::Edit(EditError::OtherType { .. } | EditError::ReadOnlyFormat)),
                Change::Add(_),
            ) => {
                result = Err(error);
            }
            (Err(error), _) => return Err(error),
        }
    }
    result
}

/// Returns the indices of the bindings that `change` can be written to, in order of preference.
///
/// If no binding has the rule to replace or remove, its store may still have it or the result of the change, so every
/// binding for its type is a candidate.
fn find_candidate_bindings(aggregator: &RuleAggregator, change: &Change) -> Vec<usize> {
    let rule_type = change.rule().rule_type();
    let rule_sets = aggregator.lock_rule_sets();
    let is_candidate = |index: &usize| {
        let binding = &aggregator.bindings[*index];
        binding.mode == Mode::Enforce
            && binding.rule_type.is_none_or(|accepted_type| accepted_type == rule_type)
            && (change.before().is_some() || binding.compare_and_swap().is_some())
    };
    let mut candidates: Vec<_> = (0..rule_sets.len()).rev().filter(is_candidate).collect();
    if let Some(old_rule) = change.before()
        && let Some(&index) = candidates.iter().find(|index| rule_sets[**index].contains(old_rule))
    {
        return vec![index];
    }
    candidates.sort_by_cached_key(|index| !change.after().is_some_and(|rule| rule_sets[*index].contains(rule)));
    candidates
}

/// Returns the active rules on the resource of `change`, if they include its old rule. Its author may then have seen them.
fn list_active_siblings(aggregator: &RuleAggregator, binding_index: usize, change: &Change) -> Option<Vec<Rule>> {
    let old_rule = change.before()?;
    let rule_sets = aggregator.lock_rule_sets();
    let siblings = rule_sets[binding_index].iter().filter(|rule| rule.resource() == old_rule.resource());
    Some(siblings.map(|rule| Rule::clone(rule)).collect::<Vec<_>>()).filter(|siblings| siblings.contains(old_rule))
}

enum WriteOutcome {
    /// The store holds the result of the change, as this revision.
    Stored(Revision),
    /// The document does not have the rule to remove. It has this revision, if it exists.
    RuleAbsent(Option<Revision>),
}

async fn write_change(
    reconciler: Arc<Mutex<Reconciler>>,
    request: RequestedChange,
    deadline: Instant,
) -> Result<WriteOutcome, ChangeError> {
    let to_timeout_error = |_| WriteError::from(create_timeout_error(WRITE_START_TIMEOUT));
    let mut reconciler = timeout_at(deadline, reconciler.lock()).await.map_err(to_timeout_error)?;
    let binding = reconciler.binding().clone();
    let mut max_retry_delay = FIRST_RETRY_DELAY;
    loop {
        let stored =
            timeout_at(deadline, fetch_current_document(&mut reconciler)).await.map_err(to_timeout_error)??;
        let (stored_body, stored_revision) = stored.clone().unzip();
        let active_document = reconciler.last_valid.clone().or(reconciler.partial_document.clone());
        let plan_task = plan_change(binding.decoder(), stored_body.clone(), active_document, request.clone());
        let plan = timeout_at(deadline, plan_task).await.map_err(to_timeout_error)??;

        let is_rule_absent = plan.changes.is_empty() && request.change.after().is_none();
        if is_rule_absent || stored_body.as_deref() == Some(plan.text.as_bytes()) {
            // Another writer has stored the same edit, which must be in force here before it is acknowledged.
            reconciler.record_write_back_read(stored).await;
            return Ok(match stored_revision {
                Some(revision) if !is_rule_absent => WriteOutcome::Stored(revision),
                revision => WriteOutcome::RuleAbsent(revision),
            });
        }
        let body = Bytes::from(plan.text);
        match binding.write_document(body.clone(), stored_revision.as_ref()).await {
            Ok(revision) => {
                reconciler.record_write(stored_revision, body, revision.clone()).await;
                return Ok(WriteOutcome::Stored(revision));
            }
            Err(WriteError::Conflict) if Instant::now() + WRITE_START_TIMEOUT / 4 < deadline => {
                sleep(max_retry_delay.mul_f64(fastrand::f64())).await;
                max_retry_delay = (max_retry_delay * 3).min(MAX_RETRY_DELAY);
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Reads the stored document. A read that may be stale is repeated until the source's read lag has passed.
async fn fetch_current_document(reconciler: &mut Reconciler) -> Result<Stored, WriteError> {
    loop {
        let stored = reconciler.binding().fetch_for_edit().await?;
        if reconciler.find_stale_read_deadline(&stored).is_none() {
            return Ok(stored);
        }
        sleep(STALE_READ_DELAY).await;
    }
}

/// Plans `request` on the blocking thread pool.
///
/// There is nobody to ask about risks. The change itself is consent to all of them, except a conversion to a bundle,
/// which would break the other readers of the document.
async fn plan_change(
    decoder: Decoder,
    stored: Option<Bytes>,
    last_valid: Option<Bytes>,
    request: RequestedChange,
) -> Result<EditPlan, EditError> {
    let RequestedChange { change, seen_rules } = request;
    let rule_type = change.rule().rule_type();
    let plan = run_blocking(move || {
        let base = EditBase {
            stored: stored.as_deref(),
            last_valid: last_valid.as_deref(),
            seen_rules: seen_rules.as_deref(),
            ..EditBase::default()
        };
        EditPlan::new(decoder, base, Intent::Apply(&[change]))
    })
    .await?;
    for risk in &plan.risks {
        if let Risk::BecomesBundle(document_type) = *risk {
            return Err(EditError::OtherType { document_type, rule_type });
        }
    }
    Ok(plan)
}
