//! Tests edits of Sentinel rules.

use std::assert_matches;

use tidegate_rules::{Change, Decoder, EditError, FlowRule, Grade, ParamFlowRule, Rule, RuleSet, RuleType, SystemRule};

use crate::fixture::{decode_first_rule, decode_rules};

fn create_flow_rule(name: &str, count: f64) -> Rule {
    FlowRule::qps(name, count).into()
}

fn apply_change(text: &str, change: Change) -> String {
    Decoder::new().edit(Some(text.as_bytes()), &change).unwrap_or_else(|error| panic!("{text}\n{change}\n{error}"))
}

#[test]
fn replacement_modifies_only_changed_value() {
    let change = Change::Replace { old: create_flow_rule("b", 2.0), new: create_flow_rule("b", 7.0) };
    for text in [
        "\u{feff}// top\r\n[\r\n\t{resource: 'a', count: 1},\r\n\t{\"id\": 9, \"resource\": \"b\", // 名\r\n\t \"count\": 2, \"owner\": [1]},\r\n]",
        "# top\nflow:\n  - resource: a # first\n    count: 1\n\n  # second\n  - resource: b\n    count: 2 # agreed\n    owner: me\n",
        "\u{feff}- resource: b\r\n  count: 2\r\n",
    ] {
        assert_eq!(apply_change(text, change.clone()), text.replace(" 2", " 7"));
    }
}

#[test]
fn edited_rule_is_flattened_and_keeps_unknown_fields() {
    let text =
        r#"[{"app": "shop", "rule": {"id": 4, "Resource": "a", "param_idx": 0, "count": "5", "grade": "THREAD"}}]"#;
    let mut new_rule = ParamFlowRule::qps("a", 0, 6);
    new_rule.grade = Grade::Concurrency;
    let edited = apply_change(text, Change::Replace { old: decode_first_rule(text), new: new_rule.into() });
    let expected =
        serde_json::json!([{"app": "shop", "id": 4, "resource": "a", "paramIdx": 0, "count": 6, "grade": 0}]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&edited).unwrap(), expected);
}

#[test]
fn edited_object_keeps_java_only_fields() {
    let text = r#"[{"resource": "a", "count": 1, "clusterMode": true, "clusterConfig": {"flowId": 1, "resourceTimeout": 9, "x": 0}}]"#;
    let edited = apply_change(
        text,
        Change::Replace { old: decode_first_rule(text), new: decode_first_rule(&text.replace("Id\": 1", "Id\": 2")) },
    );
    let config = &serde_json::from_str::<serde_json::Value>(&edited).unwrap()[0]["clusterConfig"];
    assert_eq!([&config["flowId"], &config["resourceTimeout"], &config["x"]], [2, 9, 0]);
}

#[test]
fn additions_and_removals_preserve_comments_in_every_layout() {
    for text in [
        "/* keep */ [{\"resource\": \"a\", \"count\": 1}]",
        "/* keep */ {\"resource\": \"a\", \"count\": 1}",
        "{\n  // keep\n  \"flow\": {\"resource\": \"a\", \"count\": 1}\n}",
        "{\"rules\": [{\"resource\": \"a\", \"count\": 1}]} // keep",
        "# keep\n\n- resource: a\n  count: 1",
        "# keep\n\nresource: a\ncount: 1\n",
        "# keep\nrules:\n- {resource: a, count: 1}\n",
        "# keep\nflow:\n    resource: a\n    count: 1\nsystem: []\n",
        "# keep\n[{resource: a, count: 1}]\n",
    ] {
        let existing_rule = create_flow_rule("a", 1.0);
        let new_rule = create_flow_rule("true # \"下\": ", 2.5);
        let after_addition = apply_change(text, Change::Add(new_rule.clone()));
        let expected = RuleSet::new([existing_rule.clone(), new_rule.clone()]).unwrap();
        assert_eq!(decode_rules(&after_addition), expected, "{after_addition}");
        let after_removal = apply_change(&after_addition, Change::Remove(existing_rule.clone()));
        let empty_document = apply_change(&after_removal, Change::Remove(new_rule));
        assert!(decode_rules(&empty_document).is_empty() && empty_document.contains("keep"), "{empty_document}");
        assert!(
            decode_rules(&apply_change(&empty_document, Change::Add(existing_rule.clone()))).contains(&existing_rule)
        );
    }
}

#[test]
fn new_rule_type_is_accepted_by_bundle_and_rejected_by_plain_list() {
    let addition = Change::Add(SystemRule::qps(5.0).into());
    for bundle in [r#"{"flow": []}"#, "flow: []\n", "# note\n{flow: []}"] {
        assert_eq!(decode_rules(&apply_change(bundle, addition.clone())).types(), [RuleType::System]);
    }
    let result = Decoder::new().edit(Some(br#"[{"resource": "a", "count": 1}]"#), &addition);
    assert_eq!(result, Err(EditError::OtherType { document_type: RuleType::Flow, rule_type: RuleType::System }));
}

#[test]
fn new_document_is_list_for_typed_decoder_and_otherwise_bundle() {
    let addition = Change::Add(create_flow_rule("a", 1.0));
    assert!(Decoder::new().rule_type(RuleType::Flow).edit(None, &addition).unwrap().starts_with('['));
    assert!(Decoder::new().edit(Some(b" "), &addition).unwrap().starts_with("{\n  \"flow\""));
}

#[test]
fn invalid_edits_are_rejected_with_specific_errors() {
    let get_edit_error = |text: &str, change| Decoder::new().edit(Some(text.as_bytes()), &change).unwrap_err();
    assert_eq!(get_edit_error("[]", Change::Remove(create_flow_rule("a", 1.0))), EditError::NotFound);
    assert_eq!(get_edit_error("<Rules/>", Change::Add(create_flow_rule("a", 1.0))), EditError::ReadOnlyFormat);
    assert_matches!(get_edit_error("[]", Change::Add(create_flow_rule("a", -1.0))), EditError::InvalidRule(_));
    assert_matches!(get_edit_error("[", Change::Add(create_flow_rule("a", 1.0))), EditError::InvalidDocument(_));
    let aliased_document = "- &a {resource: a, count: 1}\n- {<<: *a, resource: b}\n";
    assert_eq!(
        get_edit_error(
            aliased_document,
            Change::Replace { old: create_flow_rule("a", 1.0), new: create_flow_rule("a", 2.0) }
        ),
        EditError::Mismatch
    );
}
