//! The page for one revision in the history.

use axum::http::StatusCode;
use maud::{Html, html};
use tidegate_datasource_core::Binding;

use crate::document::Document;
use crate::history::entry::{HistoryEntry, HistoryRecord};
use crate::page_error::{PageError, PageResult};
use crate::request_context::RequestContext;
use crate::view::components::{render_heading, render_time};
use crate::view::diagnostics::{LineButtons, render_errors};
use crate::view::diff::{Disclosure, render_changes, render_text_diff};
use crate::view::edit_form::render_edit_form;
use crate::view::layout::{Tab, render_layout};
use crate::view::status::render_revision;

pub(crate) fn render_revision_page(context: &RequestContext) -> PageResult {
    let app = context.require_app()?;
    let record = find_selected_record(context)?.ok_or_else(|| create_unknown_revision_error(context))?;
    let entry = &record.entry;
    let documents = app.list_documents();
    let document = documents.iter().find(|document| document.name() == entry.binding_name);
    let previous_record = context.state.history.find_previous(&app.name, &entry.binding_name, entry.id)?;
    let previous_body = previous_record.map(|record| record.body).unwrap_or_default();
    let rule_changes = match document {
        _ if entry.revision.is_some() && !entry.is_valid && record.body.is_empty() => html! {
            p.note.bad { (entry.summary) }
            p.muted {
                (context.select_text(
                    "The text was not kept, because it may hold more than rules.",
                    "文本未保存，因为其中可能含有规则以外的内容。",
                ))
            }
        },
        Some(document) if entry.revision.is_some() => render_rule_changes(context, document.binding, &record)?,
        _ => html! {},
    };
    let title = context
        .select_text(format!("A revision of {}", entry.binding_name), format!("{} 的一个版本", entry.binding_name));
    let content = html! {
        (render_heading(&title, "", render_rollback_control(context, &documents, entry, "primary")))
        section.card {
            p {
                (render_revision(entry.revision.as_deref()))
                " · " (render_time(entry.observed_at))
                " · " (render_author(context, entry))
            }
            (rule_changes)
            @if entry.revision.is_none() || !record.body.is_empty() {
                (render_text_diff(context, &previous_body, &record.body, Disclosure::Expanded))
            }
        }
    };
    Ok(render_layout(context, Tab::History, &title, content))
}

/// Returns the history record that the `id` parameter selects.
pub(super) fn find_selected_record(context: &RequestContext) -> Result<Option<HistoryRecord>, PageError> {
    let id = context.get_param("id").and_then(|id| id.parse().ok()).unwrap_or_default();
    Ok(context.state.history.find_by_id(&context.require_app()?.name, id)?)
}

pub(super) fn create_unknown_revision_error(context: &RequestContext) -> PageError {
    context.create_error(StatusCode::NOT_FOUND, "There is no such revision.", "没有这个版本。")
}

/// Renders the changes from the previous valid revision to `record`, or the errors of `record` if it is invalid.
fn render_rule_changes(context: &RequestContext, binding: &Binding, record: &HistoryRecord) -> Result<Html, PageError> {
    let decoded = match binding.decoder().allow_unmatchable(record.entry.is_valid).decode(&record.body) {
        Ok(decoded) => decoded,
        Err(error) => return Ok(render_errors(context, error.errors(), LineButtons::Hidden)),
    };
    let app_name = &context.require_app()?.name;
    let previous_rules = context.state.history.load_rules_before(app_name, binding, record.entry.id)?;
    Ok(render_changes(context, &previous_rules.diff(&decoded.rules)))
}

pub(super) fn render_author(context: &RequestContext, entry: &HistoryEntry) -> Html {
    match &entry.author {
        Some(author) => html! { (author) },
        None => html! { span.muted { (context.select_text("Outside the console", "控制台之外")) } },
    }
}

/// Renders a button that restores the rules of `entry`, or a badge if `entry` is the stored revision.
pub(super) fn render_rollback_control(
    context: &RequestContext,
    documents: &[Document<'_>],
    entry: &HistoryEntry,
    button_class: &str,
) -> Html {
    let Some(document) = documents.iter().find(|document| document.name() == entry.binding_name) else {
        return html! {};
    };
    if entry.revision.is_some() && document.stored_revision() == entry.revision.as_deref() {
        return html! { span.badge.good { (context.select_text("Current", "当前")) } };
    }
    if !entry.is_valid || !context.can_edit_document(document) {
        return html! {};
    }
    let hidden_values = [("intent", "rollback"), ("binding", document.name()), ("id", &entry.id.to_string())];
    let button = html! { button class=(button_class) { (context.select_text("Roll back to this", "回滚到此版本")) } };
    render_edit_form(context, &hidden_values, button)
}
