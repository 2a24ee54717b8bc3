//! The page for one resource: its traffic charts and its rules.

use maud::{Html, html};
use tidegate_rules::{ClusterConfig, FlowStrategy, Grade, Rule, ThresholdType};

use crate::document::{DocumentRule, iter_document_rules};
use crate::page_error::PageResult;
use crate::report_store::ReportStore;
use crate::request_context::RequestContext;
use crate::time_series::{Point, RETENTION_SECONDS, TimeSeries};
use crate::view::chart::{LimitLine, Line, render_chart};
use crate::view::components::{format_number, render_heading};
use crate::view::layout::{Tab, render_layout};
use crate::view::pagination::Pagination;
use crate::view::rules::render_rule_table;
use crate::view::traffic::{create_call_lines, format_p99, render_open_breakers, render_rate_label};

const DEFAULT_SPAN_SECONDS: u64 = 60;
/// The value of the `span` parameter that selects `RETENTION_SECONDS`.
const LONG_SPAN: &str = "5m";
const P99_LINE: Line<'static> =
    Line { class: "time", label: "p99", get_value: |point| point.p99_millis, has_gaps: true };

pub(crate) fn render_resource_page(context: &RequestContext) -> PageResult {
    let app = context.require_app()?;
    let resource = context.get_param("name").unwrap_or_default();
    let documents = app.list_documents();
    let rules: Vec<_> = iter_document_rules(&documents)
        .filter(|DocumentRule { document, rule }| document.rule_matches_resource(rule, resource))
        .collect();

    let reports = app.reports.lock();
    let series = reports.traffic.get(resource);
    let rates = series.map(TimeSeries::compute_rates).unwrap_or_default();
    let serving_count =
        if rates.instance_count > 0 { rates.instance_count.into() } else { reports.count_active_instances() };
    let strictest_limit = rules
        .iter()
        .filter(|entry| !entry.document.is_shadow())
        .filter_map(|entry| compute_cluster_limit(entry.rule, serving_count, &reports))
        .reduce(f32::min);

    let plural_suffix = if serving_count == 1 { "" } else { "s" };
    let subtitle = context.select_text(
        format!("Across {serving_count} instance{plural_suffix}."),
        format!("{serving_count} 个实例合计。"),
    );
    let content = html! {
        (render_heading(resource, &subtitle, render_actions(context, resource)))
        div #charts data-live {
            (render_open_breakers(context, &reports, Some(resource)))
            (render_rate_cards(context, &rates, series))
            (render_charts(context, series, strictest_limit))
            (render_rule_section(context, &rules))
        }
    };
    Ok(render_layout(context, Tab::Traffic, resource, content))
}

/// Returns the calls per second that `rule` allows across all instances, or `None` if it is not a rate limit on all
/// calls of its resource. `serving_count` is the number of instances that serve the resource.
fn compute_cluster_limit(rule: &Rule, serving_count: usize, reports: &ReportStore) -> Option<f32> {
    let is_clustered = reports.iter_active_instances().all(|health| health.is_clustered);
    let (limit, multiplier) = match rule {
        Rule::Flow(rule)
            if rule.grade == Grade::Qps && rule.limit_app == "default" && rule.strategy == FlowStrategy::Direct =>
        {
            let multiplier = match &rule.cluster_config {
                Some(ClusterConfig { threshold_type: ThresholdType::Total, .. }) if is_clustered => 1,
                Some(_) if is_clustered => reports.count_active_instances(),
                Some(ClusterConfig { fallback_to_local_when_fail: false, .. }) => return None,
                _ => serving_count,
            };
            (rule.count, multiplier)
        }
        Rule::GwFlow(rule) if rule.grade == Grade::Qps && rule.param_item.is_none() => {
            (rule.count / f64::from(rule.interval_sec), serving_count)
        }
        _ => return None,
    };
    Some(limit as f32 * multiplier.max(1) as f32)
}

/// Renders the links that select the span of the charts, and the button that adds a rule.
fn render_actions(context: &RequestContext, resource: &str) -> Html {
    let selected_span = context.get_param("span").unwrap_or_default();
    let spans = [("", context.select_text("1 min", "1 分钟")), (LONG_SPAN, context.select_text("5 min", "5 分钟"))];
    html! {
        span.spans {
            @for (span, label) in spans {
                @let link = context.build_self_link("span", span);
                a.button href=(link) aria-current=[(span == selected_span).then_some("true")] { (label) }
            }
        }
        @if context.is_editor() {
            a.button.primary href=(context.build_link("/new", &[("resource", resource)])) {
                (context.select_text("Add a rule", "添加规则"))
            }
        }
    }
}

fn render_rate_cards(context: &RequestContext, rates: &Point, series: Option<&TimeSeries>) -> Html {
    html! {
        div.cards.figures {
            @for line in &create_call_lines(context) {
                div.card { (render_rate_label(context, line)) strong { (format_number((line.get_value)(rates))) } }
            }
            div.card { span.key.time { "p99" } strong { (format_p99(series)) } }
        }
    }
}

/// Renders the chart of calls, with `limit`, and the chart of response times.
fn render_charts(context: &RequestContext, series: Option<&TimeSeries>, limit: Option<f32>) -> Html {
    let span_seconds =
        if context.get_param("span") == Some(LONG_SPAN) { RETENTION_SECONDS } else { DEFAULT_SPAN_SECONDS };
    let points = match series {
        Some(series) => series.iter_points(span_seconds).copied().collect(),
        None => Vec::new(),
    };
    let limit_line = limit.map(|value| {
        let number = format_number(value);
        let label = context.select_text(format!("Limit for the cluster: {number}"), format!("集群合计上限：{number}"));
        LimitLine { value, label }
    });
    let calls_title = context.select_text("Calls per second", "每秒调用数");
    let times_title = context.select_text("Response time, ms", "响应时间（毫秒）");
    html! {
        (render_chart(context, calls_title, &points, span_seconds, &create_call_lines(context), limit_line.as_ref()))
        (render_chart(context, times_title, &points, span_seconds, &[P99_LINE], None))
    }
}

fn render_rule_section(context: &RequestContext, rules: &[DocumentRule<'_>]) -> Html {
    let pagination = Pagination::new(context, rules.len());
    html! {
        h2.section { (context.select_text("Its rules", "相关规则")) }
        @if rules.is_empty() {
            p.muted { (context.select_text("No rule names this resource.", "没有规则针对此资源。")) }
        } @else {
            (render_rule_table(context, &rules[pagination.row_range()]))
        }
        (pagination.render_pager(context))
    }
}
