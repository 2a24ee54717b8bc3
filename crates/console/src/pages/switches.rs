//! The page that sets `forceOpen` and `forceClosed` of each circuit breaker policy.

use maud::{Html, html};
use tidegate_rules::{BreakerPolicy, GovernanceRule, Policy, Rule};

use crate::app::App;
use crate::document::{Document, DocumentRule, iter_document_rules};
use crate::page_error::PageResult;
use crate::request_context::RequestContext;
use crate::view::components::{render_empty_state, render_heading};
use crate::view::edit_form::render_edit_form;
use crate::view::layout::{Tab, render_layout};
use crate::view::pagination::Pagination;
use crate::view::rules::{get_kind_title, get_rule_name};
use crate::view::search::{SearchFilter, render_no_matches, render_search_form};
use crate::view::status::render_document_warnings;

struct BreakerRow<'a> {
    document: &'a Document<'a>,
    rule: &'a Rule,
    policy: &'a BreakerPolicy,
}

impl<'a> BreakerRow<'a> {
    /// Returns `None` unless the rule is a `circuitBreaker` or `instanceIsolation` policy.
    fn from_rule(DocumentRule { document, rule }: DocumentRule<'a>) -> Option<Self> {
        match rule {
            Rule::Servicecomb(GovernanceRule {
                policy: Policy::CircuitBreaker(policy) | Policy::InstanceIsolation(policy),
                ..
            }) => Some(Self { document, rule, policy }),
            _ => None,
        }
    }
}

/// A Boolean field of a circuit breaker policy that overrides the breaker's state.
#[derive(Clone, Copy)]
enum ForceFlag {
    Open,
    Closed,
}

impl ForceFlag {
    const ALL: &[Self] = &[Self::Open, Self::Closed];

    fn field_name(self) -> &'static str {
        match self {
            Self::Open => "forceOpen",
            Self::Closed => "forceClosed",
        }
    }

    fn select_label(self, context: &RequestContext) -> &'static str {
        match self {
            Self::Open => context.select_text("Force open", "强制打开"),
            Self::Closed => context.select_text("Force closed", "强制关闭"),
        }
    }

    fn is_set(self, policy: &BreakerPolicy) -> bool {
        match self {
            Self::Open => policy.force_open,
            Self::Closed => policy.force_closed,
        }
    }
}

pub(crate) fn render_switches_page(context: &RequestContext) -> PageResult {
    let documents = list_enforced_documents(context.require_app()?);
    let mut rows: Vec<_> = iter_document_rules(&documents).filter_map(BreakerRow::from_rule).collect();
    let has_breakers = !rows.is_empty();
    let search = SearchFilter::from_context(context);
    rows.retain(|row| search.matches(&[get_rule_name(context, row.rule)]));
    rows.sort_by_key(|row| !(row.policy.force_open || row.policy.force_closed));
    let pagination = Pagination::new(context, rows.len());
    let title = context.select_text("Switches", "开关");
    let subtitle = context.select_text(
        "Forced open, a breaker blocks every call, and commands fall back. Forced closed, it admits every call.",
        "强制打开时，断路器拒绝所有调用，命令走降级逻辑；强制关闭时则放行所有调用。",
    );
    let content = html! {
        (render_heading(title, subtitle, html! {}))
        @if has_breakers { (render_search_form(context, context.select_text("Name", "名称"), html! {})) }
        div #switches data-live {
            (render_document_warnings(context, &documents))
            @if !has_breakers {
                (render_no_breakers(context))
            } @else if rows.is_empty() {
                (render_no_matches(context))
            } @else {
                (render_breaker_table(context, &rows[pagination.row_range()]))
                (pagination.render_pager(context))
            }
        }
    };
    Ok(render_layout(context, Tab::Switches, title, content))
}

/// Renders the number of breakers that are forced open, unless it is 0. Other pages need this notice, because
/// instances do not report a forced breaker as open.
pub(super) fn render_forced_open_notice(context: &RequestContext, app: &App) -> Html {
    let documents = list_enforced_documents(app);
    let rows = iter_document_rules(&documents).filter_map(BreakerRow::from_rule);
    let open_count = rows.filter(|row| row.policy.force_open).count();
    let message =
        context.select_text(format!("Breakers forced open: {open_count}"), format!("{open_count} 个断路器被强制打开"));
    html! { @if open_count > 0 { p.note.warn { a href=(context.build_link("/switches", &[])) { (message) } } } }
}

fn list_enforced_documents(app: &App) -> Vec<Document<'_>> {
    let mut documents = app.list_documents();
    documents.retain(|document| !document.is_shadow());
    documents
}

fn render_no_breakers(context: &RequestContext) -> Html {
    let message = context.select_text(
        "Each circuit breaker and instance isolation policy has two.",
        "每条断路器和实例隔离策略都有两个开关。",
    );
    let content = html! {
        p { (message) }
        @if context.is_editor() {
            a.button href=(context.build_link("/new", &[])) { (context.select_text("Add a rule", "添加规则")) }
        }
    };
    render_empty_state(context.select_text("There are no switches", "没有开关"), content)
}

fn render_breaker_table(context: &RequestContext, rows: &[BreakerRow<'_>]) -> Html {
    html! {
        div.card.table {
            table {
                thead {
                    tr {
                        th { (context.select_text("Name", "名称")) }
                        th { (context.select_text("Type", "类型")) }
                        th { (context.select_text("Binding", "绑定")) }
                        th { (context.select_text("Effect", "效果")) }
                        @for flag in ForceFlag::ALL { th { (flag.select_label(context)) } }
                    }
                }
                tbody { @for row in rows { (render_breaker_row(context, row)) } }
            }
        }
    }
}

fn render_breaker_row(context: &RequestContext, row: &BreakerRow<'_>) -> Html {
    html! {
        tr {
            td.name { (get_rule_name(context, row.rule)) }
            td { (get_kind_title(context, row.rule)) }
            td { (row.document.name()) }
            td {
                @if row.policy.force_open {
                    span.badge.bad { (context.select_text("Blocks every call", "拒绝所有调用")) }
                } @else if row.policy.force_closed {
                    span.badge.warn { (context.select_text("Admits every call", "放行所有调用")) }
                } @else {
                    span.badge.good { (context.select_text("Automatic", "自动")) }
                }
            }
            @for flag in ForceFlag::ALL { td { (render_toggle_form(context, row, *flag)) } }
        }
    }
}

/// Renders a form whose button inverts `flag`.
fn render_toggle_form(context: &RequestContext, row: &BreakerRow<'_>, flag: ForceFlag) -> Html {
    let name = get_rule_name(context, row.rule);
    let is_set = flag.is_set(row.policy);
    let hidden_values = [
        ("intent", "switch"),
        ("binding", row.document.name()),
        ("kind", row.rule.kind()),
        ("name", name),
        ("flag", flag.field_name()),
        ("to", if is_set { "false" } else { "true" }),
    ];
    let button = html! {
        button.switch role="switch" aria-checked=(is_set) aria-label={ (flag.select_label(context)) " " (name) }
            disabled[!context.can_edit_document(row.document)] {}
    };
    render_edit_form(context, &hidden_values, button)
}
