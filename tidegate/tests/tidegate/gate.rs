//! End-to-end tests of `Tidegate`, from the settings to the decision on a call.

use std::time::Duration;

use tidegate::rules::{Change, FlowRule};
use tidegate::source::MemorySource;
use tidegate::{Binding, BlockKind, Tidegate};
use tidegate_testkit::{Server, Store, wait_until};

use crate::fixture::get_data_path;

const TIMEOUT: Duration = Duration::from_secs(10);

async fn start_gate(rules: &str) -> (Tidegate, MemorySource) {
    let store = MemorySource::new("rules");
    store.set(rules);
    let state_directory = tempfile::tempdir().unwrap();
    let builder = Tidegate::builder().state_dir(state_directory.path()).binding(Binding::new("rules", store.clone()));
    (builder.start().await.unwrap(), store)
}

#[tokio::test]
async fn java_rule_files_work_unmodified() {
    let clock = tidegate::engine::ManualClock::new();
    let builder =
        Tidegate::builder().source("flow", get_data_path("flow.json")).source("hot", get_data_path("param-flow.json"));
    let gate = builder.engine(|engine| engine.clock(&clock)).start().await.unwrap();
    let count_passes =
        |name, id: &str| (0..2000).filter(|_| gate.call(name).args(&[id.into()]).try_enter().is_ok()).count();
    assert_eq!(count_passes("getUserById", "1"), 100);
    assert_eq!(count_passes("queryItem", "1"), 100);
    assert_eq!(count_passes("queryItem", "12345"), 1000);
}

#[tokio::test]
#[ignore = "needs Nacos: run scripts/test"]
async fn java_settings_load_rules_from_nacos() {
    let server = Server::start(Store::Nacos).await;
    let directory = tempfile::tempdir().unwrap();
    let original_yaml = std::fs::read_to_string(get_data_path("application.yaml")).unwrap();
    let adapted_yaml = original_yaml
        .replace("8848", &server.port.to_string())
        .replace("SENTINEL_GROUP", "G")
        .replace("8080", &tidegate_testkit::allocate_port().to_string());
    std::fs::write(directory.path().join("application.yaml"), adapted_yaml + "state-dir: state\n").unwrap();
    server.put("user-service-flow-rules", &std::fs::read_to_string(get_data_path("flow.json")).unwrap()).await;
    let gate = Tidegate::from_config_file(directory.path().join("application.yaml")).await.unwrap();
    assert!(gate.engine().rules().contains(&FlowRule::qps("getUserById", 100.0).into()));
    gate.shutdown().await;
}

#[tokio::test]
async fn invalid_rule_file_fails_start_with_line_number() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "[\n{\"resource\": \"a\", \"cuont\": 1}]").unwrap();
    let error = Tidegate::builder().source("dev", file.path().to_str().unwrap()).start().await.unwrap_err();
    assert!(format!("{error:?}").contains("line 2, column 19"), "{error}");
}

#[tokio::test]
async fn resource_receives_updates_after_gate_is_dropped() {
    let (gate, store) = start_gate("[]").await;
    let resource = gate.resource("a");
    drop(gate);
    store.set(r#"[{"resource": "a", "count": 0}]"#);
    wait_until("the new rule", TIMEOUT, async || resource.try_enter().err()).await;
}

#[tokio::test]
async fn shutdown_keeps_rules_and_ends_all_tasks() {
    let (gate, _store) = start_gate("[]").await;
    gate.change(&Change::Add(FlowRule::qps("a", 0.0).into())).await.unwrap();
    gate.shutdown().await;
    assert!(gate.resource("a").try_enter().is_err());
    let runtime_metrics = tokio::runtime::Handle::current().metrics();
    wait_until("the tasks to end", TIMEOUT, async || (runtime_metrics.num_alive_tasks() == 0).then_some(())).await;
}

#[tokio::test]
async fn host_cpu_is_sampled_while_system_rule_needs_it() {
    let (gate, store) = start_gate("[]").await;
    assert!(!gate.engine().needs_host_readings());
    store.set(r#"[{"highestCpuUsage": 0.001}]"#);
    let call_until_blocked = async || (0..20_000).find_map(|_| gate.call("a").inbound().try_enter().err());
    assert_eq!(
        wait_until("a call to be blocked for CPU usage", TIMEOUT, call_until_blocked).await.kind(),
        BlockKind::System
    );
}
