//! Runs the steps of `scenario.rs` on the jar that `SENTINEL_DASHBOARD_JAR` names.

use std::path::Path;
use std::time::SystemTime;

use tidegate::rules::RuleType;
use tidegate_testkit::{SentinelDashboard, allocate_port, find_dashboard_jar};
use tokio::sync::mpsc;
use tokio::time::{Duration, Instant, sleep, timeout};

use crate::dashboard::scenario::{Step, list_steps};
use crate::dashboard::stock::pages::DashboardPages;
use crate::dashboard::stock::services::{Services, TIMEOUT};

const CHART_POLL_INTERVAL: Duration = Duration::from_millis(500);

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs servers and a browser: run scripts/test"]
async fn stock_dashboard_edits_and_monitors_rust_and_java_services() {
    let Some(jar) = find_dashboard_jar("stock_dashboard_edits_and_monitors_rust_and_java_services") else { return };
    let mut recording = String::new();
    for is_gateway in [false, true] {
        run_steps(&jar, is_gateway, &mut recording).await;
    }
    if let Some(path) = std::env::var_os("SENTINEL_DASHBOARD_RECORDING") {
        std::fs::write(path, recording).unwrap();
    }
}

/// Appends one line to `recording` for each edit.
async fn run_steps(jar: &Path, is_gateway: bool, recording: &mut String) {
    let port = allocate_port();
    let (edit_sender, mut edit_receiver) = mpsc::unbounded_channel();
    let (mut dashboard, mut services) =
        tokio::join!(SentinelDashboard::start(jar, port), Services::start(is_gateway, port, edit_sender));
    let mut pages = DashboardPages::start(port, is_gateway).await;
    pages.log_in().await;
    assert_eq!(pages.has_gateway_pages().await, is_gateway);

    let mut traffic_start_millis = get_second_start_millis();
    for step in list_steps(is_gateway) {
        match step {
            Step::OpenRulePage(rule_type, index) => {
                pages.open_rule_page(rule_type, &services.format_address(index)).await
            }
            Step::OpenResourcePage(_, index) => pages.open_resource_page(&services.format_address(index)).await,
            Step::ViewOtherInstance(rule_type) => {
                pages.view_rules_in_other_tab(rule_type, &services.format_address(1)).await
            }
            Step::RestartFirstInstance => {
                assert_charts(&pages, &mut services, &mut traffic_start_millis).await;
                services.restart_first_instance().await;
            }
            Step::RestartDashboard => {
                assert_charts(&pages, &mut services, &mut traffic_start_millis).await;
                drop(dashboard);
                dashboard = SentinelDashboard::start(jar, port).await;
                pages.log_in().await;
            }
            Step::WriteStore(rule_type, rules) => {
                services.write_document(rule_type, &rules.to_string()).await;
                services.assert_enforced(rule_type).await;
            }
            Step::Edit(edit, expectation) => {
                let rule_type = expectation.rule_type;
                let alerts = pages.submit_edit(rule_type, &edit).await;
                let Ok(Some(request)) = timeout(TIMEOUT, edit_receiver.recv()).await else {
                    panic!("the dashboard sent nothing for {edit:?} of a {rule_type} rule: {alerts}");
                };
                let (line, response_body) = (&request.line, &request.response_body);
                assert_eq!(request.status.is_success(), expectation.is_accepted, "{line}: {response_body}");
                let shows_rejection = matches!(rule_type, RuleType::Flow | RuleType::ParamFlow);
                assert_eq!(alerts.contains("reload"), !expectation.is_accepted && shows_rejection, "{line}: {alerts}");
                recording.extend([line, "\n"]);
                expectation.assert_stored(&services.nacos.get(rule_type.name()).await.unwrap(), &edit);
                services.assert_enforced(rule_type).await;
            }
        }
    }
    assert_charts(&pages, &mut services, &mut traffic_start_millis).await;

    // The dashboard keeps the application type of the first heartbeat.
    services.is_gateway = !is_gateway;
    services.restart_first_instance().await;
    assert_eq!(pages.has_gateway_pages().await, is_gateway);
}

/// Asserts that the charts add up to exactly the calls since `start_millis`, and then starts a new period.
///
/// The dashboard collects metrics every seven seconds, so one check covers several steps.
async fn assert_charts(pages: &DashboardPages, services: &mut Services, start_millis: &mut u64) {
    let deadline = Instant::now() + TIMEOUT;
    let mut charted_resource = None;
    for (resource, expected_counts) in std::mem::take(&mut services.traffic) {
        loop {
            let counts = pages.sum_chart_points(resource, *start_millis).await;
            if counts == expected_counts {
                break;
            }
            assert!(Instant::now() < deadline, "the chart of {resource} has {counts:?}, expected {expected_counts:?}");
            sleep(CHART_POLL_INTERVAL).await;
        }
        charted_resource = Some(resource);
    }
    pages.wait_for_chart(charted_resource.unwrap()).await;
    // The charts lag by at least two seconds, so the current second has no calls yet.
    *start_millis = get_second_start_millis();
}

fn get_second_start_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() * 1000
}
