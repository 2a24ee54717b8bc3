//! Renders a submitted form again, with its input and a notice.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use maud::{Html, html};
use tidegate_datasource_core::Stored;

use super::conflict::find_successor;
use super::edit::{format_base_field_name, format_base_revision};
use super::intent::{parse_draft, parse_original_rule};
use super::rule_editor::{RuleForm, render_rule_form};
use super::text_editor::render_text_form;
use crate::document::decode_rules;
use crate::forms::merge::MergeOutcome;
use crate::page_error::PageResult;
use crate::request_context::RequestContext;
use crate::view::components::render_heading;
use crate::view::layout::{Tab, render_layout};

/// Renders the submitted form again. After a conflict, the form is based on `newer_document`.
pub(super) fn render_submitted_form(
    context: &RequestContext,
    status: StatusCode,
    newer_document: Option<&Stored>,
    mut notice: Html,
) -> PageResult {
    let document = context.require_selected_document()?;
    let submitted_revision = context
        .params
        .get(&format_base_field_name(document.name()))
        .unwrap_or(document.stored_revision().unwrap_or_default());
    let base_revision = newer_document
        .map_or(submitted_revision, |stored| format_base_revision(stored.as_ref().map(|(_, revision)| revision)));
    let response = match context.get_param("intent") {
        Some("text") => {
            let body = context.get_param("text").unwrap_or_default().as_bytes();
            render_text_form(context, &document, base_revision, body, document.binding.decoder().decode(body), notice)
        }
        Some("rule" | "delete") => {
            let mut draft = parse_draft(context)?;
            let mut original_rule = parse_original_rule(context);
            let current_rules = newer_document.and_then(|stored| decode_rules(document.binding, &stored.as_ref()?.0));
            if let Some((current_rules, base_rule)) = current_rules.zip(original_rule.clone()) {
                let app_name = &context.require_app()?.name;
                let base_record =
                    context.state.history.find_by_revision(app_name, document.name(), submitted_revision)?;
                let base_rules = base_record.and_then(|record| decode_rules(document.binding, &record.body));
                original_rule = find_successor(&base_rule, base_rules.as_ref(), &current_rules);
                let warning = match &original_rule {
                    Some(current_rule) => match draft.merge_concurrent_edit(&base_rule, current_rule) {
                        MergeOutcome::Complete => None,
                        MergeOutcome::Partial => Some(context.select_text(
                            "This form does not have all of the other edit to this rule. Storing it undoes the rest.",
                            "此表单未包含对方对该规则的全部修改，保存时会撤销未包含的部分。",
                        )),
                    },
                    None => Some(context.select_text(
                        "The rule that you opened is gone. This form now adds a new one.",
                        "你打开的规则已不存在。此表单将添加一条新规则。",
                    )),
                };
                notice = html! { (notice) @if let Some(warning) = warning { p.note.warn { (warning) } } };
            }
            let error = draft.to_rule().err().filter(|_| status == StatusCode::UNPROCESSABLE_ENTITY);
            let form =
                RuleForm { binding_name: document.name(), base_revision, original_rule: original_rule.as_ref(), draft };
            render_rule_form(context, &form, error.as_ref().map_or(&[], |error| error.errors()), notice)?
        }
        _ => {
            let title = context.select_text("That did not work", "操作未成功");
            let back_link = html! {
                a.button href=(context.build_link("/", &[])) { (context.select_text("Back to the rules", "返回规则")) }
            };
            render_layout(context, Tab::Rules, title, html! { (render_heading(title, "", back_link)) (notice) })
        }
    };
    Ok((status, response).into_response())
}
