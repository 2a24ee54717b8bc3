//! Line charts and sparklines, as SVG.

use std::fmt::Write;

use maud::{Html, html};

use super::components::format_number;
use crate::request_context::RequestContext;
use crate::time_series::{Point, get_last_complete_second};

const CHART_WIDTH: f32 = 1000.0;
const LEFT_MARGIN: f32 = 52.0;
const RIGHT_MARGIN: f32 = 12.0;
const PLOT_WIDTH: f32 = CHART_WIDTH - LEFT_MARGIN - RIGHT_MARGIN;
const PLOT_HEIGHT: f32 = 200.0;
/// The largest ratio of a limit to the highest value at which the limit is drawn. A higher limit would compress the
/// other lines too much.
const MAX_LIMIT_RATIO: f32 = 20.0;

/// One line of a chart.
pub(crate) struct Line<'a> {
    pub(crate) class: &'a str,
    pub(crate) label: &'a str,
    pub(crate) get_value: fn(&Point) -> f32,
    /// Whether a second without a value is drawn as a gap. Otherwise it is drawn as 0.
    pub(crate) has_gaps: bool,
}

impl Line<'_> {
    fn find_max_value(&self, points: &[Point]) -> f32 {
        points.iter().map(self.get_value).fold(0.0, f32::max)
    }
}

/// A horizontal line at a rule's limit.
pub(crate) struct LimitLine {
    pub(crate) value: f32,
    pub(crate) label: String,
}

/// The size of a plot, and the ranges of its axes.
struct PlotArea {
    width: f32,
    height: f32,
    /// The number of seconds on the x axis, which ends at the last complete second.
    span_seconds: u64,
    /// The value at the top of the y axis.
    axis_max: f32,
}

impl PlotArea {
    fn compute_y(&self, value: f32) -> f32 {
        self.height * (1.0 - value / self.axis_max)
    }

    /// Returns the SVG path data of `line`, from the first of `points` to the last complete second.
    fn build_path(&self, points: &[Point], line: &Line<'_>) -> String {
        let mut path = String::new();
        let Some(first_point) = points.first() else { return path };
        let last_second = get_last_complete_second();
        let mut remaining_points = points.iter().peekable();
        let mut is_in_segment = false;
        for second in first_point.second..=last_second {
            let value = remaining_points.next_if(|point| point.second == second).map_or(0.0, line.get_value);
            let is_drawn = value > 0.0 || !line.has_gaps;
            let x = self.width * (1.0 - (last_second - second) as f32 / (self.span_seconds - 1) as f32);
            let y = self.compute_y(value);
            if is_drawn && is_in_segment {
                let _ = write!(path, "L{x:.1} {y:.1}");
            } else if is_drawn {
                // With a round line cap, the zero-length `h0` makes an isolated point visible.
                let _ = write!(path, "M{x:.1} {y:.1}h0");
            }
            is_in_segment = is_drawn;
        }
        path
    }
}

fn find_overall_max(points: &[Point], lines: &[Line<'_>]) -> f32 {
    lines.iter().map(|line| line.find_max_value(points)).fold(0.0, f32::max)
}

/// Returns the next number above `max_value` whose quarters are round numbers.
fn compute_axis_max(max_value: f32) -> f32 {
    let lower_bound = if max_value > 0.0 { max_value * 1.05 } else { 4.0 };
    let magnitude = 10_f32.powf(lower_bound.log10().floor());
    let mut candidates = [1.2, 2.0, 4.0, 6.0, 8.0].into_iter().map(|factor| factor * magnitude);
    candidates.find(|candidate| *candidate >= lower_bound).unwrap_or(12.0 * magnitude)
}

/// Renders a chart of the last `span_seconds`. The legend always has `limit`, and the plot has it unless it exceeds
/// `MAX_LIMIT_RATIO` times the highest value.
pub(crate) fn render_chart(
    context: &RequestContext,
    title: &str,
    points: &[Point],
    span_seconds: u64,
    lines: &[Line<'_>],
    limit: Option<&LimitLine>,
) -> Html {
    let max_value = find_overall_max(points, lines);
    let drawn_limit =
        limit.map(|limit| limit.value).filter(|value| max_value == 0.0 || *value <= MAX_LIMIT_RATIO * max_value);
    let axis_max = compute_axis_max(max_value.max(drawn_limit.unwrap_or(0.0)));
    let area = PlotArea { width: PLOT_WIDTH, height: PLOT_HEIGHT, span_seconds, axis_max };
    html! {
        figure.card {
            figcaption {
                h2 { (title) }
                @for line in lines { span.key.(line.class) { (line.label) } }
                @if let Some(limit) = limit { span.key.limit { (limit.label) } }
            }
            svg.chart viewBox={ "0 0 " (CHART_WIDTH) " " (PLOT_HEIGHT + 34.0) } role="img" aria-label=(title) {
                g transform={ "translate(" (LEFT_MARGIN) " 8)" } {
                    (render_axes(context, &area))
                    @if let Some(value) = drawn_limit {
                        path.line.limit d={ "M0 " (area.compute_y(value)) "H" (area.width) } {}
                    }
                    @for line in lines.iter().rev() {
                        @let peak = line.find_max_value(points);
                        @if peak > 0.0 {
                            path.line.(line.class) d=(area.build_path(points, line)) {
                                title { (line.label) (context.select_text(": at most ", "：最高 ")) (format_number(peak)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Renders the grid lines and the labels of both axes, at each quarter.
fn render_axes(context: &RequestContext, area: &PlotArea) -> Html {
    html! {
        @for fraction in [0.0, 0.25, 0.5, 0.75, 1.0] {
            @let y = area.height * (1.0 - fraction);
            path.grid d={ "M0 " (y) "H" (area.width) } {}
            text x="-8" y=(y + 4.0) text-anchor="end" { (format_number(area.axis_max * fraction)) }
        }
        @for quarter in 0..=4_u64 {
            @let age_seconds = area.span_seconds * quarter / 4;
            @let x = area.width * (1.0 - quarter as f32 / 4.0);
            text x=(x) y=(area.height + 20.0) text-anchor=(if quarter == 0 { "end" } else { "middle" }) {
                @if quarter == 0 {
                    (context.select_text("now", "现在"))
                } @else {
                    (format!("−{}:{:02}", age_seconds / 60, age_seconds % 60))
                }
            }
        }
    }
}

pub(crate) fn render_sparkline(points: &[Point], span_seconds: u64, lines: &[Line<'_>]) -> Html {
    let axis_max = find_overall_max(points, lines).max(1.0);
    let area = PlotArea { width: 140.0, height: 24.0, span_seconds, axis_max };
    html! {
        svg.spark viewBox="-2 -2 144 28" aria-hidden="true" {
            @for line in lines.iter().rev().filter(|line| line.find_max_value(points) > 0.0) {
                path.line.(line.class) d=(area.build_path(points, line)) {}
            }
        }
    }
}
