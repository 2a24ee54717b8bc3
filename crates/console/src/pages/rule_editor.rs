//! The form that adds, changes or deletes one rule.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use maud::{Html, html};
use tidegate_rules::{Diagnostic, Rule, RuleSet};

use super::edit::{create_stale_rule_error, format_base_field_name};
use crate::forms::draft::Draft;
use crate::forms::inputs::render_inputs;
use crate::forms::schema::find_rule_kind;
use crate::page_error::{PageError, PageResult};
use crate::request_context::RequestContext;
use crate::view::components::render_heading;
use crate::view::edit_form::{render_edit_form, render_hidden_input};
use crate::view::layout::{Tab, render_layout};
use crate::view::rules::get_rule_name;
use crate::view::status::render_binding_name;

pub(super) struct RuleForm<'a> {
    pub(super) binding_name: &'a str,
    /// The revision on which the edit is based.
    pub(super) base_revision: &'a str,
    /// The rule that the form changes, or `None` if the form adds a rule.
    pub(super) original_rule: Option<&'a Rule>,
    pub(super) draft: Draft,
}

/// Renders the form for the rule `id`, or for a new rule of `kind`. Redirects to the text editor if the stored
/// document of an existing rule is invalid or XML, or if a form cannot represent that rule.
pub(crate) fn render_rule_page(context: &RequestContext) -> PageResult {
    context.require_editor()?;
    let document = context.require_selected_document()?;
    let create_not_found_error = || create_stale_rule_error(context, StatusCode::NOT_FOUND);
    let original_rule = match context.get_param("id") {
        Some(rule_id) => Some(document.find_rule(rule_id).ok_or_else(create_not_found_error)?),
        None => None,
    };
    let kind_name = original_rule.map(Rule::kind).or(context.get_param("kind"));
    let kind = kind_name.and_then(find_rule_kind).ok_or_else(create_not_found_error)?;
    let draft = match original_rule {
        Some(rule) => Draft::from_rule(kind, rule),
        None => Draft::new(kind, context.get_param("resource")),
    };
    if let Some(rule) = original_rule
        && (!document.accepts_rule_type(rule.rule_type()) || !draft.is_round_trip_equal(rule))
    {
        let link = context.build_link("/text", &[("binding", document.name()), ("for", get_rule_name(context, rule))]);
        return Ok(Redirect::to(&link).into_response());
    }
    let base_revision = document.stored_revision().unwrap_or_default();
    let form = RuleForm { binding_name: document.name(), base_revision, original_rule, draft };
    render_rule_form(context, &form, &[], html! {})
}

pub(super) fn render_rule_form(
    context: &RequestContext,
    form: &RuleForm<'_>,
    errors: &[Diagnostic],
    notice: Html,
) -> PageResult {
    let kind = form.draft.kind;
    let kind_title = kind.title.select_text(context);
    let title = if form.original_rule.is_some() {
        context.select_text(format!("Change a rule: {kind_title}"), format!("修改规则：{kind_title}"))
    } else {
        context.select_text(format!("New rule: {kind_title}"), format!("新建规则：{kind_title}"))
    };
    let binding_controls = if form.original_rule.is_some() {
        render_existing_rule_controls(context, form.binding_name)?
    } else {
        render_binding_selector(context, form)?
    };
    let inputs = html! {
        // The Enter key activates the first button of a form.
        button.offstage tabindex="-1" aria-hidden="true" {}
        div.card {
            (render_inputs(context, &form.draft, errors))
            div.actions.footer {
                button.primary { (context.select_text("Review", "预览变更")) }
                a.button href=(context.build_link("/", &[])) { (context.select_text("Cancel", "取消")) }
                (binding_controls)
            }
        }
    };
    let original_rules = form.original_rule.and_then(|rule| RuleSet::new([rule.clone()]).ok());
    let original_json = original_rules.map(|rules| rules.to_json()).unwrap_or_default();
    let hidden_values = [
        ("intent", "rule"),
        ("kind", kind.name),
        ("old", &original_json),
        (&format_base_field_name(form.binding_name), form.base_revision),
    ];
    let content = html! {
        (render_heading(&title, kind.purpose.select_text(context), html! {}))
        (notice)
        (render_edit_form(context, &hidden_values, inputs))
    };
    Ok(render_layout(context, Tab::Rules, &title, content))
}

/// Renders the delete button and the binding of an existing rule.
fn render_existing_rule_controls(context: &RequestContext, binding_name: &str) -> Result<Html, PageError> {
    let document = context.require_document(Some(binding_name))?;
    Ok(html! {
        (render_hidden_input("binding", binding_name))
        button.danger name="intent" value="delete" { (context.select_text("Delete this rule", "删除此规则")) }
        span.aside {
            (context.select_text("It is in ", "所在绑定："))
            strong { (render_binding_name(context, document.binding)) }
        }
    })
}

/// Renders a select of the bindings that accept the new rule.
fn render_binding_selector(context: &RequestContext, form: &RuleForm<'_>) -> Result<Html, PageError> {
    let mut documents = context.require_app()?.list_documents();
    // The form's own binding stays, so that the input can be submitted again once its document is repaired.
    documents.retain(|document| {
        document.name() == form.binding_name || document.accepts_rule_type(form.draft.kind.rule_type)
    });
    Ok(html! {
        label.aside {
            (context.select_text("Store it in ", "保存到 "))
            select name="binding" {
                @for document in &documents {
                    option value=(document.name()) selected[document.name() == form.binding_name] {
                        (document.name())
                        @if document.is_shadow() { (context.select_text(" (shadow)", "（影子）")) }
                    }
                }
            }
        }
    })
}
