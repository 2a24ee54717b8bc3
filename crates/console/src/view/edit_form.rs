//! The form that submits an edit, and the hidden inputs of forms.

use maud::{Html, html};

use crate::request_context::{CSRF_TOKEN_FIELD, RequestContext};

/// Renders a form that posts `hidden_values` and the inputs in `content` to the review of an edit.
pub(crate) fn render_edit_form(context: &RequestContext, hidden_values: &[(&str, &str)], content: Html) -> Html {
    html! {
        form method="post" action="/save" {
            (render_csrf_input(context))
            (render_app_input(context))
            @for (name, value) in hidden_values { (render_hidden_input(name, value)) }
            (content)
        }
    }
}

pub(crate) fn render_hidden_input(name: &str, value: &str) -> Html {
    html! { input type="hidden" name=(name) value=(value); }
}

pub(super) fn render_csrf_input(context: &RequestContext) -> Html {
    let csrf_token = context.session.as_ref().map(|session| &session.csrf_token);
    html! { input type="hidden" name=(CSRF_TOKEN_FIELD) value=[csrf_token]; }
}

/// Renders the hidden input that names the selected application, if there is one.
pub(super) fn render_app_input(context: &RequestContext) -> Html {
    html! { @if let Some(app) = context.find_app() { (render_hidden_input("app", &app.name)) } }
}
