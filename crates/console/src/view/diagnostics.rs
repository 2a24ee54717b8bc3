//! The validation errors and warnings of a document.

use maud::{Html, html};
use tidegate_rules::Diagnostic;

use super::components::render_omitted_count;
use crate::forms::messages::describe_diagnostic;
use crate::request_context::RequestContext;

const MAX_DIAGNOSTICS: usize = 20;

/// Whether each diagnostic has a button that moves the text editor's cursor to its line.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LineButtons {
    Shown,
    Hidden,
}

pub(crate) fn render_errors(context: &RequestContext, errors: &[Diagnostic], line_buttons: LineButtons) -> Html {
    html! { @if !errors.is_empty() { div.note.bad role="alert" { (render_list(context, errors, line_buttons)) } } }
}

pub(crate) fn render_warnings(context: &RequestContext, warnings: &[Diagnostic], line_buttons: LineButtons) -> Html {
    html! { @if !warnings.is_empty() { div.note.warn { (render_list(context, warnings, line_buttons)) } } }
}

fn render_list(context: &RequestContext, diagnostics: &[Diagnostic], line_buttons: LineButtons) -> Html {
    // The author of an edit has seen the document's lines and field names only in the text editor.
    let is_form_edit = context.get_param("intent").is_some_and(|intent| intent != "text");
    html! {
        ul {
            @for diagnostic in diagnostics.iter().take(MAX_DIAGNOSTICS) {
                li {
                    @if is_form_edit { (describe_diagnostic(context, diagnostic)) } @else { (diagnostic) }
                    @if let Some(position) = diagnostic.position.filter(|_| line_buttons == LineButtons::Shown) {
                        " "
                        button.plain type="button" data-line=(position.line) {
                            (context.select_text("Go to it", "定位"))
                        }
                    }
                }
            }
        }
        (render_omitted_count(context, diagnostics.len().saturating_sub(MAX_DIAGNOSTICS)))
    }
}
