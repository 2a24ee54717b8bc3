//! The page that lists the traffic of each resource, summed over all instances.

use std::cmp::Reverse;

use maud::{Html, html};

use super::switches::render_forced_open_notice;
use crate::page_error::PageResult;
use crate::request_context::RequestContext;
use crate::time_series::{Point, TimeSeries, TrafficTable};
use crate::view::chart::{Line, render_sparkline};
use crate::view::components::{format_number, render_empty_state, render_heading};
use crate::view::layout::{Tab, render_layout};
use crate::view::pagination::Pagination;
use crate::view::search::{SearchFilter, render_no_matches, render_search_form};
use crate::view::status::render_no_instances;
use crate::view::traffic::{create_call_lines, format_p99, render_open_breakers, render_rate_label};

const SPARKLINE_SECONDS: u64 = 60;

struct ResourceRow<'a> {
    resource: &'a str,
    series: &'a TimeSeries,
    rates: Point,
}

pub(crate) fn render_traffic_page(context: &RequestContext) -> PageResult {
    let app = context.require_app()?;
    let forced_open_notice = render_forced_open_notice(context, app);
    let mut reports = app.reports.lock();
    reports.evict_expired();
    let rows = collect_rows(context, &reports.traffic);
    let pagination = Pagination::new(context, rows.len());
    let title = context.select_text("Traffic", "流量");
    let subtitle =
        context.select_text("All instances together, over the last 10 seconds.", "所有实例合计，统计最近 10 秒。");
    let content = html! {
        (render_heading(title, subtitle, html! {}))
        div #troubles data-live { (forced_open_notice) (render_open_breakers(context, &reports, None)) }
        (render_search_form(context, context.select_text("Resource", "资源"), html! {}))
        div #resources data-live {
            @if reports.traffic.is_empty() && reports.instances.is_empty() {
                (render_no_instances(context))
            } @else if reports.traffic.is_empty() {
                (render_no_calls(context))
            } @else if rows.is_empty() {
                (render_no_matches(context))
            } @else {
                (render_resource_table(context, &rows[pagination.row_range()]))
                (pagination.render_pager(context))
            }
        }
    };
    Ok(render_layout(context, Tab::Traffic, title, content))
}

/// Returns a row for each resource that matches the search. Resources with blocked or failed calls come first, and
/// then those with the highest call rate.
fn collect_rows<'a>(context: &RequestContext, traffic: &'a TrafficTable) -> Vec<ResourceRow<'a>> {
    let search = SearchFilter::from_context(context);
    let mut rows: Vec<_> = traffic
        .iter()
        .filter(|(resource, _)| search.matches(&[resource]))
        .map(|(resource, series)| ResourceRow { resource, series, rates: series.compute_rates() })
        .collect();
    rows.sort_unstable_by_key(|row| {
        let has_unsuccessful_calls = row.rates.blocked + row.rates.failed > 0.0;
        // Rates are compared by their power of two, so that the order does not change with every update.
        let rate_magnitude = ((row.rates.passed + row.rates.blocked) as u64).checked_ilog2();
        (Reverse((has_unsuccessful_calls, rate_magnitude)), row.resource)
    });
    rows
}

fn render_no_calls(context: &RequestContext) -> Html {
    let title = context.select_text("No calls in the last five minutes", "最近五分钟没有调用");
    let message =
        context.select_text("A resource appears here with its first call.", "资源会在首次被调用后出现在这里。");
    render_empty_state(title, html! { p { (message) } })
}

fn render_resource_table(context: &RequestContext, rows: &[ResourceRow<'_>]) -> Html {
    let lines = create_call_lines(context);
    html! {
        div.card.table {
            table {
                thead {
                    tr {
                        th { (context.select_text("Resource", "资源")) }
                        th { (context.select_text("Last minute", "最近一分钟")) }
                        @for line in &lines { th.figure { (render_rate_label(context, line)) } }
                        th.figure { "p99" }
                        td {}
                    }
                }
                tbody { @for row in rows { (render_resource_row(context, row, &lines)) } }
            }
        }
    }
}

fn render_resource_row(context: &RequestContext, row: &ResourceRow<'_>, lines: &[Line<'_>]) -> Html {
    let points: Vec<_> = row.series.iter_points(SPARKLINE_SECONDS).copied().collect();
    html! {
        tr {
            td.name { a href=(context.build_link("/resource", &[("name", row.resource)])) { (row.resource) } }
            td.tight { (render_sparkline(&points, SPARKLINE_SECONDS, lines)) }
            @for line in lines {
                @let rate = (line.get_value)(&row.rates);
                td.figure.muted[rate == 0.0] { (format_number(rate)) }
            }
            td.figure { (format_p99(Some(row.series))) }
            td.tight {
                @if context.is_editor() {
                    a href=(context.build_link("/new", &[("resource", row.resource)])) {
                        (context.select_text("Add a rule", "添加规则"))
                    }
                }
            }
        }
    }
}
