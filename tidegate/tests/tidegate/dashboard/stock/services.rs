//! Two Tidegate instances and a Java service that read one Nacos data id for each rule type.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::time::Duration;

use tidegate::rules::{Rule, RuleType};
use tidegate_testkit::{JavaSentinelService, Server, Store, allocate_port, wait_until};
use tokio::sync::mpsc::UnboundedSender;

use crate::dashboard::fixture::{TestInstance, start_instance};
use crate::dashboard::scenario::{PROBE_ORIGIN, PROBE_PATH, decode_rules, has_blocking_rule};
use crate::dashboard::stock::recorder::{PROXY_IP, RecordedEdit, spawn_recorder};

pub(super) const APP: &str = "shop";
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct CallCounts {
    pub(super) admitted: u64,
    pub(super) blocked: u64,
}

pub(super) struct Services {
    pub(super) nacos: Server,
    pub(super) is_gateway: bool,
    /// The calls to all three services by resource.
    pub(super) traffic: BTreeMap<&'static str, CallCounts>,
    dashboard_port: u16,
    command_ports: [u16; 2],
    instances: Vec<TestInstance>,
    java_service: JavaSentinelService,
}

impl Services {
    pub(super) async fn start(
        is_gateway: bool,
        dashboard_port: u16,
        edit_sender: UnboundedSender<RecordedEdit>,
    ) -> Self {
        let nacos = Server::start(Store::Nacos).await;
        for rule_type in list_sentinel_rule_types() {
            nacos.put(rule_type.name(), "[]").await;
        }
        let mut services = Self {
            java_service: JavaSentinelService::start(APP, is_gateway, nacos.port, dashboard_port).await,
            nacos,
            is_gateway,
            traffic: BTreeMap::new(),
            dashboard_port,
            command_ports: [allocate_port(), allocate_port()],
            instances: Vec::new(),
        };
        for port in services.command_ports {
            spawn_recorder(port, edit_sender.clone()).await;
            let instance = services.start_instance(port).await;
            services.instances.push(instance);
        }
        services
    }

    /// Returns the name of a Tidegate instance in the dashboard.
    pub(super) fn format_address(&self, index: usize) -> String {
        format!("{PROXY_IP}:{}", self.command_ports[index])
    }

    pub(super) async fn restart_first_instance(&mut self) {
        let port = self.command_ports[0];
        self.instances[0].gate.shutdown().await;
        wait_until("the command port to close", TIMEOUT, async || {
            std::net::TcpListener::bind(("127.0.0.1", port)).ok()
        })
        .await;
        self.instances[0] = self.start_instance(port).await;
    }

    /// Writes `document` to Nacos, and waits until Nacos serves it.
    pub(super) async fn write_document(&self, rule_type: RuleType, document: &str) {
        self.nacos.put(rule_type.name(), document).await;
        wait_until("Nacos to serve the document", TIMEOUT, async || {
            self.nacos.get(rule_type.name()).await.filter(|stored| stored == document)
        })
        .await;
    }

    /// Waits until all three services have the stored rules of `rule_type`, and asserts that they enforce them.
    pub(super) async fn assert_enforced(&mut self, rule_type: RuleType) {
        let rules = decode_rules(rule_type, &self.nacos.get(rule_type.name()).await.unwrap());
        wait_until(&format!("all services to load {rules:?}"), TIMEOUT, async || {
            let java_json = self.java_service.send_command(&format!("loadedRules?type={rule_type}")).await.ok()?;
            let has_java_loaded =
                collect_unordered(decode_rules(rule_type, &java_json)) == collect_unordered(rules.clone());
            (has_java_loaded && self.instances.iter().all(|instance| instance.list_rules(rule_type) == rules))
                .then_some(())
        })
        .await;

        // The first call fails, which opens a circuit breaker.
        self.call_services(rule_type.name()).await;
        let are_blocked = self.call_services(rule_type.name()).await;
        let are_matched = if rule_type == RuleType::GwApiGroup { self.match_api_groups().await } else { are_blocked };
        assert_eq!(are_matched, [has_blocking_rule(rule_type, &rules); 3], "{rules:?}");
    }

    async fn start_instance(&self, port: u16) -> TestInstance {
        let mut settings = format!(
            "transport: {{dashboard: '127.0.0.1:{}', port: {port}, client-ip: {PROXY_IP}, bind: 127.0.0.1, \
             gateway: {}, heartbeat-interval-ms: 1000}}\ndatasource:",
            self.dashboard_port, self.is_gateway
        );
        for rule_type in list_sentinel_rule_types() {
            let source = self.nacos.format_settings(rule_type.name(), &format!("rule-type: {rule_type}"));
            write!(settings, "\n  {rule_type}:\n    {source}").unwrap();
        }
        start_instance(&settings).await
    }

    /// Calls `resource` once on each service, and returns which calls were blocked. An admitted call fails.
    async fn call_services(&mut self, resource: &'static str) -> Vec<bool> {
        let mut are_blocked = Vec::new();
        for instance in &self.instances {
            let result = instance.gate.call(resource).origin(PROBE_ORIGIN).args(&[1.into()]).inbound().try_enter();
            are_blocked.push(result.map(|entry| entry.fail()).is_err());
        }
        let command = format!("call?resource={resource}&origin={PROBE_ORIGIN}");
        are_blocked.push(self.java_service.send_command(&command).await.unwrap() == "blocked");
        let counts = self.traffic.entry(resource).or_default();
        for &is_blocked in &are_blocked {
            counts.blocked += u64::from(is_blocked);
            counts.admitted += u64::from(!is_blocked);
        }
        are_blocked
    }

    /// Returns for each service whether one of its API groups has the probe's path.
    async fn match_api_groups(&self) -> Vec<bool> {
        let has_group =
            |instance: &TestInstance| instance.gate.engine().for_each_api_group(PROBE_PATH, |_| Err(())).is_err();
        let java_response = self.java_service.send_command(&format!("matchesApiGroup?path={PROBE_PATH}")).await;
        self.instances.iter().map(has_group).chain([java_response.unwrap() == "true"]).collect()
    }
}

fn list_sentinel_rule_types() -> impl Iterator<Item = RuleType> {
    RuleType::ALL.iter().copied().filter(|rule_type| *rule_type != RuleType::Servicecomb)
}

/// Java keeps gateway rules, and the predicates of an API group, in hash sets.
fn collect_unordered(mut rules: Vec<Rule>) -> HashSet<Rule> {
    for rule in &mut rules {
        if let Rule::GwApiGroup(group) = rule {
            group.predicate_items.sort_by(|left, right| left.pattern.cmp(&right.pattern));
        }
    }
    rules.into_iter().collect()
}
