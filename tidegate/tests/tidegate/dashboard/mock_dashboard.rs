//! A mock of the Sentinel Dashboard, with its cache and its lossy round trip.
//! `recordings.rs` compares it with the real one.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use serde_json::{Value, json};
use tidegate::rules::RuleType::{self, Authority, Degrade, Flow, GwApiGroup, GwFlow, ParamFlow, System};
use tokio::sync::mpsc;

use crate::dashboard::scenario::{Edit, merge_fields};
use crate::fixture::spawn_server;

/// The form fields of a heartbeat.
pub(super) type Heartbeat = HashMap<String, String>;

/// Starts the endpoint that receives heartbeats. Returns its port and a receiver of the heartbeats.
pub(super) async fn spawn_machine_registry(context_path: &str) -> (u16, mpsc::UnboundedReceiver<Heartbeat>) {
    let (heartbeat_sender, heartbeat_receiver) = mpsc::unbounded_channel();
    let handle_heartbeat = async move |body: String| {
        let heartbeat: Heartbeat = form_urlencoded::parse(body.as_bytes()).into_owned().collect();
        let is_valid = heartbeat["ip"].parse::<Ipv4Addr>().is_ok()
            && heartbeat["version"].parse::<i64>().is_ok()
            && heartbeat["app"].len() <= 256;
        let _ = heartbeat_sender.send(heartbeat);
        json!({"success": is_valid, "code": if is_valid { 0 } else { -1 }, "msg": "invalid appName", "data": null})
            .to_string()
    };
    let port =
        spawn_server(Router::new().route(&format!("{context_path}/registry/machine"), post(handle_heartbeat))).await;
    (port, heartbeat_receiver)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    V1_8_6,
    V1_8_9,
}

/// The paths on the command port for one rule type.
pub(super) struct CommandPaths {
    read: &'static str,
    pub(super) write: &'static str,
}

/// The dashboard's page for one rule type of one instance. An edit returns the response body if it is rejected.
pub(super) struct RulePage {
    pub(super) command_url: String,
    pub(super) rule_type: RuleType,
    client: reqwest::Client,
    pub(super) cache: Vec<Value>,
}

impl RulePage {
    /// Creates a page with an empty cache, as the "add rule" buttons do. Its requests come from `source_ip`, which is a
    /// loopback address.
    pub(super) fn new(command_url: &str, rule_type: RuleType, source_ip: [u8; 4]) -> Self {
        let client = reqwest::Client::builder()
            .no_proxy()
            .local_address(IpAddr::from(source_ip))
            .timeout(Duration::from_secs(5))
            .build()
            .unwrap();
        Self { command_url: command_url.to_owned(), rule_type, client, cache: Vec::new() }
    }

    /// Creates a page whose cache holds the instance's current rules.
    pub(super) async fn open(command_url: &str, rule_type: RuleType) -> Self {
        Self::new(command_url, rule_type, [127, 0, 0, 1]).fetch_rules().await
    }

    pub(super) async fn fetch_rules(mut self) -> Self {
        self.refresh_cache().await;
        self
    }

    pub(super) async fn add_rule(&mut self, rule: Value) -> Result<(), String> {
        self.edit_cache(&Edit::Add(rule));
        self.publish_rules().await
    }

    pub(super) async fn update_rule(&mut self, index: usize, field: &str, value: Value) -> Result<(), String> {
        self.edit_cache(&Edit::Change(index, json!({field: value})));
        self.publish_rules().await
    }

    pub(super) async fn delete_rule(&mut self, index: usize) -> Result<(), String> {
        self.edit_cache(&Edit::Delete(index));
        self.publish_rules().await
    }

    pub(super) fn edit_cache(&mut self, edit: &Edit) {
        match edit {
            Edit::Add(rule) => self.cache.push(rule.clone()),
            Edit::Change(index, fields) => {
                let mut fields = fields.clone();
                if self.rule_type == Flow {
                    fields.as_object_mut().unwrap().retain(|name, _| !name.starts_with("cluster"));
                }
                self.cache[*index] = merge_fields(&self.cache[*index], &fields);
            }
            Edit::Delete(index) => drop(self.cache.remove(*index)),
        }
    }

    pub(super) fn get_command_paths(&self) -> CommandPaths {
        match self.rule_type {
            ParamFlow => CommandPaths { read: "getParamFlowRules", write: "setParamFlowRules" },
            GwFlow => CommandPaths { read: "gateway/getRules", write: "gateway/updateRules" },
            GwApiGroup => CommandPaths { read: "gateway/getApiDefinitions", write: "gateway/updateApiDefinitions" },
            _ => CommandPaths { read: "getRules", write: "setRules" },
        }
    }

    pub(super) async fn publish_rules(&mut self) -> Result<(), String> {
        self.submit_data(&self.serialize_cache(Version::V1_8_9).to_string()).await
    }

    /// Sends the list `data`. Like the real page, it then fetches the rules, unless it has shown a rejection.
    pub(super) async fn submit_data(&mut self, data: &str) -> Result<(), String> {
        let form = [("type", self.rule_type.name()), ("data", data)];
        let request = self.client.post(format!("{}/{}", self.command_url, self.get_command_paths().write)).form(&form);
        let response =
            request.header("content-type", "application/x-www-form-urlencoded; charset=UTF-8").send().await.unwrap();
        let is_success = response.status().is_success();
        let body = response.text().await.unwrap();
        if is_success || !matches!(self.rule_type, Flow | ParamFlow) {
            self.refresh_cache().await;
        }
        if !is_success {
            return Err(body);
        }
        assert_eq!(body, "success", "the dashboard would treat this rejection as a success");
        Ok(())
    }

    /// The list is reversed, because the real dashboard sends the rules in the arbitrary order of a hash map.
    pub(super) fn serialize_cache(&self, version: Version) -> Value {
        self.cache.iter().rev().map(|rule| self.serialize_rule(rule, version)).collect()
    }

    async fn refresh_cache(&mut self) {
        let url = format!("{}/{}?type={}", self.command_url, self.get_command_paths().read, self.rule_type);
        let response = self.client.get(url).send().await.unwrap();
        self.cache = response.error_for_status().unwrap().json().await.unwrap();
    }

    /// Converts `rule` as the dashboard does: it adds the defaults, loses `regex` and the order of predicates, and
    /// assigns a new `flowId`.
    fn serialize_rule(&self, rule: &Value, version: Version) -> Value {
        static NEXT_FLOW_ID: AtomicU64 = AtomicU64::new(1);
        let defaults = create_default_fields(self.rule_type);
        let mut serialized = merge_fields(&defaults, rule);
        if let Some((default_config, config)) = defaults.get("clusterConfig").zip(rule.get("clusterConfig")) {
            serialized["clusterConfig"] = merge_fields(default_config, config);
        }
        // Only a form adds a `clusterConfig` to a param-flow rule, and only a fetched rule has `regex`.
        if self.rule_type == ParamFlow && rule.get("regex").is_some() && rule["clusterMode"] != true {
            serialized.as_object_mut().unwrap().remove("clusterConfig");
        }
        if version == Version::V1_8_6 {
            serialized.as_object_mut().unwrap().remove("regex");
        } else if matches!(self.rule_type, Flow | Degrade | System) {
            serialized["regex"] = false.into();
        }
        if serialized["clusterMode"] == true {
            serialized["clusterConfig"]["flowId"] = NEXT_FLOW_ID.fetch_add(1, Ordering::Relaxed).into();
        }
        if let Some(Value::Array(predicates)) = serialized.get_mut("predicateItems") {
            predicates.reverse();
        }
        serialized
    }
}

/// Returns the fields of a rule that the dashboard's form creates.
fn create_default_fields(rule_type: RuleType) -> Value {
    let cluster_config =
        json!({"fallbackToLocalWhenFail": true, "sampleCount": 10, "thresholdType": 0, "windowIntervalMs": 1000});
    match rule_type {
        Flow => json!({
            "clusterConfig": merge_fields(&cluster_config, &json!({
                "acquireRefuseStrategy": 0, "clientOfflineTime": 2000, "resourceTimeout": 2000,
                "resourceTimeoutStrategy": 0, "strategy": 0,
            })),
            "clusterMode": false, "controlBehavior": 0, "grade": 1, "limitApp": "default", "maxQueueingTimeMs": 500,
            "strategy": 0, "warmUpPeriodSec": 10,
        }),
        Degrade => json!({
            "grade": 0, "limitApp": "default", "minRequestAmount": 5, "slowRatioThreshold": 1.0, "statIntervalMs": 1000,
        }),
        System => {
            json!({"avgRt": -1, "highestCpuUsage": -1.0, "highestSystemLoad": -1.0, "maxThread": -1, "qps": -1.0})
        }
        Authority => json!({"regex": false, "strategy": 0}),
        ParamFlow => json!({
            "burstCount": 0, "clusterConfig": cluster_config, "clusterMode": false, "controlBehavior": 0,
            "durationInSec": 1, "grade": 1, "limitApp": "default", "maxQueueingTimeMs": 0, "paramFlowItemList": [],
            "regex": false,
        }),
        GwFlow => json!({
            "burst": 0, "controlBehavior": 0, "grade": 1, "intervalSec": 1, "maxQueueingTimeoutMs": 500,
            "resourceMode": 0,
        }),
        _ => json!({}),
    }
}
