//! The HTTP endpoints of an instance that has a full minute of history for each resource.

use std::time::{Duration, SystemTime};

use tidegate::Tidegate;
use tidegate_admin::DashboardOptions;
use tidegate_engine::{ManualClock, Resource};
use tidegate_testkit::{allocate_port, build_http_client, wait_until};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::case::{Case, block_on, measure_operation};
use super::inputs::{build_array, build_flow_rule, create_memory_binding, format_resource_name};

pub(super) const CASES: &[Case] = &[
    Case::new("`/metrics` for N resources", 500, |size| measure_admin_page(size, "/metrics")),
    Case::new("`/status`", 500, |size| measure_admin_page(size, "/status")),
    Case::new("The dashboard's `metric`, for 7 seconds", 500, measure_metric_command),
    Case::new("Its `jsonTree`", 500, |size| measure_dashboard_command(size, "/jsonTree")),
    Case::new("Its `getRules`", 500, |size| measure_dashboard_command(size, "/getRules?type=flow")),
    Case::new("Its `setRules`, with one changed", 500, measure_set_rules_command),
];

struct RunningInstance {
    admin_url: String,
    command_port_url: String,
    /// The time of the instance's clock, in milliseconds since the Unix epoch.
    now_ms: u128,
}

fn measure_admin_page(resource_count: usize, path: &str) -> f64 {
    measure_with_instance(resource_count, |instance| measure_get(&format!("{}{path}", instance.admin_url)))
}

fn measure_dashboard_command(resource_count: usize, path: &str) -> f64 {
    measure_with_instance(resource_count, |instance| measure_get(&format!("{}{path}", instance.command_port_url)))
}

fn measure_metric_command(resource_count: usize) -> f64 {
    measure_with_instance(resource_count, |RunningInstance { command_port_url, now_ms, .. }| {
        measure_get(&format!("{command_port_url}/metric?startTime={}&endTime={now_ms}", now_ms - 7000))
    })
}

fn measure_set_rules_command(resource_count: usize) -> f64 {
    measure_with_instance(resource_count, |instance| {
        let document = build_array(resource_count, build_flow_rule).to_string();
        let mut documents = [document.replace("999999999", "1"), document].into_iter().cycle();
        let client = build_http_client();
        // An instance accepts a change only from a peer that has fetched the rules.
        send_request(client.get(format!("{}/getRules?type=flow", instance.command_port_url)));
        let url = format!("{}/setRules", instance.command_port_url);
        measure_operation(|| {
            send_request(client.post(&url).form(&[("type", "flow"), ("data", &documents.next().unwrap())]))
        })
    })
}

fn measure_get(url: &str) -> f64 {
    let client = build_http_client();
    measure_operation(|| send_request(client.get(url)))
}

/// Sends `request`, and asserts that the response is successful and has a body.
fn send_request(request: reqwest::RequestBuilder) {
    block_on(async {
        let response = request.send().await.unwrap().error_for_status().unwrap();
        assert!(!response.bytes().await.unwrap().is_empty());
    });
}

/// Starts an instance with `resource_count` resources, and returns the result of `measure_instance` on it.
fn measure_with_instance(resource_count: usize, measure_instance: impl FnOnce(&RunningInstance) -> f64) -> f64 {
    let clock = ManualClock::new();
    let document = build_array(resource_count, build_flow_rule).to_string();
    // The state directory is a file, so that no snapshot is written.
    let builder = Tidegate::builder().state_dir(std::env::current_exe().unwrap()).engine(|engine| engine.clock(&clock));
    let gate = block_on(builder.binding(create_memory_binding("rules", &document)).start()).unwrap();
    let admin = gate.admin().clone();
    let mut dashboard_options = DashboardOptions::new("127.0.0.1", allocate_port());
    let resources: Vec<_> = (0..resource_count).map(|index| gate.resource(&format_resource_name(index))).collect();
    fill_history(&resources, &clock);

    dashboard_options.port = allocate_port();
    let admin_listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let admin_address = admin_listener.local_addr().unwrap();
    let mut tasks = JoinSet::new();
    tasks.spawn(async move {
        let admin_server = axum::serve(admin_listener, admin.router()).into_future();
        _ = tokio::join!(admin_server, admin.serve_dashboard(dashboard_options));
    });
    // No dashboard is running, so the first heartbeat fails. By then, the command port has resolved the dashboard's
    // address.
    let poll_address = async || gate.admin().dashboard_status().filter(|status| status.error.is_some())?.address;
    let command_address = block_on(wait_until("the command port", Duration::from_secs(5), poll_address));

    let duration_ns = measure_instance(&RunningInstance {
        admin_url: format!("http://{admin_address}"),
        command_port_url: format!("http://{command_address}"),
        now_ms: gate.engine().reporter().now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_millis(),
    });
    block_on(gate.shutdown());
    duration_ns
}

/// Records 60 seconds of calls on each of `resources`, with ten different response times in each second.
fn fill_history(resources: &[Resource], clock: &ManualClock) {
    for _ in 0..60 {
        let mut entries: Vec<_> =
            (0..10).flat_map(|_| resources.iter().map(|resource| resource.try_enter().unwrap())).collect();
        for remaining_per_resource in (0..10).rev() {
            clock.advance(Duration::from_millis(100));
            entries.truncate(remaining_per_resource * resources.len());
        }
    }
}
