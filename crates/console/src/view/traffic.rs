//! Components that the traffic page and the resource page share.

use std::collections::BTreeMap;

use maud::{Html, html};
use tidegate_admin::report::BreakerReport;

use super::chart::Line;
use super::components::{format_number, render_omitted_count};
use crate::report_store::ReportStore;
use crate::request_context::RequestContext;
use crate::time_series::TimeSeries;

const MAX_BREAKER_ROWS: usize = 50;

/// Returns the chart lines for passed, blocked and failed calls.
pub(crate) fn create_call_lines(context: &RequestContext) -> [Line<'static>; 3] {
    let create_line = |class, label, get_value| Line { class, label, get_value, has_gaps: false };
    [
        create_line("passed", context.select_text("Passed", "通过"), |point| point.passed),
        create_line("blocked", context.select_text("Blocked", "拦截"), |point| point.blocked),
        create_line("failed", context.select_text("Errors", "错误"), |point| point.failed),
    ]
}

/// Renders the label of `line` as a rate per second, in the line's colour.
pub(crate) fn render_rate_label(context: &RequestContext, line: &Line<'_>) -> Html {
    html! { span.key.(line.class) { (line.label) (context.select_text("/s", "/秒")) } }
}

/// Formats the recent 99th percentile of `series`, or a dash if no call completed.
pub(crate) fn format_p99(series: Option<&TimeSeries>) -> String {
    match series.map(TimeSeries::compute_p99_millis) {
        Some(millis) if millis > 0.0 => format!("{} ms", format_number(millis)),
        _ => "–".to_owned(),
    }
}

/// Lists the open and half-open circuit breakers, each with the number of instances that report it. With
/// `name_filter`, lists only the breakers of that name.
pub(crate) fn render_open_breakers(context: &RequestContext, reports: &ReportStore, name_filter: Option<&str>) -> Html {
    let mut reporter_counts = BTreeMap::<&BreakerReport, usize>::new();
    for breaker in reports.iter_active_instances().flat_map(|health| &health.breakers) {
        if name_filter.is_none_or(|name| name == breaker.name) {
            *reporter_counts.entry(breaker).or_default() += 1;
        }
    }
    let instance_count = reports.count_active_instances();
    html! {
        @if !reporter_counts.is_empty() {
            section.card.troubles {
                ul {
                    @for (breaker, reporter_count) in reporter_counts.iter().take(MAX_BREAKER_ROWS) {
                        (render_breaker_item(context, breaker, *reporter_count, instance_count))
                    }
                }
                (render_omitted_count(context, reporter_counts.len().saturating_sub(MAX_BREAKER_ROWS)))
            }
        }
    }
}

fn render_breaker_item(
    context: &RequestContext,
    breaker: &BreakerReport,
    reporter_count: usize,
    instance_count: usize,
) -> Html {
    let state_label = match (&breaker.instance, breaker.is_half_open) {
        (Some(_), _) => context.select_text("Isolated instance", "实例已隔离"),
        (None, false) => context.select_text("Breaker open", "已熔断"),
        (None, true) => context.select_text("Breaker half-open", "半开"),
    };
    html! {
        li {
            span.badge.bad { (state_label) }
            " " a href=(context.build_link("/resource", &[("name", &breaker.name)])) { (breaker.name) }
            @if let Some(address) = &breaker.instance { " " code { (address) } }
            " "
            span.muted {
                (context.select_text(
                    format!("on {reporter_count} of {instance_count} instances"),
                    format!("{instance_count} 个实例中的 {reporter_count} 个"),
                ))
            }
        }
    }
}
