//! The responses to the commands `metric`, `jsonTree` and `clusterNode`. All numbers in them are integers.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tidegate_engine::{Reporter, ResourceReport, Stats};

use super::parameters::Parameters;
use crate::unix_time::{to_unix_duration, to_unix_seconds};

/// The default of `maxLines`, which limits the response to a `metric` command without `endTime`.
const DEFAULT_LINE_LIMIT: u64 = 6_000;
/// The largest effective value of `maxLines`.
const MAX_LINE_LIMIT: u64 = 12_000;

/// Renders the response to `metric`: one line for each resource and each second that has ended. `startTime` and
/// `endTime` are in milliseconds. They are rounded down to seconds, and both are inclusive.
pub(super) fn render_metric_lines(reporter: &Reporter, parameters: &Parameters) -> String {
    let Some(start_millis) = parameters.get_number("startTime") else { return String::new() };
    let end_millis = parameters.get_number("endTime");
    let requested_seconds = start_millis / 1000..=end_millis.unwrap_or(u64::MAX) / 1000;
    let requested_resource = parameters.get_text("identity").filter(|name| !name.is_empty());
    let start = Duration::from_secs(*requested_seconds.start()).min(to_unix_duration(reporter.now()));

    let mut lines = Vec::new();
    for report in reporter.iter_since(SystemTime::UNIX_EPOCH + start) {
        if requested_resource.is_some_and(|name| name != &*report.name) {
            continue;
        }
        let escaped_name = report.name.replace(['|', '\n', '\r'], "_");
        for second in &report.seconds {
            let unix_seconds = to_unix_seconds(second.start);
            if requested_seconds.contains(&unix_seconds) {
                lines.push(format_metric_line(unix_seconds, &escaped_name, &second.stats));
            }
        }
    }
    lines.sort_unstable();
    if end_millis.is_none() {
        let line_limit = parameters.get_number("maxLines").unwrap_or(DEFAULT_LINE_LIMIT).min(MAX_LINE_LIMIT);
        lines.truncate(line_limit as usize);
    }
    lines.concat()
}

fn format_metric_line(unix_seconds: u64, resource: &str, stats: &Stats) -> String {
    let Stats { passed, completed, failed, in_flight, .. } = stats;
    let blocked = stats.blocked();
    let mean_millis = compute_mean_millis(stats);
    format!("{unix_seconds}000|{resource}|{passed}|{blocked}|{completed}|{failed}|{mean_millis}|0|{in_flight}|0\n")
}

/// Renders the response to `jsonTree`: the root, one context below the root, and all resources below that context.
/// The dashboard's page requires the root even if there are no resources.
pub(super) fn render_resource_tree(reporter: &Reporter, _: &Parameters) -> String {
    const ROOT_ID: usize = 0;
    const CONTEXT_ID: usize = 1;

    let now = reporter.now();
    let mut nodes = vec![build_node("machine-root", None, now), build_node("sentinel_default_context", None, now)];
    nodes.extend(build_resource_nodes(reporter));
    for (id, node) in nodes.iter_mut().enumerate() {
        node["id"] = id.to_string().into();
        let parent_id = match id {
            ROOT_ID => continue,
            CONTEXT_ID => ROOT_ID,
            _ => CONTEXT_ID,
        };
        node["parentId"] = parent_id.to_string().into();
    }
    Value::from(nodes).to_string()
}

/// Renders the response to `clusterNode`. With `type=notZero`, resources without calls in the last minute are omitted.
pub(super) fn render_resource_list(reporter: &Reporter, parameters: &Parameters) -> String {
    let mut nodes = build_resource_nodes(reporter);
    if parameters.get_text("type") == Some("notZero") {
        nodes.retain(|node| node["oneMinuteTotal"] != 0);
    }
    Value::from(nodes).to_string()
}

/// Returns one node for each resource, sorted by name.
fn build_resource_nodes(reporter: &Reporter) -> Vec<Value> {
    let now = reporter.now();
    let mut nodes: Vec<_> = reporter
        .iter_since(now - Duration::from_secs(2))
        .map(|report| build_node(&report.name, Some(&report), now))
        .collect();
    nodes.sort_unstable_by(|left, right| left["resource"].as_str().cmp(&right["resource"].as_str()));
    nodes
}

/// Builds the JSON of one node. Without a `report`, all statistics are zero.
fn build_node(name: &str, report: Option<&ResourceReport>, now: SystemTime) -> Value {
    let last_second = report
        .and_then(|report| report.seconds.last())
        .filter(|second| to_unix_seconds(second.start) + 1 >= to_unix_seconds(now))
        .map(|second| second.stats)
        .unwrap_or_default();
    let last_minute = report.map(|report| report.minute).unwrap_or_default();
    json!({
        "resource": name,
        "threadNum": report.map_or(0, |report| report.totals.in_flight),
        "passQps": last_second.passed,
        "blockQps": last_second.blocked(),
        "totalQps": last_second.passed + last_second.blocked(),
        "successQps": last_second.completed,
        "exceptionQps": last_second.failed,
        "averageRt": compute_mean_millis(&last_second),
        "oneMinutePass": last_minute.passed,
        "oneMinuteBlock": last_minute.blocked(),
        "oneMinuteException": last_minute.failed,
        "oneMinuteTotal": last_minute.passed + last_minute.blocked(),
        "timestamp": to_unix_duration(now).as_millis() as u64,
    })
}

fn compute_mean_millis(stats: &Stats) -> u64 {
    stats.mean_time().unwrap_or_default().as_millis() as u64
}
