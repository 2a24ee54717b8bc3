//! Lists from the dashboard that could be taken for another edit.

use serde_json::{Value, json};
use tidegate::rules::RuleType::{self, Authority, Degrade, Flow, GwApiGroup, GwFlow, ParamFlow, System};

use crate::dashboard::fixture::{DashboardFixture, TWO_RULES, create_flow_rule, start_instance_with_store};
use crate::dashboard::mock_dashboard::RulePage;
use crate::dashboard::scenario::{decode_rules, merge_fields};

async fn start_with_rules(rule_type: RuleType, rules: Value) -> DashboardFixture {
    DashboardFixture::start(&json!({rule_type.name(): rules}).to_string()).await
}

#[track_caller]
fn assert_rules(fixture: &DashboardFixture, rule_type: RuleType, expected_rules: &Value) {
    assert_eq!(fixture.instance.list_rules(rule_type), decode_rules(rule_type, &expected_rules.to_string()));
}

#[tokio::test]
async fn only_rule_is_replaced_by_change_of_its_key_but_not_by_addition() {
    for (rule_type, rule, field, value) in [
        (Flow, create_flow_rule("a", 1), "grade", json!(0)),
        (Flow, create_flow_rule("a", 1), "limitApp", json!("x")),
        (Degrade, json!({"resource": "a", "grade": 2, "count": 5, "timeWindow": 1}), "grade", json!(0)),
        (ParamFlow, json!({"resource": "a", "paramIdx": 0, "count": 5}), "paramIdx", json!(1)),
        (Authority, json!({"resource": "a", "limitApp": "x", "strategy": 0}), "strategy", json!(1)),
        (GwFlow, create_flow_rule("a", 1), "paramItem", json!({"parseStrategy": 1})),
        (System, json!({"highestCpuUsage": 0.8}), "highestCpuUsage", json!(0.9)),
    ] {
        let fixture = start_with_rules(rule_type, json!([rule])).await;
        let mut page = fixture.open_page(rule_type).await;
        let changed_rule = merge_fields(&rule, &json!({field: value}));
        page.update_rule(0, field, value).await.unwrap();
        assert_rules(&fixture, rule_type, &json!([changed_rule]));
        page.cache.clear();
        page.add_rule(rule.clone()).await.unwrap();
        assert_rules(&fixture, rule_type, &json!([changed_rule, rule]));
    }
}

#[tokio::test]
async fn gateway_rule_that_switches_behavior_is_added_only_if_it_is_the_only_rule() {
    let rule = create_flow_rule("a", 1);
    let queueing_rule = merge_fields(&rule, &json!({"controlBehavior": 2, "maxQueueingTimeoutMs": 0}));
    let fixture = start_with_rules(GwFlow, json!([rule])).await;
    let mut page = fixture.open_page(GwFlow).await;
    page.update_rule(0, "controlBehavior", json!(2)).await.unwrap();
    assert_rules(&fixture, GwFlow, &json!([rule, queueing_rule]));

    page.cache[0]["maxQueueingTimeoutMs"] = json!(70);
    page.update_rule(0, "controlBehavior", json!(2)).await.unwrap();
    let changed_rule = merge_fields(&queueing_rule, &json!({"maxQueueingTimeoutMs": 70}));
    assert_rules(&fixture, GwFlow, &json!([changed_rule, queueing_rule]));
}

#[tokio::test]
async fn page_from_before_restart_can_only_add_new_rule() {
    let [first_rule, second_rule] = [create_flow_rule("a", 1), create_flow_rule("b", 2)];
    // Another writer has added, changed or removed a rule since the page was loaded.
    for stored_rules in [
        json!([first_rule, second_rule, create_flow_rule("c", 3)]),
        json!([first_rule, create_flow_rule("b", 9)]),
        json!([first_rule]),
    ] {
        let mut fixture = DashboardFixture::start(TWO_RULES).await;
        let mut page = fixture.open_page(Flow).await;
        fixture.store.set(stored_rules.to_string());
        fixture.restart_instance().await;
        page.command_url.clone_from(&fixture.instance.command_url);
        assert!(page.update_rule(0, "count", json!(1)).await.unwrap_err().contains("reload the page"));
        assert_rules(&fixture, Flow, &stored_rules);
    }

    let mut fixture = DashboardFixture::start(TWO_RULES).await;
    let mut page = fixture.open_page(Flow).await;
    fixture.restart_instance().await;
    page.command_url.clone_from(&fixture.instance.command_url);
    page.add_rule(create_flow_rule("c", 3)).await.unwrap();
    assert_eq!(fixture.list_limits(), ["a 1", "b 2", "c 3"]);
}

#[tokio::test]
async fn rejected_removal_is_not_applied_by_next_save_and_rejected_value_can_be_corrected() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    let mut page = fixture.open_page(Flow).await;
    fixture.store.set("[broken");
    assert!(page.delete_rule(1).await.is_err());
    fixture.store.set(TWO_RULES);
    assert!(page.update_rule(0, "count", json!(1)).await.unwrap_err().contains("reload the page"));

    let mut page = page.fetch_rules().await;
    assert!(page.update_rule(0, "count", json!(-1)).await.is_err());
    page.update_rule(0, "count", json!(5)).await.unwrap();
    assert_eq!(fixture.list_limits(), ["a 5", "b 2"]);
}

#[tokio::test]
async fn list_that_no_single_edit_produces_is_rejected() {
    let document = r#"[{"resource": "a", "count": 1}, {"resource": "b", "count": 2}, {"resource": "c", "count": 3}]"#;
    let fixture = DashboardFixture::start(document).await;
    let modifications: [fn(&mut Vec<Value>); 5] = [
        Vec::clear,
        |cache| cache.truncate(1),
        |cache| cache[0]["resource"] = json!("renamed"),
        |cache| cache.extend([create_flow_rule("d", 1), create_flow_rule("e", 1)]),
        |cache| cache.iter_mut().for_each(|rule| rule["count"] = json!(7)),
    ];
    for modify_cache in modifications {
        let mut page = fixture.open_page(Flow).await;
        modify_cache(&mut page.cache);
        assert!(page.publish_rules().await.unwrap_err().contains("reload the page"));
    }
    assert_eq!(fixture.read_document(), document);
}

#[tokio::test]
async fn rules_that_differ_only_in_regex_cannot_be_edited() {
    let rules = json!([{"resource": "a", "count": 1, "regex": true}, {"resource": "a", "count": 1}]);
    let fixture = start_with_rules(Flow, rules.clone()).await;
    assert!(fixture.open_page(Flow).await.delete_rule(0).await.unwrap_err().contains("edit them in the store"));
    assert_rules(&fixture, Flow, &rules);
}

#[tokio::test]
async fn api_group_with_stored_name_changes_nothing_from_empty_cache() {
    let create_group = |name, pattern| json!({"apiName": name, "predicateItems": [{"pattern": pattern}]});
    let [first_group, second_group] = [create_group("a", "/x"), create_group("b", "/y")];
    // The first two lists look like a change of the only group, and like the removal of the other group.
    for (groups, added_group) in [
        (json!([first_group]), create_group("a", "/z")),
        (json!([first_group, second_group]), first_group.clone()),
        (json!([first_group, second_group]), create_group("a", "/z")),
    ] {
        let fixture = start_with_rules(GwApiGroup, groups.clone()).await;
        fixture.open_page(GwApiGroup).await;
        let result = fixture.create_empty_page(GwApiGroup).add_rule(added_group.clone()).await;
        assert_eq!(result.is_ok(), added_group == first_group, "{result:?}");
        assert_rules(&fixture, GwApiGroup, &groups);
    }
}

#[tokio::test]
async fn threshold_that_another_writer_changed_is_not_reported_as_removed() {
    let fixture = start_with_rules(System, json!([{"qps": 33, "highestCpuUsage": 0.8}])).await;
    let mut page = fixture.open_page(System).await;
    fixture.replace_stored_text("33", "44").await;
    assert!(page.delete_rule(0).await.unwrap_err().contains("reload the page"));
}

#[tokio::test]
async fn cluster_rule_sent_to_two_instances_is_stored_once() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    let other_instance = start_instance_with_store(&fixture.store).await;
    let pages = [fixture.open_page(Flow).await, RulePage::open(&other_instance.command_url, Flow).await];
    for mut page in pages {
        page.add_rule(json!({"resource": "c", "count": 3, "clusterMode": true})).await.unwrap();
    }
    assert_eq!(decode_rules(Flow, &fixture.read_document()).len(), 3);
}

#[tokio::test]
async fn marker_is_not_stored_when_a_gateway_rule_switches_behavior() {
    let queueing_rule = merge_fields(&create_flow_rule("a", 1), &json!({"controlBehavior": 2}));
    let fixture = start_with_rules(GwFlow, json!([queueing_rule, create_flow_rule("b", 2)])).await;
    let mut page = fixture.open_page(GwFlow).await;
    for (behavior, expected_rule) in [(0, create_flow_rule("a", 1)), (2, queueing_rule)] {
        page.update_rule(0, "controlBehavior", json!(behavior)).await.unwrap();
        assert_rules(&fixture, GwFlow, &json!([expected_rule, create_flow_rule("b", 2)]));
    }
}

#[tokio::test]
async fn removal_is_applied_once_for_two_instances_and_rejected_if_the_rule_has_another_key() {
    let rule = create_flow_rule("a", 1);
    let fixture = start_with_rules(Flow, json!([rule, rule])).await;
    let other_instance = start_instance_with_store(&fixture.store).await;
    for mut page in [fixture.open_page(Flow).await, RulePage::open(&other_instance.command_url, Flow).await] {
        page.delete_rule(0).await.unwrap();
    }
    assert_rules(&fixture, Flow, &json!([rule]));

    let mut page = fixture.open_page(Flow).await;
    fixture.replace_stored_text(r#""resource""#, r#""limitApp": "billing", "resource""#).await;
    assert!(page.delete_rule(0).await.unwrap_err().contains("reload the page"));
}
