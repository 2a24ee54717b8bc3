//! Rule forms that are submitted after a concurrent edit.

use serde_json::{Value, json};

use crate::fixture::{ConsoleFixture, get_field_value, get_input_value};

#[tokio::test]
async fn conflict_merges_concurrent_edit_into_unmodified_fields() {
    let fixture = ConsoleFixture::start().await;
    let base_document = r#"[{"resource": "a", "count": 1, "maxQueueingTimeMs": 900}]"#;
    let base_revision = fixture.write_recorded_document(base_document).await;
    fixture.write_document(&base_document.replace("900", "333"));
    let mut fields = vec![("intent", "rule"), ("kind", "flow"), ("old", base_document), ("base.rules", &base_revision)];
    fields.extend([("f.resource", "a"), ("f.count", "2"), ("f.maxQueueingTimeMs", "900")]);
    let response = fixture.submit_edit(&fields).await;
    assert_eq!(response.status, 409);
    assert_eq!(get_field_value(&response.body, "count"), "2");
    assert_eq!(get_field_value(&response.body, "maxQueueingTimeMs"), "333");
}

#[tokio::test]
async fn conflict_follows_the_edited_rule_and_never_a_sibling() {
    let fixture = ConsoleFixture::start().await;
    let edited_rule = r#"{"resource": "a", "count": 1000, "intervalSec": 60}"#;
    let changed_rule = r#"{"resource": "a", "count": 1000, "intervalSec": 60, "burst": 10}"#;
    let per_second_rule = r#"{"resource": "a", "count": 50, "intervalSec": 1}"#;
    let same_key_rule = r#"{"resource": "a", "count": 50, "intervalSec": 60}"#;
    let old = format!(r#"{{"gw-flow": [{edited_rule}]}}"#);
    for sibling in [per_second_rule, same_key_rule] {
        let changed_sibling = sibling.replace("50", "51");
        for (current_rules, is_followed) in [
            (format!("{sibling}, {changed_rule}"), true),
            (sibling.to_owned(), false),
            (changed_sibling.clone(), false),
            (format!("{changed_sibling}, {changed_rule}"), sibling == per_second_rule),
        ] {
            let base_revision = fixture.write_recorded_document(&format!("[{sibling}, {edited_rule}]")).await;
            fixture.write_document(&format!(r#"{{"gw-flow": [{current_rules}]}}"#));
            let mut fields =
                vec![("intent", "rule"), ("kind", "gw-flow"), ("old", &old), ("base.rules", &base_revision)];
            fields.extend([("f.resource", "a"), ("f.count", "2000"), ("f.intervalSec", "60")]);
            let form = fixture.submit_edit(&fields).await.body;

            let followed_rule = get_input_value(&form, "old").replace("&quot;", "\"");
            assert_eq!(followed_rule.contains(r#""burst": 10"#), is_followed, "{current_rules}");
            assert_eq!(followed_rule.is_empty(), !is_followed, "{current_rules}");
            assert_eq!(form.contains("This form now adds a new one"), !is_followed, "{current_rules}");
        }
    }
}

#[tokio::test]
async fn text_editor_that_is_reloaded_keeps_its_base_revision() {
    let fixture = ConsoleFixture::start().await;
    let editor_url = fixture.send_get("/text?binding=rules").await.get_header("location").to_owned();
    fixture.write_document(r#"{"flow": [{"resource": "a", "count": 11}]}"#);
    let reloaded_page = fixture.get_page(&editor_url).await;
    let fields = [("intent", "text"), ("text", "[]"), ("base.rules", get_input_value(&reloaded_page, "base.rules"))];
    assert_eq!(fixture.submit_edit(&fields).await.status, 409);
}

/// Returns a document with one `param-flow` rule, whose `paramFlowItemList` has each `(object, count)` of `items`.
fn build_param_flow_document(count: u32, items: &[(&str, u32)]) -> String {
    let items: Vec<_> = items.iter().map(|(object, count)| json!({ "object": object, "count": count })).collect();
    json!([{ "resource": "a", "paramIdx": 0, "count": count, "paramFlowItemList": items }]).to_string()
}

#[tokio::test]
async fn conflict_merges_list_items() {
    let base_document = build_param_flow_document(1, &[("x", 5), ("y", 6)]);
    let fixture = ConsoleFixture::start().await;
    let base_revision = fixture.write_recorded_document(&base_document).await;
    fixture.write_document(&build_param_flow_document(3, &[("z", 7), ("x", 5), ("y", 60)]));

    let fields = [
        ("intent", "rule"),
        ("kind", "param-flow"),
        ("old", &base_document),
        ("base.rules", &base_revision),
        ("f.resource", "a"),
        ("f.paramIdx", "0"),
        ("f.count", "1"),
        ("f.paramFlowItemList.0.object", "x"),
        ("f.paramFlowItemList.0.count", "50"),
        ("f.paramFlowItemList.1.object", "y"),
        ("f.paramFlowItemList.1.count", "6"),
    ];
    let form = fixture.submit_edit(&fields).await.body;
    let paths = ["count", "paramFlowItemList.0.count", "paramFlowItemList.1.count", "paramFlowItemList.2.count"];
    assert_eq!(paths.map(|path| get_field_value(&form, path)), ["3", "7", "50", "60"]);
    assert!(form.contains("Change a rule"));
}

/// A merge of the `matches` of a match group. Each list has space-separated rows. A row is `SERVICE`,
/// `SERVICE+METHOD`, or `any` for an empty condition.
struct MergeCase {
    base: &'static str,
    remote: &'static str,
    local: &'static str,
    expected: &'static str,
    /// Whether `expected` includes all of the remote edit.
    is_complete: bool,
}

const MERGE_CASES: &[MergeCase] = &[
    MergeCase { base: "a b", remote: "b c", local: "a+POST b", expected: "a+POST b", is_complete: false },
    MergeCase { base: "a b", remote: "a+GET b", local: "b", expected: "b", is_complete: false },
    MergeCase { base: "a", remote: "a+GET z", local: "b", expected: "b", is_complete: false },
    MergeCase { base: "a", remote: "a any", local: "b", expected: "b", is_complete: false },
    MergeCase { base: "a b", remote: "a+GET b", local: "a+POST c", expected: "a+POST c", is_complete: false },
    MergeCase { base: "a b", remote: "a+GET b", local: "c b", expected: "c+GET b", is_complete: true },
    MergeCase { base: "a b", remote: "z a b", local: "b", expected: "z b", is_complete: true },
];

fn build_match_group_document(rows: &str) -> String {
    let parse_row = |row: &str| match row.split_once('+') {
        Some((service, method)) => json!({ "serviceName": service, "method": [method] }),
        None if row == "any" => json!({}),
        None => json!({ "serviceName": row }),
    };
    let conditions: Value = rows.split(' ').map(parse_row).collect();
    json!({ "servicecomb": { "matchGroup": { "g": { "matches": conditions } } } }).to_string()
}

/// Returns the name and value of each non-empty input of a form that shows `rows`.
fn build_match_inputs(rows: &str) -> Vec<(String, &str)> {
    let mut inputs = Vec::new();
    for (index, row) in rows.split(' ').enumerate() {
        for (field_name, value) in ["serviceName", "method"].into_iter().zip(row.split('+')) {
            inputs.push((format!("f.matches.{index}.{field_name}"), value));
        }
    }
    inputs
}

fn count_filled_match_inputs(form: &str) -> usize {
    let tags = form.split("<input").filter_map(|suffix| suffix.split('>').next());
    tags.filter(|tag| tag.contains(r#"name="f.matches."#) && tag.contains("value=")).count()
}

#[tokio::test]
async fn conflict_never_applies_edit_to_another_row_and_warns_of_partial_merge() {
    let fixture = ConsoleFixture::start().await;
    for MergeCase { base, remote, local, expected, is_complete } in MERGE_CASES {
        let base_document = build_match_group_document(base);
        let base_revision = fixture.write_recorded_document(&base_document).await;
        fixture.write_document(&build_match_group_document(remote));
        let local_inputs = build_match_inputs(local);
        let mut fields =
            vec![("intent", "rule"), ("kind", "matchGroup"), ("old", &base_document), ("base.rules", &base_revision)];
        fields.extend(local_inputs.iter().map(|(name, value)| (name.as_str(), *value)));
        fields.push(("f.name", "g"));
        let form = fixture.submit_edit(&fields).await.body;

        let expected_inputs = build_match_inputs(expected);
        assert_eq!(count_filled_match_inputs(&form), expected_inputs.len(), "{base}, {remote}");
        for (name, expected_value) in expected_inputs {
            assert_eq!(get_input_value(&form, &name), expected_value, "{base}, {remote}");
        }
        assert_eq!(form.contains("undoes the rest"), !is_complete, "{base}, {remote}");
    }
}
