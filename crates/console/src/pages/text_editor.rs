//! The editor for the complete text of a document.

use std::sync::Arc;

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Html, html};
use tidegate_datasource_core::{Binding, State, Stored, run_blocking};
use tidegate_rules::{Decoded, ValidationError};

use super::edit::{fetch_document, format_base_field_name, format_base_revision, is_missing_or_empty};
use crate::document::Document;
use crate::page_error::PageResult;
use crate::request_context::RequestContext;
use crate::view::components::render_heading;
use crate::view::diagnostics::{LineButtons, render_errors, render_warnings};
use crate::view::edit_form::render_edit_form;
use crate::view::layout::{Tab, render_layout};

/// The initial text for a binding that has no document and no valid revision in the history.
const EMPTY_RULE_LIST: &str = "[]\n";
/// The query parameter with `r` and the revision that the editor was opened on. When a user goes back to the editor,
/// the browser restores the typed text into a reloaded page, so only the URL can tell which revision it is based on.
const OPENED_PARAM: &str = "opened";

pub(crate) async fn render_text_page(context: Arc<RequestContext>) -> PageResult {
    let binding = context.require_selected_document()?.binding.clone();
    let stored = fetch_document(&binding).await?;
    if context.is_editor() && context.get_param(OPENED_PARAM).is_none() {
        let revision = format_base_revision(stored.as_ref().map(|(_, revision)| revision));
        return Ok(Redirect::to(&context.build_self_link(OPENED_PARAM, &format!("r{revision}"))).into_response());
    }
    run_blocking(move || render_stored_text(&context, &binding, stored)).await
}

/// Renders the editor for `stored`. If that is missing or empty, the editor has the last valid text in the history.
fn render_stored_text(context: &RequestContext, binding: &Binding, stored: Stored) -> PageResult {
    let document = context.require_document(Some(binding.name()))?;
    let (stored_body, revision) = stored.unzip();
    let stored_result = stored_body.as_ref().map(|body| binding.decoder().decode(body));
    let is_missing_or_empty = is_missing_or_empty(stored_result.as_ref());
    let last_valid_body = if is_missing_or_empty {
        context.state.history.find_last_valid_body(&context.require_app()?.name, binding)?
    } else {
        None
    };
    let notice = if last_valid_body.is_some() {
        render_history_notice(context)
    } else {
        render_redirect_notice(context, &document)
    };
    let body = last_valid_body.or(stored_body).unwrap_or_else(|| EMPTY_RULE_LIST.into());
    let decode_result = match stored_result {
        Some(result) if !is_missing_or_empty => result,
        _ => binding.decoder().decode(&body),
    };
    let opened_revision = context.get_param(OPENED_PARAM).and_then(|value| value.strip_prefix('r'));
    let base_revision = opened_revision.unwrap_or(format_base_revision(revision.as_ref()));
    Ok(render_text_form(context, &document, base_revision, &body, decode_result, notice))
}

fn render_history_notice(context: &RequestContext) -> Html {
    let message = context.select_text(
        "The store has no text here. This is the last valid one, from the history or the fallback.",
        "存储中没有内容。以下是历史或兜底文件中最后一份合法的文本。",
    );
    html! { p.note.warn { (message) } }
}

/// Explains why a rule cannot be edited in a form: `document` is invalid, or a form cannot represent the rule that
/// the `for` parameter names.
fn render_redirect_notice(context: &RequestContext, document: &Document<'_>) -> Html {
    html! {
        @if document.status.state == State::Invalid {
            p.note.warn {
                (context.select_text(
                    "The stored text is invalid, so instances keep their last valid rules.",
                    "存储中的文本非法，各实例沿用上一份正确的规则。",
                ))
            }
        } @else if let Some(rule_name) = context.get_param("for") {
            p.note {
                strong { (rule_name) }
                (context.select_text(
                    " has something that a form cannot hold, such as an empty condition. Change or delete it here.",
                    " 含有表单无法表示的内容（如空条件），请在此修改或删除。",
                ))
            }
        }
    }
}

/// Renders the editor with `body` and the diagnostics in `decode_result`. A viewer sees the rules in force instead
/// of `body`.
pub(super) fn render_text_form(
    context: &RequestContext,
    document: &Document<'_>,
    base_revision: &str,
    body: &[u8],
    decode_result: Result<Decoded, ValidationError>,
    notice: Html,
) -> Response {
    let can_edit = context.can_edit_document(document);
    let can_read_body = context.can_read_stored_text();
    let text = if can_read_body { String::from_utf8_lossy(body) } else { document.rules.to_json().into() };
    let line_buttons = if can_read_body { LineButtons::Shown } else { LineButtons::Hidden };
    let inputs = html! {
        @match decode_result {
            Ok(decoded) => (render_warnings(context, &decoded.warnings, line_buttons)),
            Err(error) => (render_errors(context, error.errors(), line_buttons)),
        }
        @if !can_read_body {
            p.muted {
                (context.select_text(
                    "These are the rules in force. Only editors see the stored text.",
                    "以下是当前生效的规则。只有编辑者能查看存储的原文。",
                ))
            }
        }
        textarea #text name="text" rows="26" wrap="off" spellcheck="false" readonly[!can_edit]
            aria-label=(document.name()) {
            // Browsers remove a line break at the start of a `textarea`.
            "\n" (text)
        }
        div.actions.footer {
            @if can_edit { button.primary { (context.select_text("Review", "预览变更")) } }
            a.button href=(context.build_link("/", &[])) { (context.select_text("Back", "返回")) }
        }
    };
    let hidden_values =
        [("intent", "text"), ("binding", document.name()), (&format_base_field_name(document.name()), base_revision)];
    let content = html! {
        (render_heading(document.name(), &document.status.source, html! {}))
        (notice)
        (render_edit_form(context, &hidden_values, inputs))
    };
    render_layout(context, Tab::Rules, document.name(), content)
}
