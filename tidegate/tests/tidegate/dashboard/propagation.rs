//! An edit of each rule type reaches the store and a second instance, and survives a restart.

use std::time::Duration;

use serde_json::{Value, json};
use tidegate::Tidegate;
use tidegate::rules::{Decoder, RuleType};
use tidegate_testkit::{Server, Store, wait_until};

use crate::dashboard::fixture::{TIMEOUT, start_instance};
use crate::dashboard::mock_dashboard::RulePage;
use crate::fixture::for_each_store;

const PROPAGATION_TIMEOUT: Duration = Duration::from_secs(1);

/// A rule, and an edit of one field after which the rule applies to calls to the resource `a` from the origin `x`.
struct EditCase {
    rule_type: RuleType,
    rule: Value,
    field: &'static str,
    new_value: Value,
}

fn create_edit_cases() -> [EditCase; 7] {
    let create_case = |rule_type, rule, field, new_value| EditCase { rule_type, rule, field, new_value };
    [
        create_case(RuleType::Flow, json!({"resource": "a", "count": 1e9}), "count", json!(0.0)),
        create_case(
            RuleType::Degrade,
            json!({"resource": "a", "grade": 2, "count": 1e9, "timeWindow": 60, "minRequestAmount": 1}),
            "count",
            json!(0.0),
        ),
        create_case(RuleType::ParamFlow, json!({"resource": "a", "paramIdx": 0, "count": 1e9}), "count", json!(0.0)),
        create_case(RuleType::System, json!({"qps": 1e9}), "qps", json!(0.0)),
        create_case(
            RuleType::Authority,
            json!({"resource": "a", "limitApp": "y", "strategy": 1}),
            "limitApp",
            json!("x,y"),
        ),
        create_case(RuleType::GwFlow, json!({"resource": "a", "count": 1e9}), "count", json!(0.0)),
        create_case(
            RuleType::GwApiGroup,
            json!({"apiName": "a", "predicateItems": [{"pattern": "/b", "matchStrategy": 0}]}),
            "predicateItems",
            json!([{"pattern": "/a", "matchStrategy": 0}]),
        ),
    ]
}

/// Makes one call, and returns whether a rule of `rule_type` blocked it or, for an API group, matches the path `/a`.
/// An admitted call is recorded as a failure, so that a circuit breaker blocks the next call.
fn is_rule_enforced(gate: &Tidegate, rule_type: RuleType) -> bool {
    match gate.call("a").origin("x").args(&[1.into()]).inbound().try_enter() {
        Err(blocked) => blocked.rule().unwrap().rule_type() == rule_type,
        Ok(entry) => {
            entry.fail();
            rule_type == RuleType::GwApiGroup && gate.engine().for_each_api_group("/a", |_| Err(())).is_err()
        }
    }
}

/// `source` is the settings of a binding, and `read_document` reads its document directly from the store.
async fn assert_edits_propagate(source: &str, read_document: impl AsyncFn() -> Option<String>) {
    // The document does not exist yet.
    let settings = format!("datasource:\n  rules:\n    {}", source.replacen('{', "{required: false, ", 1));
    let (mut writer, mut reader) = tokio::join!(start_instance(&settings), start_instance(&settings));
    for (index, EditCase { rule_type, rule, field, new_value }) in create_edit_cases().into_iter().enumerate() {
        let mut page = RulePage::open(&writer.command_url, rule_type).await;
        page.add_rule(rule).await.unwrap();
        // Nacos sends no notification when a document is created, so only the first edit may take longer.
        let timeout = if index == 0 { TIMEOUT } else { PROPAGATION_TIMEOUT };
        wait_until("the addition to reach the second instance", timeout, async || {
            (reader.gate.engine().rules().types() == [rule_type]).then_some(())
        })
        .await;
        assert!(!is_rule_enforced(&reader.gate, rule_type));

        page.fetch_rules().await.update_rule(0, field, new_value).await.unwrap();
        wait_until("the update to reach the second instance", PROPAGATION_TIMEOUT, async || {
            is_rule_enforced(&reader.gate, rule_type).then_some(())
        })
        .await;
        let stored_rules = Decoder::new().decode(read_document().await.unwrap().as_bytes()).unwrap().rules;
        assert_eq!(stored_rules, writer.gate.engine().rules());

        tokio::join!(writer.gate.shutdown(), reader.gate.shutdown());
        (writer, reader) = tokio::join!(start_instance(&settings), start_instance(&settings));
        for gate in [&writer.gate, &reader.gate] {
            // A circuit breaker blocks only the second call.
            assert!((0..2).any(|_| is_rule_enforced(gate, rule_type)), "{rule_type}");
        }
        RulePage::open(&writer.command_url, rule_type).await.delete_rule(0).await.unwrap();
    }
    assert!(writer.gate.engine().rules().is_empty());
}

#[tokio::test]
async fn edits_propagate_through_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("rules.json");
    let source = format!("file: {{file: '{}'}}", path.display());
    assert_edits_propagate(&source, async || std::fs::read_to_string(&path).ok()).await;
}

for_each_store!(edits_propagate_through_server);

async fn edits_propagate_through_server(store: Store) {
    let server = Server::start(store).await;
    assert_edits_propagate(&server.format_settings("rules", ""), async || server.get("rules").await).await;
}
