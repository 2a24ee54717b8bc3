//! Edits from stale pages, and edits that race with other edits.

use serde_json::json;
use tidegate::rules::Decoder;
use tidegate::rules::RuleType::Flow;

use crate::dashboard::fixture::{
    DashboardFixture, TWO_RULES, create_flow_rule, start_instance, start_instance_with_store,
};
use crate::dashboard::mock_dashboard::RulePage;

#[tokio::test]
async fn stale_page_preserves_concurrent_edits_and_cannot_overwrite_them() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    let mut page = fixture.open_page(Flow).await;
    fixture.replace_stored_text("2}", r#"8}, {"resource": "c", "count": 3}"#).await;
    page.update_rule(0, "count", json!(5)).await.unwrap();
    fixture.replace_stored_text("8", "7").await;
    assert!(page.update_rule(1, "count", json!(6)).await.unwrap_err().contains("reload the page"));
    page = page.fetch_rules().await;
    fixture.replace_stored_text("7", "9").await;
    assert!(page.delete_rule(1).await.unwrap_err().contains("reload the page"));
    page.cache.clear();
    assert!(page.add_rule(create_flow_rule("x", 1)).await.is_ok());
    assert!(page.add_rule(create_flow_rule("y", -1)).await.is_err());
    assert!(page.add_rule(create_flow_rule("z", 1)).await.is_err(), "the rejected rule is still in the cache");
    assert_eq!(fixture.list_limits(), ["a 5", "b 9", "c 3", "x 1"]);
}

#[tokio::test]
async fn concurrent_edits_are_all_stored_and_broadcast_edit_is_applied_once() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    let other_instance = start_instance_with_store(&fixture.store).await;
    let mut second_page = RulePage::new(&fixture.instance.command_url, Flow, [127, 0, 0, 2]).fetch_rules().await;
    let mut first_page = fixture.open_page(Flow).await;
    let mut third_page = RulePage::open(&other_instance.command_url, Flow).await;
    let results = tokio::join!(
        first_page.update_rule(0, "count", json!(5)),
        second_page.delete_rule(1),
        third_page.add_rule(create_flow_rule("c", 3))
    );
    assert_eq!(results, (Ok(()), Ok(()), Ok(())));
    first_page.add_rule(create_flow_rule("c", 3)).await.unwrap();
    assert_eq!(fixture.list_limits(), ["a 5", "c 3"]);
}

#[tokio::test]
async fn lagging_instance_does_not_apply_edit_twice() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("rules.yaml");
    std::fs::write(&path, "- {resource: a, count: 1}\n").unwrap();
    // A file watcher reads a changed YAML file only after a delay of 100 ms.
    let settings = format!("datasource.rules.file.file: '{}'", path.display());
    let (first_instance, second_instance) = tokio::join!(start_instance(&settings), start_instance(&settings));
    let mut pages = [
        RulePage::open(&first_instance.command_url, Flow).await,
        RulePage::open(&second_instance.command_url, Flow).await,
    ];
    for step in 0..3 {
        for page in &mut pages {
            match step {
                0 => page.add_rule(create_flow_rule("n", 2)).await.unwrap(),
                1 => page.update_rule(1, "count", json!(3)).await.unwrap(),
                _ => page.delete_rule(0).await.unwrap(),
            }
        }
        assert_eq!(first_instance.gate.engine().rules(), second_instance.gate.engine().rules());
    }
    assert_eq!(Decoder::new().decode(&std::fs::read(&path).unwrap()).unwrap().rules.len(), 1);
}

#[tokio::test]
async fn fetch_during_edit_does_not_turn_next_addition_into_update() {
    let fixture = DashboardFixture::start(TWO_RULES).await;
    for round in 0..20 {
        let mut page = fixture.open_page(Flow).await;
        let (add_result, _) =
            tokio::join!(page.add_rule(create_flow_rule(&format!("c{round}"), 3)), fixture.open_page(Flow));
        add_result.unwrap();
        page.add_rule(create_flow_rule(&format!("d{round}"), 4)).await.unwrap();
    }
    assert_eq!(fixture.list_limits().len(), 42);
}

#[tokio::test]
async fn page_missing_a_rule_cannot_rename_it_after_restart_or_rejection() {
    let mut fixture = DashboardFixture::start(TWO_RULES).await;
    let mut page = fixture.open_page(Flow).await;
    fixture.store.set("[broken");
    assert!(page.delete_rule(1).await.is_err());
    fixture.store.set(TWO_RULES);
    assert!(page.add_rule(create_flow_rule("c", 3)).await.unwrap_err().contains("reload the page"));

    fixture.restart_instance().await;
    let mut stale_page = fixture.create_empty_page(Flow);
    stale_page.cache.push(create_flow_rule("a", 1));
    assert!(stale_page.add_rule(create_flow_rule("c", 3)).await.unwrap_err().contains("reload the page"));
    assert_eq!(fixture.list_limits(), ["a 1", "b 2"]);
}
