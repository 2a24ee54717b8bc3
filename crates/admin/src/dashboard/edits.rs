//! Serves rules to the dashboard, and turns the list that it sends back into one change in the store.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use tidegate_datasource_core::{ChangeError, run_blocking};
use tidegate_rules::{Change, Decoder, EditError, Format, Rule, RuleType, ValidationError};
use tokio::time::timeout;

use super::baseline::{Baseline, Certainty};
use super::flow_id::assign_flow_id;
use super::infer_change::{InferError, compute_next_baseline, infer_change};
use super::marker::{Provenance, remove_markers};
use super::session::DashboardSession;
use super::view::{convert_to_stored_change, encode_rules, list_displayed_rules};
use crate::dashboard_status::RejectedEdit;
use crate::state::AdminState;

/// Slightly less than the dashboard's request timeout of five seconds.
const EDIT_TIMEOUT: Duration = Duration::from_millis(4700);
const MAX_REPORTED_ERRORS: usize = 5;
const STALE_PAGE_REASON: &str = "the page is out of date; reload the page of these rules and repeat the edit";
const CHANGED_RULE_REASON: &str =
    "the rule has changed in the store since the page was loaded; reload the page and repeat the edit";

/// The interpretation of a list of rules from the dashboard.
struct InferredEdit {
    /// The change to the stored rules, or `None` if the list equals the baseline.
    change: Option<Change>,
    /// The rules of the baseline on the resource of `change`.
    seen_rules: Vec<Rule>,
    /// The rules that the dashboard has cached if the edit is accepted.
    next_baseline: Vec<Rule>,
}

/// Returns the rules of `rule_type` as JSON, and records them as the baseline of `peer`. The engine has only the
/// enforced rules, so the dashboard never sees the rules of shadow bindings.
pub(super) async fn serve_rules(session: &DashboardSession, peer: IpAddr, rule_type: RuleType) -> String {
    let mut baselines = session.baselines.lock_rule_type(rule_type).await;
    let active_rules = session.admin.engine.rules();
    let (rules_json, rules) = run_blocking(move || {
        let rules = list_displayed_rules(&active_rules, rule_type);
        (encode_rules(&rules), rules)
    })
    .await;
    baselines.confirm_baseline(peer, rules);
    rules_json
}

/// Stores the change that the list `rules_json` from `peer` implies. The error is the reason for the rejection.
///
/// The dashboard does not show most rejections, so each is also logged, counted and listed in the status.
pub(super) async fn handle_edit(
    session: &DashboardSession,
    peer: IpAddr,
    rule_type: RuleType,
    rules_json: String,
) -> Result<(), String> {
    let reason = match timeout(EDIT_TIMEOUT, apply_edit(session, peer, rule_type, rules_json)).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(reason)) => reason,
        Err(_) => format!(
            "the store did not confirm the edit within {EDIT_TIMEOUT:?}; reload the page to see whether it was stored"
        ),
    };
    tracing::warn!(%peer, %rule_type, "rejected an edit from the dashboard: {}", reason.replace('\n', " | "));
    let edit = RejectedEdit { rejected_at: Some(SystemTime::now()), peer, rule_type, reason: reason.clone() };
    session.admin.update_dashboard_status(|status| status.record_rejection(edit));
    Err(reason)
}

async fn apply_edit(
    session: &DashboardSession,
    peer: IpAddr,
    rule_type: RuleType,
    rules_json: String,
) -> Result<(), String> {
    if !session.options.write_back {
        return Err("this instance serves monitoring only, because `transport.write-back` is false".to_owned());
    }
    let mut baselines = session.baselines.lock_rule_type(rule_type).await;
    let baseline = baselines.begin_edit(peer);
    let admin = Arc::clone(&session.admin);
    let InferredEdit { change, seen_rules, next_baseline } =
        run_blocking(move || infer_edit(&admin, baseline, rule_type, &rules_json)).await?;
    if let Some(change) = change {
        store_change(&session.admin, peer, &change, seen_rules).await?;
    }
    baselines.confirm_baseline(peer, next_baseline);
    Ok(())
}

fn infer_edit(
    admin: &AdminState,
    baseline: Option<Baseline>,
    rule_type: RuleType,
    rules_json: &str,
) -> Result<InferredEdit, String> {
    let (submitted_rules, provenance) = decode_rules(rule_type, rules_json)?;
    let active_rules = admin.engine.rules();
    let baseline = baseline.unwrap_or_else(|| Baseline {
        rules: list_displayed_rules(&active_rules, rule_type),
        certainty: Certainty::Assumed,
    });
    let mut change = infer_change(&baseline, &submitted_rules, provenance).map_err(|error| match error {
        InferError::Stale => STALE_PAGE_REASON,
        InferError::Ambiguous => {
            "two rules differ only in fields that the dashboard does not show; edit them in the store"
        }
    })?;
    if let Some(change) = &mut change {
        assign_flow_id(change, &admin.app, &active_rules);
    }
    let next_baseline = compute_next_baseline(&baseline.rules, &submitted_rules, change.as_ref());
    let stored_change = change.map(|change| convert_to_stored_change(change, &active_rules).ok_or(CHANGED_RULE_REASON));
    let change = stored_change.transpose()?;
    let mut seen_rules = baseline.rules;
    seen_rules.retain(|rule| change.as_ref().is_some_and(|change| change.rule().resource() == rule.resource()));
    Ok(InferredEdit { change, seen_rules, next_baseline })
}

fn decode_rules(rule_type: RuleType, rules_json: &str) -> Result<(Vec<Rule>, Provenance), String> {
    let mut items: Vec<Value> =
        serde_json::from_str(rules_json).map_err(|error| format!("`data` must be a JSON array of rules: {error}"))?;
    let provenance = remove_markers(rule_type, &mut items);
    let decoder = Decoder::new().rule_type(rule_type).format(Format::Json);
    let unmarked_json = Value::from(items).to_string();
    let decoded = decoder.decode(unmarked_json.as_bytes()).map_err(|error| format_validation_error(&error))?;
    Ok((list_displayed_rules(&decoded.rules, rule_type), provenance))
}

/// Omits lines and columns, because they refer to JSON that the dashboard generated and its user has not seen.
fn format_validation_error(error: &ValidationError) -> String {
    let diagnostics = error.errors().iter().take(MAX_REPORTED_ERRORS);
    diagnostics.map(|diagnostic| diagnostic.without_position().to_string()).collect::<Vec<_>>().join("\n")
}

/// Writes `change` to the store. Also succeeds if the store already contains the result of `change`.
async fn store_change(admin: &AdminState, peer: IpAddr, change: &Change, seen_rules: Vec<Rule>) -> Result<(), String> {
    let result = match change.rule() {
        // The dashboard has seen system rules split by threshold, not as they are stored.
        Rule::System(_) => admin.sync.change(change).await,
        _ => admin.sync.change_from(change, seen_rules).await,
    };
    let revision = result.map_err(|error| match error {
        ChangeError::Edit(EditError::NotFound) => CHANGED_RULE_REASON.to_owned(),
        other_error => other_error.to_string(),
    })?;
    tracing::info!(%peer, %revision, diff = %change, "stored an edit from the dashboard");
    admin.update_dashboard_status(|status| status.edits_accepted += 1);
    Ok(())
}
