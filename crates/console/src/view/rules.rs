//! Components that show rules.

use maud::{Html, html};
use tidegate_rules::Rule;

use super::components::truncate_text;
use super::status::render_binding_name;
use crate::document::{DocumentRule, compute_rule_id};
use crate::forms::details::{FieldDetail, describe_rule};
use crate::forms::schema::find_rule_kind;
use crate::request_context::RequestContext;

const MAX_SUMMARY_VALUE_BYTES: usize = 300;

pub(crate) fn get_kind_title<'a>(context: &RequestContext, rule: &'a Rule) -> &'a str {
    find_rule_kind(rule.kind()).map_or(rule.kind(), |kind| kind.title.select_text(context))
}

/// Returns the resource of `rule`, or a description of its scope if it has no resource.
pub(crate) fn get_rule_name<'a>(context: &RequestContext, rule: &'a Rule) -> &'a str {
    rule.resource().unwrap_or(context.select_text("All inbound calls", "所有入站调用"))
}

/// Renders the fields of `rule` that differ from their defaults.
pub(crate) fn render_rule_summary(context: &RequestContext, rule: &Rule) -> Html {
    let mut details = describe_rule(context, rule);
    details.retain(|detail| detail.is_in_summary);
    html! {
        @for detail in &details { (render_detail(detail)) }
        @if details.is_empty() { span.muted { (context.select_text("The defaults", "默认值")) } }
    }
}

pub(super) fn render_detail(detail: &FieldDetail) -> Html {
    html! {
        span.detail.unit[detail.is_unit] {
            @if !detail.is_unit { span.muted { (detail.label) } " " }
            (truncate_text(&detail.value, MAX_SUMMARY_VALUE_BYTES))
            @if detail.value.len() > MAX_SUMMARY_VALUE_BYTES { "…" }
        }
        " "
    }
}

pub(crate) fn render_rule_table(context: &RequestContext, rules: &[DocumentRule<'_>]) -> Html {
    html! {
        div.card.table {
            table {
                thead {
                    tr {
                        th { (context.select_text("Resource", "资源")) }
                        th { (context.select_text("Type", "类型")) }
                        th { (context.select_text("Settings", "设置")) }
                        th { (context.select_text("Binding", "绑定")) }
                        td {}
                    }
                }
                tbody { @for rule in rules { (render_rule_row(context, *rule)) } }
            }
        }
    }
}

fn render_rule_row(context: &RequestContext, DocumentRule { document, rule }: DocumentRule<'_>) -> Html {
    html! {
        tr {
            td.name {
                @if let Some(resource) = rule.resource().filter(|_| !rule.is_regex()) {
                    a.quiet href=(context.build_link("/resource", &[("name", resource)])) { (resource) }
                } @else {
                    (get_rule_name(context, rule))
                }
            }
            td.tight { (get_kind_title(context, rule)) }
            td { (render_rule_summary(context, rule)) }
            td.tight { (render_binding_name(context, document.binding)) }
            td.tight {
                @if context.can_edit_document(document) {
                    @let rule_id = compute_rule_id(rule);
                    a href=(context.build_link("/rule", &[("binding", document.name()), ("id", &rule_id)])) {
                        (context.select_text("Change", "修改"))
                    }
                }
            }
        }
    }
}
