//! The page that compares shadow rules with the enforced rules.

use std::collections::HashMap;

use maud::{Html, html};
use tidegate_rules::{Rule, RuleType};

use crate::document::{Document, DocumentRule, compute_rule_id, iter_document_rules};
use crate::page_error::PageResult;
use crate::request_context::RequestContext;
use crate::time_series::{RETENTION_SECONDS, TimeSeries, TrafficTable};
use crate::view::components::{format_number, render_empty_state, render_heading, render_omitted_count};
use crate::view::edit_form::render_edit_form;
use crate::view::layout::{Tab, render_layout};
use crate::view::pagination::Pagination;
use crate::view::rules::{get_kind_title, get_rule_name, render_rule_summary};
use crate::view::status::render_document_warnings;

/// The maximum number of enforced rules that are shown beside one shadow rule.
const MAX_ENFORCED_VERSIONS: usize = 5;

pub(crate) fn render_shadow_page(context: &RequestContext) -> PageResult {
    let app = context.require_app()?;
    let documents = app.list_documents();
    let (shadow_documents, enforced_documents): (Vec<_>, Vec<_>) =
        documents.iter().partition(|document| document.is_shadow());
    let mut enforced_by_key = HashMap::<_, Vec<&Rule>>::new();
    for rule in enforced_documents.iter().flat_map(|document| document.iter_rules()) {
        enforced_by_key.entry(rule.key()).or_default().push(rule);
    }
    let shadow_rules: Vec<_> = iter_document_rules(shadow_documents.iter().copied()).collect();
    let pagination = Pagination::new(context, shadow_rules.len());
    let reports = app.reports.lock();
    let title = context.select_text("Shadow rules", "影子规则");
    let subtitle = context.select_text(
        "They are tried on live traffic and block nothing. Figures are for the rule's resource, over five minutes.",
        "影子规则在真实流量上试运行，不拦截任何请求。数据按规则的资源统计最近五分钟。",
    );
    let actions = html! {
        @if context.is_editor() { @for document in &shadow_documents { (render_binding_actions(context, document)) } }
    };
    let content = html! {
        (render_heading(title, subtitle, actions))
        div #shadow data-live {
            (render_document_warnings(context, &documents))
            @if shadow_documents.is_empty() {
                (render_no_shadow_binding(context))
            } @else if shadow_rules.is_empty() {
                (render_no_shadow_rules(context))
            } @else {
                div.card.table {
                    table {
                        (render_table_head(context))
                        tbody {
                            @for shadow_rule in &shadow_rules[pagination.row_range()] {
                                @let versions = enforced_by_key.get(&shadow_rule.rule.key()).map(Vec::as_slice);
                                (render_row(context, *shadow_rule, versions, &reports.shadow_traffic))
                            }
                        }
                    }
                }
                (pagination.render_pager(context))
            }
        }
    };
    Ok(render_layout(context, Tab::Shadow, title, content))
}

/// Renders the buttons that add a rule to the shadow binding `document`, and that promote all of its rules.
fn render_binding_actions(context: &RequestContext, document: &Document<'_>) -> Html {
    let name = document.name();
    html! {
        @if document.is_writable() {
            a.button href=(context.build_link("/new", &[("binding", name)])) {
                (context.select_text(format!("Add to {name}"), format!("添加到 {name}")))
            }
        }
        @if !document.rules.is_empty() {
            @let label = context.select_text(format!("Promote all of {name}"), format!("将 {name} 全部转正"));
            (render_promote_form(context, document, None, html! { button.primary { (label) } }))
        }
    }
}

/// Renders a form that promotes `rule`, or all rules of `document` if `rule` is `None`.
fn render_promote_form(context: &RequestContext, document: &Document<'_>, rule: Option<&Rule>, button: Html) -> Html {
    let rule_id = rule.map(compute_rule_id).unwrap_or_default();
    render_edit_form(context, &[("intent", "promote"), ("binding", document.name()), ("id", &rule_id)], button)
}

fn render_no_shadow_binding(context: &RequestContext) -> Html {
    let message = context.select_text(
        "Add one to its settings to try rules before they are enforced.",
        "在其配置中添加一个，即可在规则生效前先试运行。",
    );
    let instructions = html! {
        p { (message) }
        pre { "datasource:\n  candidate:\n    file: { file: next.json, mode: shadow }" }
    };
    render_empty_state(context.select_text("This app has no shadow binding", "该应用没有影子绑定"), instructions)
}

fn render_no_shadow_rules(context: &RequestContext) -> Html {
    let message = context.select_text(
        "Add a rule to a shadow binding to see what it would block.",
        "向影子绑定添加规则，即可看到它会拦截什么。",
    );
    render_empty_state(context.select_text("Nothing is being tried", "没有正在试运行的规则"), html! { p { (message) } })
}

fn render_table_head(context: &RequestContext) -> Html {
    html! {
        thead {
            tr {
                th { (context.select_text("Resource", "资源")) }
                th { (context.select_text("Type", "类型")) }
                th { (context.select_text("Enforced now", "当前生效")) }
                th { (context.select_text("In the shadow", "影子规则")) }
                th { (context.select_text("Would have blocked", "本会拦截")) }
                td {}
            }
        }
    }
}

/// Renders `shadow_rule` beside `enforced_versions`, which are the enforced rules that have its key.
fn render_row(
    context: &RequestContext,
    shadow_rule: DocumentRule<'_>,
    enforced_versions: Option<&[&Rule]>,
    shadow_traffic: &TrafficTable,
) -> Html {
    let DocumentRule { document, rule } = shadow_rule;
    html! {
        tr {
            td.name { (get_rule_name(context, rule)) }
            td.tight { (get_kind_title(context, rule)) }
            td {
                @if let Some(versions) = enforced_versions {
                    @for version in versions.iter().take(MAX_ENFORCED_VERSIONS) {
                        div { (render_rule_summary(context, version)) }
                    }
                    (render_omitted_count(context, versions.len().saturating_sub(MAX_ENFORCED_VERSIONS)))
                } @else {
                    span.muted { (context.select_text("No such rule", "无")) }
                }
            }
            td { (render_rule_summary(context, rule)) }
            td.tight { (render_block_ratio(context, shadow_rule, shadow_traffic)) }
            td.tight {
                @if context.is_editor() {
                    @let button = html! { button.small { (context.select_text("Promote", "转正")) } };
                    (render_promote_form(context, document, Some(rule), button))
                }
            }
        }
    }
}

/// Renders the percentage of calls to the resources of `shadow_rule` that the shadow rules would have blocked.
fn render_block_ratio(context: &RequestContext, shadow_rule: DocumentRule<'_>, shadow_traffic: &TrafficTable) -> Html {
    if shadow_rule.rule.rule_type() == RuleType::Servicecomb {
        return html! { span.muted { (context.select_text("Not tried", "不试运行")) } };
    }
    let mut blocked_count = 0.0;
    let mut call_count = 0.0;
    for series in find_matching_series(shadow_rule, shadow_traffic) {
        let total = series.sum_points(RETENTION_SECONDS);
        blocked_count += total.blocked;
        call_count = call_count + total.blocked + total.passed;
    }
    if call_count == 0.0 {
        return html! { span.muted { (context.select_text("No calls", "没有调用")) } };
    }
    let blocked = format_number(blocked_count);
    let calls = format_number(call_count);
    html! {
        span.badge.(if blocked_count > 0.0 { "warn" } else { "good" }) {
            (format_number(100.0 * blocked_count / call_count)) "%"
        }
        " " (context.select_text(format!("{blocked} of {calls} calls"), format!("{calls} 次调用中的 {blocked} 次")))
    }
}

/// Returns the series of the resources that a rule matches. A rule without a resource matches all of them.
fn find_matching_series<'a>(
    DocumentRule { document, rule }: DocumentRule<'_>,
    traffic: &'a TrafficTable,
) -> Vec<&'a TimeSeries> {
    match rule.resource() {
        None => traffic.iter().map(|(_, series)| series).collect(),
        Some(_) if rule.is_regex() => traffic
            .iter()
            .filter(|(resource, _)| document.rule_matches_resource(rule, resource))
            .map(|(_, series)| series)
            .collect(),
        Some(resource) => Vec::from_iter(traffic.get(resource)),
    }
}
