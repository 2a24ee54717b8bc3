//! Plans the edits that move shadow rules to enforced bindings.

use std::collections::HashMap;

use axum::http::StatusCode;
use tidegate_datasource_core::Binding;
use tidegate_rules::{Change, Rule, RuleSet};

use super::edit::{Edit, create_stale_rule_error, select_binding};
use crate::document::{Document, compute_rule_id};
use crate::page_error::PageError;
use crate::request_context::RequestContext;

/// The maximum number of rules in one promotion. Each change decodes the document again, so more would be slow.
const MAX_PROMOTED_RULES: usize = 200;

/// Returns the edits that promote the selected shadow rules. Each rule replaces the enforced rule of which it is
/// unambiguously a version, or is added. The edit that removes the rules from the shadow binding is last.
pub(super) fn plan_promotion(context: &RequestContext) -> Result<Vec<(Binding, Edit)>, PageError> {
    let mut enforced_documents = context.require_app()?.list_documents();
    enforced_documents.retain(|document| !document.is_shadow());
    let shadow = context.require_selected_document()?;
    let promoted_rules = select_promoted_rules(context, &shadow)?;

    let mut enforced_rules = RuleSet::default();
    for document in &enforced_documents {
        enforced_rules.append(&document.rules);
    }
    let mut changes_by_binding = HashMap::<_, Vec<_>>::new();
    for change in enforced_rules.diff(&shadow.rules) {
        let Some(new_rule) = change.after().filter(|rule| promoted_rules.contains(rule)) else { continue };
        let document = match change.before() {
            Some(old_rule) => enforced_documents.iter().find(|document| document.rules.contains(old_rule)),
            None => select_binding(enforced_documents.iter(), new_rule.rule_type()),
        };
        let document = document.ok_or_else(|| create_no_binding_error(context, new_rule))?;
        changes_by_binding.entry(document.name()).or_default().push(change);
    }

    let mut edits = Vec::new();
    for document in &enforced_documents {
        if let Some(changes) = changes_by_binding.remove(document.name()) {
            edits.push((document.binding.clone(), Edit::Changes(changes)));
        }
    }
    if shadow.is_writable() {
        let removals = promoted_rules.into_iter().cloned().map(Change::Remove).collect();
        edits.push((shadow.binding.clone(), Edit::Changes(removals)));
    }
    Ok(edits)
}

/// Returns the rule of `shadow` that the `id` parameter selects, or all of its rules if the parameter is missing.
fn select_promoted_rules<'a>(context: &RequestContext, shadow: &'a Document<'_>) -> Result<Vec<&'a Rule>, PageError> {
    let rule_id = context.get_param("id");
    let rules: Vec<_> =
        shadow.iter_rules().filter(|rule| rule_id.is_none_or(|id| compute_rule_id(rule) == id)).collect();
    if !shadow.is_shadow() || rules.is_empty() {
        return Err(create_stale_rule_error(context, StatusCode::CONFLICT));
    }
    if rules.len() > MAX_PROMOTED_RULES {
        return Err(context.create_error(
            StatusCode::UNPROCESSABLE_ENTITY,
            &format!("At most {MAX_PROMOTED_RULES} rules can be promoted at once. Copy the text instead."),
            &format!("一次最多转正 {MAX_PROMOTED_RULES} 条规则，请改为复制文本。"),
        ));
    }
    Ok(rules)
}

fn create_no_binding_error(context: &RequestContext, rule: &Rule) -> PageError {
    let kind_name = rule.kind();
    context.create_error(
        StatusCode::UNPROCESSABLE_ENTITY,
        &format!("No writable, enforced binding takes {kind_name} rules."),
        &format!("没有可写且生效的绑定接受 {kind_name} 规则。"),
    )
}
