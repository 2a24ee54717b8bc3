//! Tidegate instances that are registered with a mock dashboard.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tidegate::rules::{Decoder, Rule, RuleType};
use tidegate::source::MemorySource;
use tidegate::{Binding, Builder, Tidegate};
use tidegate_testkit::{allocate_port, wait_until};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::dashboard::mock_dashboard::{Heartbeat, RulePage, spawn_machine_registry};
use crate::fixture::parse_settings;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const TWO_RULES: &str = r#"[{"resource": "a", "count": 1}, {"resource": "b", "count": 2}]"#;

pub(super) fn create_flow_rule(resource: &str, count: i32) -> Value {
    json!({"resource": resource, "count": count})
}

pub(super) fn create_store(name: &str, document: &str) -> MemorySource {
    let store = MemorySource::new(name);
    store.set(document);
    store
}

/// A running instance with a separate mock dashboard.
pub(super) struct TestInstance {
    pub(super) gate: Tidegate,
    /// The URL of the instance's command port.
    pub(super) command_url: String,
    pub(super) heartbeats: UnboundedReceiver<Heartbeat>,
    _state_directory: TempDir,
}

impl TestInstance {
    /// Returns the enforced rules of `rule_type`.
    pub(super) fn list_rules(&self, rule_type: RuleType) -> Vec<Rule> {
        let rules = self.gate.engine().rules();
        rules.iter().filter(|rule| rule.rule_type() == rule_type).map(|rule| Rule::clone(rule)).collect()
    }
}

/// Starts an instance whose default settings are overridden by `extra_settings`.
pub(super) async fn start_instance(extra_settings: &str) -> TestInstance {
    start_custom_instance(extra_settings, |builder| builder).await
}

/// Starts an instance as [`start_instance`] does, and applies `configure` to its builder.
pub(super) async fn start_custom_instance(
    extra_settings: &str,
    configure: impl FnOnce(Builder) -> Builder,
) -> TestInstance {
    let (dashboard_port, heartbeats) = spawn_machine_registry("").await;
    let state_directory = tempfile::tempdir().unwrap();
    let default_settings = format!(
        "app: shop\nstate-dir: '{}'\ntransport: {{dashboard: '127.0.0.1:{dashboard_port}', port: {}}}",
        state_directory.path().display(),
        allocate_port()
    );
    let settings = parse_settings(&format!("{default_settings}\n---\n{extra_settings}")).unwrap();
    let gate = configure(Builder::from(settings)).start().await.unwrap();
    let address = wait_until("the first heartbeat", TIMEOUT, async || {
        let status = gate.admin().dashboard_status()?;
        let has_sent_heartbeat = status.registered_since.is_some() || status.error.is_some();
        status.address.filter(|_| has_sent_heartbeat)
    })
    .await;
    TestInstance { gate, command_url: format!("http://{address}"), heartbeats, _state_directory: state_directory }
}

/// Starts an instance that is bound to `store`, and that also accepts a second dashboard at 127.0.0.2.
pub(super) async fn start_instance_with_store(store: &MemorySource) -> TestInstance {
    let binding = Binding::new("rules", store.clone()).required(false);
    start_custom_instance("transport.allow: 127.0.0.2", |builder| builder.binding(binding)).await
}

/// An in-memory store, and an instance that is bound to it.
pub(super) struct DashboardFixture {
    pub(super) store: MemorySource,
    pub(super) instance: TestInstance,
}

impl DashboardFixture {
    pub(super) async fn start(document: &str) -> Self {
        let store = create_store("rules", document);
        Self { instance: start_instance_with_store(&store).await, store }
    }

    /// Replaces the instance with a new one, which has no record of the lists that the dashboard has fetched.
    pub(super) async fn restart_instance(&mut self) {
        self.instance = start_instance_with_store(&self.store).await;
    }

    pub(super) async fn open_page(&self, rule_type: RuleType) -> RulePage {
        RulePage::open(&self.instance.command_url, rule_type).await
    }

    pub(super) fn create_empty_page(&self, rule_type: RuleType) -> RulePage {
        RulePage::new(&self.instance.command_url, rule_type, [127, 0, 0, 1])
    }

    pub(super) fn read_document(&self) -> String {
        String::from_utf8(self.store.get().unwrap().into()).unwrap()
    }

    /// Returns the stored flow rules as `RESOURCE COUNT`, and asserts that the engine enforces the same rules.
    pub(super) fn list_limits(&self) -> Vec<String> {
        let rules = Decoder::new().decode(self.read_document().as_bytes()).unwrap().rules;
        assert_eq!(rules, self.instance.gate.engine().rules(), "an acknowledged edit is enforced");
        rules.iter().map(|rule| rule.to_string().replace("flow ", "").replace('"', "").replace(": count", "")).collect()
    }

    /// Edits the stored document as another client would, and waits until the instance has reloaded it.
    pub(super) async fn replace_stored_text(&self, old_text: &str, new_text: &str) {
        let reload_count = self.instance.gate.status().bindings[0].reloads;
        self.store.set(self.read_document().replace(old_text, new_text));
        self.instance.gate.subscribe().wait_for(|status| status.bindings[0].reloads > reload_count).await.unwrap();
    }
}
