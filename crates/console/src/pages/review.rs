//! The page on which a user reviews planned writes, and confirms them.

use axum::response::Response;
use maud::{Html, html};
use tidegate_datasource_core::{Binding, Revision, Stored};
use tidegate_rules::{EditPlan, Risk};

use super::edit::{format_base_field_name, format_base_revision};
use crate::digest::Digest;
use crate::request_context::{CSRF_TOKEN_FIELD, RequestContext};
use crate::view::components::render_heading;
use crate::view::diagnostics::{LineButtons, render_warnings};
use crate::view::diff::{Disclosure, render_changes, render_text_diff};
use crate::view::edit_form::render_edit_form;
use crate::view::layout::{Tab, render_layout};
use crate::view::status::render_binding_name;

/// One document to store.
pub(super) struct PlannedWrite {
    pub(super) binding: Binding,
    pub(super) stored: Stored,
    pub(super) plan: EditPlan,
}

impl PlannedWrite {
    /// Returns the stored document, which is empty if it does not exist.
    pub(super) fn stored_body(&self) -> &[u8] {
        self.stored.as_ref().map_or(&[], |(body, _)| body)
    }

    pub(super) fn base_revision(&self) -> Option<&Revision> {
        self.stored.as_ref().map(|(_, revision)| revision)
    }
}

/// Returns the value of the `confirm` button, which identifies exactly the reviewed documents.
pub(super) fn format_confirmation(writes: &[PlannedWrite]) -> String {
    let format_write = |write: &PlannedWrite| format_confirmed_write(&write.binding, write.plan.text.as_bytes());
    writes.iter().map(format_write).collect::<Vec<_>>().join(",")
}

/// Returns the part of a confirmation for one document: the digest of its binding's name, and that of `body`.
pub(super) fn format_confirmed_write(binding: &Binding, body: &[u8]) -> String {
    format!("{}-{}", Digest::from_content(binding.name()), Digest::from_content(body))
}

pub(super) fn render_review(context: &RequestContext, writes: &[PlannedWrite], notices: &[Html]) -> Response {
    let title = context.select_text("Review the change", "确认变更");
    let subtitle = context.select_text(
        "Nothing has been stored yet. Once it is, every instance applies it within moments.",
        "尚未保存。保存后，所有实例会立即应用。",
    );
    let is_forwarded = |name: &str| !matches!(name, CSRF_TOKEN_FIELD | "app" | "confirm") && !name.starts_with("base.");
    let base_revisions: Vec<_> = writes
        .iter()
        .map(|write| (format_base_field_name(write.binding.name()), format_base_revision(write.base_revision())))
        .collect();
    let hidden_values: Vec<_> = context
        .params
        .iter()
        .filter(|(name, _)| is_forwarded(name) || (writes.is_empty() && name.starts_with("base.")))
        .chain(base_revisions.iter().map(|(name, revision)| (name.as_str(), *revision)))
        .collect();
    let buttons = html! {
        div.actions.footer {
            @if !writes.is_empty() {
                button.primary name="confirm" value=(format_confirmation(writes)) { (context.select_text("Store it", "保存")) }
            }
            @if matches!(context.get_param("intent"), Some("rule" | "text")) {
                button name="back" value="1" { (context.select_text("Edit further", "继续编辑")) }
            }
            a.button href=(context.build_link("/", &[])) { (context.select_text("Cancel", "取消")) }
        }
    };
    let content = html! {
        (render_heading(title, subtitle, html! {}))
        @for notice in notices { (notice) }
        @if writes.is_empty() {
            p.note { (context.select_text("The store holds exactly this already.", "存储中的内容已经与此完全相同。")) }
        }
        @for write in writes {
            section.card {
                h2 {
                    (render_binding_name(context, &write.binding))
                    " " span.source.muted { (write.binding.address()) }
                }
                @let is_repair = write.plan.risks.contains(&Risk::ReplacesInvalidDocument);
                @if is_repair {
                    p.note.warn {
                        (context.select_text(
                            "The stored text is invalid, so these are the changes from the last valid one that the \
                             console has seen.",
                            "存储中的文本非法，以下是相对于控制台见过的最后一份合法文本的变化。",
                        ))
                    }
                }
                @for risk in &write.plan.risks {
                    @if let Some(warning) = describe_risk(context, *risk) { p.note.warn { (warning) } }
                }
                (render_changes(context, &write.plan.changes))
                (render_warnings(context, &write.plan.new_warnings, LineButtons::Hidden))
                @let is_expanded = write.plan.changes.is_empty() || is_repair || removes_comments(write);
                @let disclosure = if is_expanded { Disclosure::Expanded } else { Disclosure::Collapsed };
                (render_text_diff(context, write.stored_body(), write.plan.text.as_bytes(), disclosure))
            }
        }
        (render_edit_form(context, &hidden_values, buttons))
    };
    render_layout(context, Tab::Rules, title, content)
}

/// Returns the warning for `risk`, or `None` if the review shows the risk as a change or as a diagnostic.
fn describe_risk(context: &RequestContext, risk: Risk) -> Option<String> {
    let chinese = match risk {
        Risk::RemovesRules(_) | Risk::BreaksJava | Risk::ReplacesInvalidDocument => return None,
        Risk::ChangesRuleType(rule_type) => format!("此修改将 {rule_type} 规则替换为其他类型的规则。"),
        Risk::RemovesUsedGroup => "此修改删除了仍被规则使用的 API 分组，该规则将不再生效。".to_owned(),
        Risk::ReordersPolicies => "此修改会改变策略的顺序，而生效的是第一条匹配的策略。".to_owned(),
        Risk::ChangesFormat => "此修改会改变文档格式，服务的 `data-type` 可能不允许。".to_owned(),
        Risk::BecomesBundle(rule_type) => {
            format!("此修改将列表变为合集，配置了 `rule-type: {rule_type}` 的服务会拒绝它。")
        }
        _ => format!("This {risk}."),
    };
    Some(context.select_text(format!("This {risk}."), chinese))
}

fn removes_comments(write: &PlannedWrite) -> bool {
    let count_markers = |text: &[u8]| text.windows(2).filter(|pair| matches!(*pair, [b'#', _] | b"//" | b"/*")).count();
    count_markers(write.stored_body()) > count_markers(write.plan.text.as_bytes())
}
