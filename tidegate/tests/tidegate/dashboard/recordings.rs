//! Replays the edits that the real dashboards sent during the steps of `scenario.rs`, and compares the mock with them.

use std::collections::HashMap;

use serde_json::Value;
use tidegate::Binding;
use tidegate::rules::RuleType;
use tidegate::source::MemorySource;
use tidegate_testkit::wait_until;

use crate::dashboard::fixture::{TIMEOUT, TestInstance, create_store, start_custom_instance};
use crate::dashboard::mock_dashboard::{RulePage, Version};
use crate::dashboard::scenario::{Step, decode_rules, list_rule_types, list_steps};
use crate::fixture::get_data_path;

type Stores = HashMap<RuleType, MemorySource>;

#[tokio::test]
async fn recorded_edits_of_1_8_9_store_intended_rules() {
    replay_recording("dashboard/1.8.9.txt", Version::V1_8_9).await;
}

#[tokio::test]
async fn recorded_edits_of_1_8_6_store_intended_rules() {
    replay_recording("dashboard/1.8.6.txt", Version::V1_8_6).await;
}

async fn replay_recording(file_name: &str, version: Version) {
    let recording = std::fs::read_to_string(get_data_path(file_name)).unwrap();
    let mut lines = recording.lines();
    for is_gateway in [false, true] {
        replay_steps(is_gateway, version, &mut lines).await;
    }
    assert_eq!(lines.next(), None, "the recording has more edits than the scenario");
}

async fn replay_steps(is_gateway: bool, version: Version, lines: &mut std::str::Lines<'_>) {
    let create_entry = |rule_type: &RuleType| (*rule_type, create_store(rule_type.name(), "[]"));
    let stores: Stores = list_rule_types(is_gateway).iter().map(create_entry).collect();
    let mut instances = [start_bound_instance(&stores).await, start_bound_instance(&stores).await];
    let mut page = RulePage::new(&instances[0].command_url, RuleType::Flow, [127, 0, 0, 1]);
    for step in list_steps(is_gateway) {
        match step {
            Step::OpenRulePage(rule_type, index) => {
                page = RulePage::open(&instances[index].command_url, rule_type).await
            }
            // The cache holds only the rules that were fetched last.
            Step::OpenResourcePage(rule_type, index) => {
                if page.command_url != instances[index].command_url || page.rule_type != rule_type {
                    page = RulePage::new(&instances[index].command_url, rule_type, [127, 0, 0, 1]);
                }
            }
            Step::ViewOtherInstance(rule_type) => {
                RulePage::open(&instances[1].command_url, rule_type).await;
                page.cache.clear();
            }
            Step::RestartDashboard => page.cache.clear(),
            Step::RestartFirstInstance => {
                instances[0] = start_bound_instance(&stores).await;
                page.command_url.clone_from(&instances[0].command_url);
            }
            Step::WriteStore(rule_type, rules) => stores[&rule_type].set(rules.to_string()),
            Step::Edit(edit, expectation) => {
                let (command, data) = lines.next().unwrap().split_once(' ').unwrap();
                page.edit_cache(&edit);
                assert_eq!(command, page.get_command_paths().write);
                let recorded_rules = normalize_json(serde_json::from_str(data).unwrap());
                assert_eq!(normalize_json(page.serialize_cache(version)), recorded_rules, "the mock after {edit:?}");
                let result = page.submit_data(data).await;
                assert_eq!(result.is_ok(), expectation.is_accepted, "{edit:?}: {result:?}");
                expectation.assert_stored(&read_document(&stores[&expectation.rule_type]), &edit);
            }
        }
        wait_for_stored_rules(&instances, &stores).await;
    }
}

async fn start_bound_instance(stores: &Stores) -> TestInstance {
    let bindings =
        stores.iter().map(|(rule_type, store)| Binding::new(rule_type.name(), store.clone()).rule_type(*rule_type));
    start_custom_instance("", |builder| bindings.fold(builder, tidegate::Builder::binding)).await
}

fn read_document(store: &MemorySource) -> String {
    String::from_utf8(store.get().unwrap().into()).unwrap()
}

async fn wait_for_stored_rules(instances: &[TestInstance], stores: &Stores) {
    for (rule_type, store) in stores {
        let rules = decode_rules(*rule_type, &read_document(store));
        wait_until("the instances to load the stored rules", TIMEOUT, async || {
            instances.iter().all(|instance| instance.list_rules(*rule_type) == rules).then_some(())
        })
        .await;
    }
}

/// Removes what varies between runs of the dashboard: the order of lists, and `flowId`. Numbers become floats.
fn normalize_json(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => {
            let mut items: Vec<_> = items.into_iter().map(normalize_json).collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        Value::Object(mut members) => {
            members.remove("flowId");
            members.sort_keys();
            members.into_iter().map(|(key, value)| (key, normalize_json(value))).collect()
        }
        other => other,
    }
}
