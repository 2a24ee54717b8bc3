//! Converts a submitted form to edits of documents, according to its `intent` parameter.

use axum::http::StatusCode;
use tidegate_datasource_core::Binding;
use tidegate_rules::{Change, Decoder, Policy, Rule};

use super::edit::{Edit, create_stale_rule_error};
use super::promotion::plan_promotion;
use super::revision::{create_unknown_revision_error, find_selected_record};
use crate::document::Document;
use crate::forms::draft::Draft;
use crate::forms::schema::find_rule_kind;
use crate::page_error::PageError;
use crate::request_context::RequestContext;

/// The reason that a submitted form does not produce an edit.
pub(super) enum FormError {
    /// The submitted rule is invalid. The rule form shows its errors.
    InvalidRule,
    Other(PageError),
}

impl From<PageError> for FormError {
    fn from(error: PageError) -> Self {
        Self::Other(error)
    }
}

/// Returns the edits that the form requests, in the order in which they must be stored.
pub(super) fn parse_edits(context: &RequestContext) -> Result<Vec<(Binding, Edit)>, FormError> {
    let document = context.require_selected_document()?;
    let edit = match context.get_param("intent").unwrap_or_default() {
        "rule" => Edit::Changes(vec![parse_rule_change(context)?]),
        "delete" => {
            let rule = parse_original_rule(context).ok_or_else(|| create_conflict_error(context))?;
            Edit::Changes(vec![Change::Remove(rule)])
        }
        "text" => Edit::Text(context.get_param("text").unwrap_or_default().to_owned()),
        "rollback" => {
            let record = find_selected_record(context)?.filter(|record| record.entry.binding_name == document.name());
            Edit::Rollback(record.ok_or_else(|| create_unknown_revision_error(context))?.body)
        }
        "switch" => {
            let change = parse_breaker_change(context, &document).ok_or_else(|| create_conflict_error(context))?;
            Edit::Changes(vec![change])
        }
        "promote" => return Ok(plan_promotion(context)?),
        _ => {
            let error = context.create_error(StatusCode::NOT_FOUND, "There is no such action.", "没有这个操作。");
            return Err(error.into());
        }
    };
    Ok(vec![(document.binding.clone(), edit)])
}

pub(super) fn parse_draft(context: &RequestContext) -> Result<Draft, PageError> {
    let kind = context.get_param("kind").and_then(find_rule_kind).ok_or_else(|| create_conflict_error(context))?;
    Ok(Draft::from_params(kind, &context.params))
}

/// Returns the rule that the form was opened for, from the `old` parameter.
pub(super) fn parse_original_rule(context: &RequestContext) -> Option<Rule> {
    let decoded = Decoder::new().decode(context.get_param("old")?.as_bytes()).ok()?;
    decoded.rules.iter().next().map(|rule| Rule::clone(rule))
}

fn parse_rule_change(context: &RequestContext) -> Result<Change, FormError> {
    let new = parse_draft(context)?.to_rule().map_err(|_| FormError::InvalidRule)?;
    Ok(match parse_original_rule(context) {
        Some(old) => Change::Replace { old, new },
        None => Change::Add(new),
    })
}

/// Returns the change that sets `forceOpen` or `forceClosed` of the circuit breaker policy that the form names.
fn parse_breaker_change(context: &RequestContext, document: &Document<'_>) -> Option<Change> {
    let kind = context.get_param("kind")?;
    let name = context.get_param("name");
    let old = document.iter_rules().find(|rule| rule.kind() == kind && rule.resource() == name)?;
    let Rule::Servicecomb(mut entry) = old.clone() else { return None };
    let (Policy::CircuitBreaker(breaker) | Policy::InstanceIsolation(breaker)) = &mut entry.policy else { return None };
    let is_enabled = context.get_param("to")? == "true";
    if context.get_param("flag")? == "forceOpen" {
        breaker.force_open = is_enabled;
    } else {
        breaker.force_closed = is_enabled;
    }
    Some(Change::Replace { old: old.clone(), new: entry.into() })
}

fn create_conflict_error(context: &RequestContext) -> PageError {
    create_stale_rule_error(context, StatusCode::CONFLICT)
}
