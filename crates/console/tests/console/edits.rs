//! Edits that are reviewed and stored: promotions, repeated confirmations, rollbacks and new rule types.

use tidegate_rules::{Decoder, RuleSet, RuleType};

use crate::fixture::{ConsoleFixture, EDITOR_TOKEN, INITIAL_RULES, create_directory, get_input_value, write_file};

fn decode_rules(document: &str) -> RuleSet {
    Decoder::new().decode(document.as_bytes()).unwrap().rules
}

/// Starts a console whose binding `rules` has `enforced_document`, and whose shadow binding `next` has `shadow_document`.
async fn start_with_shadow(enforced_document: &str, shadow_document: &str) -> ConsoleFixture {
    let directory = create_directory(&format!(
        "datasource.next.file: {{file: next.json, mode: shadow}}\n\
         console.users.ada: {{token: {EDITOR_TOKEN}, role: editor}}"
    ));
    write_file(&directory, "shop.json", enforced_document);
    write_file(&directory, "next.json", shadow_document);
    ConsoleFixture::start_in(directory).await
}

#[tokio::test]
async fn promotion_replaces_only_an_unambiguous_version_of_the_rule() {
    let rate = r#"{"resource": "a", "count": 5}"#;
    let concurrency = r#"{"resource": "a", "count": 5, "grade": 0}"#;
    let other_concurrency = r#"{"resource": "a", "count": 6, "grade": 0}"#;
    let promoted = r#"{"resource": "a", "count": 8, "grade": 0}"#;
    for (enforced_rules, expected_rules) in [
        (vec![rate, concurrency], vec![rate, promoted]),
        (vec![rate], vec![rate, promoted]),
        (vec![concurrency, other_concurrency], vec![concurrency, other_concurrency, promoted]),
    ] {
        let fixture = start_with_shadow(&format!("[{}]", enforced_rules.join(",")), &format!("[{promoted}]")).await;
        fixture.save_edit(&[("intent", "promote"), ("binding", "next")]).await;
        assert_eq!(decode_rules(&fixture.read_document()), decode_rules(&format!("[{}]", expected_rules.join(","))));
    }
}

#[tokio::test]
async fn confirmation_that_is_sent_twice_reports_success_twice() {
    let breaker_document =
        r#"{"servicecomb": {"circuitBreaker": {"pay": {}}}, "flow": [{"resource": "a", "count": 1}]}"#;
    let rule_fields = [("kind", "flow"), ("f.resource", "a"), ("f.count", "2")];
    for intent_fields in [
        vec![("intent", "rule")],
        vec![("intent", "rule"), ("old", INITIAL_RULES)],
        vec![("intent", "delete"), ("old", INITIAL_RULES)],
        vec![("intent", "text"), ("text", "[]")],
        vec![("intent", "switch"), ("kind", "circuitBreaker"), ("name", "pay"), ("flag", "forceOpen"), ("to", "true")],
        vec![("intent", "promote"), ("binding", "next")],
        vec![("intent", "rollback")],
    ] {
        let fixture = start_with_shadow("[]", r#"[{"resource": "b", "count": 1}]"#).await;
        fixture.write_recorded_document(breaker_document).await;
        let first_id = fixture.list_history_rows()[0].id.to_string();
        let mut fields = [&rule_fields[..], &intent_fields].concat();
        if intent_fields == [("intent", "rollback")] {
            fields.push(("id", &first_id));
        }
        let review = fixture.submit_edit(&fields).await.body;
        fields.extend(["confirm", "base.rules"].map(|name| (name, get_input_value(&review, name))));

        let (first, second) = tokio::join!(fixture.submit_edit(&fields), fixture.submit_edit(&fields));
        let stored_document = fixture.read_document();
        let third = fixture.submit_edit(&fields).await;
        assert_eq!([first.status, second.status, third.status], [303; 3], "{intent_fields:?}");
        assert!(stored_document != breaker_document && stored_document == fixture.read_document());

        fixture.write_document(r#"{"flow": []}"#);
        assert!(fixture.submit_edit(&fields).await.body.contains("has already been stored"), "{intent_fields:?}");
    }
}

#[tokio::test]
async fn rollback_restores_rules_and_keeps_the_current_password() {
    let fixture = ConsoleFixture::start().await;
    let format_document = |password: &str, limit: u32| {
        format!(
            r#"{{"password": "{password}", "servicecomb": {{"bulkhead": {{"b": {{"maxConcurrentCalls": {limit}}}}}}}}}"#
        )
    };
    fixture.write_recorded_document(&format_document("old-secret", 5)).await;
    let id = fixture.list_history_rows().pop().unwrap().id.to_string();
    fixture.write_recorded_document(&format_document("old-secret", 9)[1..]).await;
    fixture.write_recorded_document(&format_document("new-secret", 9)).await;
    fixture.save_edit(&[("intent", "rollback"), ("id", &id)]).await;
    assert_eq!(fixture.read_document(), format_document("new-secret", 5));
    for row in fixture.list_history_rows() {
        assert!(!fixture.get_page(&format!("/revision?id={}", row.id)).await.contains("secret"), "{row:?}");
    }
}

#[tokio::test]
async fn review_names_the_rule_and_shows_only_the_changed_item() {
    let fixture = ConsoleFixture::start().await;
    let document = r#"[{"resource": "a", "count": 40, "limitApp": "billing"}, {"resource": "a", "count": 40}]"#;
    fixture.write_document(document);
    let review = fixture.submit_edit(&[("intent", "text"), ("text", &document.replacen("40", "10", 1))]).await.body;
    let get_change_table =
        |review: &str| review.split(r#"class="changes""#).nth(1).unwrap().split("</table>").next().unwrap().to_owned();
    let table = get_change_table(&review);
    assert!(table.contains("<ins>10</ins>") && table.contains("billing"), "{table}");

    let items: Vec<_> = (0..60).map(|index| format!(r#"{{"object": "v{index}", "count": 5}}"#)).collect();
    let document =
        format!(r#"[{{"resource": "a", "paramIdx": 0, "count": 1, "paramFlowItemList": [{}]}}]"#, items.join(","));
    fixture.write_document(&document);
    let text = document.replace(r#""v7", "count": 5"#, r#""v7", "count": 9"#);
    let table = get_change_table(&fixture.submit_edit(&[("intent", "text"), ("text", &text)]).await.body);
    assert!(table.contains("v7") && !table.contains("v8"), "{table}");
}

#[tokio::test]
async fn typed_flow_id_replaces_the_one_that_remains_in_the_document() {
    let fixture = ConsoleFixture::start().await;
    let document = r#"[{"resource": "a", "count": 1, "clusterMode": false, "clusterConfig": {"flowId": 5}}]"#;
    fixture.write_document(document);
    let mut fields =
        vec![("intent", "rule"), ("kind", "flow"), ("old", document), ("f.resource", "a"), ("f.count", "1")];
    fields.extend([("f.clusterMode", "true"), ("f.clusterConfig.flowId", "77")]);
    fixture.save_edit(&fields).await;
    assert!(fixture.read_document().contains(r#""flowId": 77"#), "{}", fixture.read_document());
}

#[tokio::test]
async fn every_offered_rule_type_can_be_stored() {
    let fixture = ConsoleFixture::start().await;
    fixture.write_recorded_document("[]").await;
    fixture.save_edit(&[("intent", "rule"), ("kind", "flow"), ("f.resource", "a"), ("f.count", "1")]).await;
    assert!(fixture.get_page("/new").await.contains("kind=degrade"));
    let fields =
        [("intent", "rule"), ("kind", "degrade"), ("f.resource", "a"), ("f.count", "1"), ("f.timeWindow", "1")];
    assert!(fixture.submit_edit(&fields).await.body.contains("turns the list into a bundle"));
    fixture.save_edit(&fields).await;
    assert_eq!(decode_rules(&fixture.read_document()).types(), [RuleType::Flow, RuleType::Degrade]);

    fixture.write_recorded_document(r#"{"server": {}, "servicecomb": {}}"#).await;
    let page = fixture.get_page("/new").await;
    assert!(page.contains("kind=retry") && !page.contains("kind=flow"));
    fixture.write_recorded_document("[{").await;
    assert!(!fixture.get_page("/new").await.contains("kind="));
}

#[tokio::test]
async fn rule_in_an_xml_document_opens_as_text_and_no_type_is_offered() {
    let directory = create_directory(&format!(
        "datasource.xml.file.file: rules.xml\nconsole.users.ada: {{token: {EDITOR_TOKEN}, role: editor}}"
    ));
    write_file(&directory, "rules.xml", "<Rules><FlowRule><resource>x</resource><count>5</count></FlowRule></Rules>");
    let fixture = ConsoleFixture::start_in(directory).await;
    assert!(!fixture.get_page("/new?binding=xml").await.contains("kind="));
    let page = fixture.get_page("/?binding=xml").await;
    let form_link = page.split(r#"">Change<"#).next().unwrap().rsplit('"').next().unwrap().replace("&amp;", "&");
    assert!(fixture.send_get(&form_link).await.get_header("location").starts_with("/text"), "{form_link}");
}

#[tokio::test]
async fn first_edit_keeps_the_rules_of_the_fallback() {
    let directory = create_directory(&format!(
        "datasource.rules.file.fallback: seed.json\nconsole.users.ada: {{token: {EDITOR_TOKEN}, role: editor}}"
    ));
    std::fs::remove_file(directory.path().join("shop.json")).unwrap();
    let fixture = ConsoleFixture::start_in(directory).await;
    let fields = [("intent", "rule"), ("kind", "flow"), ("f.resource", "b"), ("f.count", "2")];
    assert!(fixture.submit_edit(&fields).await.body.contains("which the console cannot read"));
    write_file(&fixture.directory, "seed.json", INITIAL_RULES);
    fixture.save_edit(&fields).await;
    assert_eq!(decode_rules(&fixture.read_document()).len(), 2);
}
