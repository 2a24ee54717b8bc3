//! Shows a concurrent edit, and follows a rule through it.

use maud::{Html, html};
use tidegate_datasource_core::{Binding, Stored};
use tidegate_rules::{Change, Rule, RuleSet};

use super::edit::format_base_revision;
use crate::document::decode_rules;
use crate::page_error::PageError;
use crate::request_context::RequestContext;
use crate::view::diff::{Disclosure, render_changes, render_text_diff};

/// Renders the changes to a document from `base_revision` to `stored`.
pub(super) fn render_concurrent_edit(
    context: &RequestContext,
    binding: &Binding,
    base_revision: &str,
    stored: &Stored,
) -> Result<Html, PageError> {
    let name = binding.name();
    let find_record = |revision| {
        Ok::<_, PageError>(context.state.history.find_by_revision(&context.require_app()?.name, name, revision)?)
    };
    let (current_body, current_revision) = stored.clone().unzip();
    let current_body = current_body.unwrap_or_default();
    let base_body = find_record(base_revision)?.map(|record| record.body).unwrap_or_default();
    let author = find_record(format_base_revision(current_revision.as_ref()))?.and_then(|record| record.entry.author);
    let author = author.as_deref().unwrap_or(context.select_text("Someone", "有人"));
    // The history has only the rules of the base revision, so only the rules of the stored document are compared.
    let current_rules_text = binding.decoder().extract_rules(&current_body);
    let current_text = current_rules_text.as_deref().map_or(&current_body[..], str::as_bytes);
    let changes = decode_rules(binding, &current_body)
        .map(|current_rules| decode_rules(binding, &base_body).unwrap_or_default().diff(&current_rules));
    let disclosure =
        if changes.as_ref().is_none_or(Vec::is_empty) { Disclosure::Expanded } else { Disclosure::Collapsed };
    Ok(html! {
        section.card.conflict role="alert" {
            h2 {
                (context.select_text(
                    format!("{author} has changed {name} meanwhile"),
                    format!("{author} 已在此期间修改了 {name}"),
                ))
            }
            p {
                (context.select_text(
                    "Nothing of yours was stored, and your input is kept below. This is the other edit:",
                    "你的修改没有保存，输入的内容保留在下方。对方的修改如下：",
                ))
            }
            @if let Some(changes) = &changes { (render_changes(context, changes)) }
            @if context.get_param("intent") == Some("text") {
                @let warning = context.select_text(
                    "Your text does not have it. Copy it in, or storing yours undoes it.",
                    "你的文本不含这些修改。请手动合并，否则保存时会将其撤销。",
                );
                p { strong { (warning) } }
            }
            (render_text_diff(context, &base_body, current_text, disclosure))
        }
    })
}

/// Returns the version in `current_rules` of `original_rule`, which is one of `base_rules`. Returns `None` if the rule
/// was removed, or if it is ambiguous which rule it has become.
pub(super) fn find_successor(
    original_rule: &Rule,
    base_rules: Option<&RuleSet>,
    current_rules: &RuleSet,
) -> Option<Rule> {
    if current_rules.contains(original_rule) {
        return Some(original_rule.clone());
    }
    base_rules?.diff(current_rules).into_iter().find_map(|change| match change {
        Change::Replace { old, new } if old == *original_rule => Some(new),
        _ => None,
    })
}
