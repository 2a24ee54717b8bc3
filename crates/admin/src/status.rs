//! The JSON body of `GET /status`.

use serde_json::{Value, json};
use tidegate_engine::Reporter;

use crate::cluster_status::ClusterStatus;
use crate::state::AdminState;

pub(crate) fn render_status(state: &AdminState) -> String {
    let shadow_blocks = state.shadow_reporter.as_ref().map(list_shadow_blocks);
    let sync_status = state.sync.status();
    let status = json!({
        "app": state.app,
        "bindings": sync_status.bindings,
        "overlaps": sync_status.overlaps,
        "shadow": shadow_blocks,
        "cluster": ClusterStatus::from_engine(&state.engine),
        "instances": list_upstream_instances(&state.reporter),
        "dashboard": state.dashboard_status(),
    });
    format!("{status:#}\n")
}

/// Lists the resources on which the shadow rules would have blocked a call, sorted by name.
fn list_shadow_blocks(shadow_reporter: &Reporter) -> Vec<Value> {
    let mut totals_by_resource: Vec<_> = shadow_reporter
        .iter_since(shadow_reporter.now())
        .filter(|report| report.totals.blocked() > 0)
        .map(|report| (report.name, report.totals))
        .collect();
    totals_by_resource.sort_unstable_by(|(left_name, _), (right_name, _)| left_name.cmp(right_name));
    totals_by_resource
        .iter()
        .map(|(name, totals)| json!({ "resource": name, "would_pass": totals.passed, "would_block": totals.blocked() }))
        .collect()
}

fn list_upstream_instances(reporter: &Reporter) -> Vec<Value> {
    let mut instances = Vec::new();
    for report in reporter.instances() {
        let policies: Vec<_> = report.isolated_by().collect();
        instances.push(json!({ "service": report.service, "address": report.address, "isolated_by": policies }));
    }
    instances
}
