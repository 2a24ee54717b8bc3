//! What an edit from the dashboard writes to the store, and when it is rejected.

use serde_json::{Value, json};
use tidegate::rules::RuleType::{Flow, ParamFlow, System};
use tidegate::source::SourceError;
use tidegate::{Binding, Mode};
use tidegate_testkit::{Server, Store};

use crate::dashboard::fixture::{
    DashboardFixture, TWO_RULES, create_flow_rule, create_store, start_custom_instance, start_instance,
};
use crate::dashboard::mock_dashboard::RulePage;
use crate::fixture::fetch_admin_page;

#[tokio::test]
async fn only_rule_is_replaced_by_update_and_kept_by_addition() {
    let mut fixture = DashboardFixture::start(r#"[{"resource": "a", "count": 100}]"#).await;
    let mut page = fixture.open_page(Flow).await;
    page.update_rule(0, "count", json!(200)).await.unwrap();
    assert_eq!(fixture.list_limits(), ["a 200"]);
    fixture.restart_instance().await;
    fixture.create_empty_page(Flow).add_rule(create_flow_rule("a", 300)).await.unwrap();
    assert_eq!(fixture.list_limits(), ["a 200", "a 300"]);
}

#[tokio::test]
async fn addition_from_empty_cache_deletes_no_rule() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    fixture.open_page(Flow).await;
    let mut page = fixture.create_empty_page(Flow);
    page.add_rule(create_flow_rule("c", 3)).await.unwrap();
    page.add_rule(create_flow_rule("1+1 = 100% &c", 4)).await.unwrap();
    page.update_rule(2, "count", json!(5)).await.unwrap();
    assert_eq!(fixture.list_limits(), ["a 1", "b 2", "c 5", "1+1 = 100% &c 4"]);
}

#[tokio::test]
async fn fields_and_comments_that_dashboard_drops_are_preserved() {
    let text = r#"{
  "flow": [
    // agreed with the stock team
    {"id": 7, "resource": "/a/.*", "regex": true, "count": 11, "owner": "me"},
    {"resource": "b", "count": 22, "clusterMode": true, "clusterConfig": {"flowId": 900}}
  ],
  "system": [{"qps": 33, "highestCpuUsage": 0.8}]
}"#;
    let fixture = DashboardFixture::start(text).await;
    let mut page = fixture.open_page(Flow).await;
    page.update_rule(0, "count", json!(44)).await.unwrap();
    page.update_rule(1, "count", json!(55)).await.unwrap();
    let mut system_page = fixture.open_page(System).await;
    system_page.update_rule(0, "qps", json!(66)).await.unwrap();
    let expected = text.replace("11", "44").replace("22", "55").replace("33", "66");
    assert_eq!(fixture.read_document(), expected);
    system_page.delete_rule(1).await.unwrap();
    assert_eq!(fixture.read_document(), expected.replace("0.8", "-1"));
}

#[tokio::test]
async fn rejected_edit_changes_nothing_and_appears_in_status_and_metrics() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    let invalid_rule_error = fixture.open_page(Flow).await.update_rule(0, "count", json!(-1)).await.unwrap_err();
    let wrong_type_error = fixture.open_page(System).await.add_rule(json!({"qps": 1})).await.unwrap_err();
    let mut page = fixture.open_page(Flow).await;
    fixture.store.set_error(Some(SourceError::Unreachable("down".to_owned())));
    let outage_error = page.delete_rule(0).await.unwrap_err();
    assert_eq!((fixture.read_document(), fixture.list_limits().len()), (TWO_RULES.to_owned(), 2));

    let status = fixture.instance.gate.admin().dashboard_status().unwrap();
    assert!(status.rejected_edits.iter().map(|rejection| &rejection.reason).eq([
        &invalid_rule_error,
        &wrong_type_error,
        &outage_error
    ]));
    assert!(invalid_rule_error.contains("`count` must be at least 0"));
    assert!(wrong_type_error.contains("only flow rules"));
    assert!(outage_error.contains("cannot be reached"));
    assert!(
        fetch_admin_page(&fixture.instance.gate, "/metrics")
            .await
            .contains(r#"tidegate_dashboard_edits_total{outcome="refused"} 3"#)
    );
}

#[tokio::test]
async fn shadow_and_read_only_bindings_reject_edits() {
    let shadow_store = create_store("shadow", TWO_RULES);
    let read_only_store = create_store("read-only", r#"[{"resource": "c", "count": 3}]"#);
    let instance = start_custom_instance("", |builder| {
        builder
            .binding(Binding::new("s", shadow_store).mode(Mode::Shadow))
            .binding(Binding::read_only("f", read_only_store))
    })
    .await;
    let mut page = RulePage::open(&instance.command_url, Flow).await;
    assert_eq!(page.cache.len(), 1);
    assert!(page.add_rule(create_flow_rule("d", 1)).await.unwrap_err().contains("no writable binding"));
    assert!(page.fetch_rules().await.delete_rule(0).await.unwrap_err().contains("read-only"));
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn edit_to_unresponsive_store_fails_within_dashboard_timeout() {
    let server = Server::start(Store::Etcd).await;
    let proxy = tidegate_testkit::Proxy::start(server.port).await;
    server.put("rules", TWO_RULES).await;
    let instance =
        start_instance(&format!("datasource.a.etcd: {{endpoints: '127.0.0.1:{}', rule-key: rules}}", proxy.port)).await;
    let mut page = RulePage::open(&instance.command_url, Flow).await;
    proxy.set_black_hole(true);
    assert!(page.delete_rule(0).await.unwrap_err().contains("timed out"));
    assert_eq!((server.get("rules").await.unwrap(), instance.gate.engine().rules().len()), (TWO_RULES.to_owned(), 2));
}

#[tokio::test]
async fn edit_is_acknowledged_only_if_stored() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    let mut page = fixture.open_page(Flow).await;
    fixture.replace_stored_text("2}", r#"2, "controlBehavior": 2}"#).await;
    assert!(page.delete_rule(1).await.unwrap_err().contains("reload the page"));

    fixture.store.set("");
    fixture.open_page(Flow).await.add_rule(create_flow_rule("a", 1)).await.unwrap();
    assert_eq!(fixture.list_limits().len(), 2);
}

#[tokio::test]
async fn items_keep_extra_fields_and_cluster_mode_toggle_assigns_flow_id() {
    let items = r#""paramFlowItemList": [{"object": "7", "classType": "int", "count": 5, "ticket": "OPS-1"}]"#;
    let fields = format!(
        r#""resource": "a", "paramIdx": 0, "count": 1, "clusterMode": true, "clusterConfig": {{"flowId": 900}}, {items}"#
    );
    for rule in [format!("{{{fields}}}"), format!(r#"{{"id": 1, "rule": {{{fields}}}}}"#)] {
        let fixture = DashboardFixture::start(&format!(r#"{{"param-flow": [{rule}]}}"#)).await;
        let updated_items =
            json!([{"object": "8", "classType": "int", "count": 1}, {"object": "7", "classType": "int", "count": 6}]);
        for (field, value) in
            [("clusterMode", json!(false)), ("paramFlowItemList", updated_items), ("clusterMode", json!(true))]
        {
            fixture.open_page(ParamFlow).await.update_rule(0, field, value).await.unwrap();
        }
        let stored = &serde_json::from_str::<Value>(&fixture.read_document()).unwrap()["param-flow"][0];
        let tickets = [0, 1].map(|index| stored["paramFlowItemList"][index]["ticket"].as_str());
        assert_eq!(tickets, [None, Some("OPS-1")]);
        assert!(stored["clusterConfig"]["flowId"].as_u64() >= Some(1 << 32), "the dashboard's counter is not stored");
    }
}

#[tokio::test]
async fn first_rule_is_inserted_below_document_comments() {
    for comment in ["// {\"resource\": \"off\"}", "# - resource: off"] {
        let fixture = DashboardFixture::start(comment).await;
        fixture.open_page(Flow).await.add_rule(create_flow_rule("a", 1)).await.unwrap();
        assert!(fixture.read_document().starts_with(comment));
        assert_eq!(fixture.list_limits(), ["a 1"]);
    }
}
