//! Tests the errors of rejected documents.

mod secrets;
mod unmatchable;

use tidegate_rules::{
    Code, Decoder, DegradeGrade, DegradeRule, FlowRule, Position, Rule, RuleSet, RuleType, SystemRule,
};

use crate::fixture::{collect_errors, create_regex_rule};

#[test]
fn all_errors_are_listed_with_rule_field_and_position() {
    let text = "[\n  {\"resource\": \"下单\", \"count\": -1, \"grade\": 7},\n  {\"resource\": \"ok\", \"count\": 1},\n  {\"resource\": \"(\", \"regex\": true}\n]";
    let errors = collect_errors(Decoder::new(), text);
    let rule_numbers: Vec<_> = errors.iter().map(|error| error.rule.as_ref().unwrap().number).collect();
    let fields: Vec<_> = errors.iter().map(|error| error.field.as_deref().unwrap()).collect();
    let lines: Vec<_> = errors.iter().map(|error| error.position.unwrap().line).collect();
    let columns: Vec<_> = errors.iter().map(|error| error.position.unwrap().column).collect();
    assert_eq!(rule_numbers, [1, 1, 3, 3]);
    assert_eq!(fields, ["count", "grade", "count", "resource"]);
    assert_eq!(lines, [2, 2, 4, 4]);
    assert_eq!(columns, [31, 44, 3, 16]);
}

#[test]
fn yaml_and_xml_errors_have_positions() {
    let yaml_errors = collect_errors(Decoder::new(), "# 备注\n- resource: a\n  count: lots\n");
    assert_eq!(
        yaml_errors[0].to_string(),
        r#"line 3, column 10: flow rule 1 ("a"): `count` must be a number, not lots"#
    );
    let xml_errors = collect_errors(
        Decoder::new(),
        "<Rules>\n<FlowRule><resource>a</resource>\n  <count>-1</count></FlowRule></Rules>",
    );
    assert_eq!(xml_errors[0].position, Some(Position { line: 3, column: 3 }));
}

#[test]
fn each_cause_produces_one_error() {
    let cases: &[(&[u8], Code, &str)] = &[
        (b" \n// nothing\n", Code::Empty, "write `[]`"),
        (b"# nothing\n---\n", Code::Empty, "write `[]`"),
        (b"null", Code::Empty, "write `[]`"),
        (b"hello", Code::Invalid, "not a list of rules"),
        (b"{}", Code::Invalid, "write `[]` to clear"),
        (br#"{"$schema": "x"}"#, Code::Invalid, "write `[]` to clear"),
        (br#"{"flows": []}"#, Code::Misspelt, "did you mean `flow`?"),
        (br#"{"flow": [], "owner": "me"}"#, Code::Misspelt, "this key is not a rule type"),
        (br#"{"flow": [], "Flow": []}"#, Code::Duplicate, "given twice"),
        (b"degrade: []\nflow:\n", Code::Invalid, "`flow` is not a list"),
        (br#"{"success": true, "data": null}"#, Code::Invalid, "not a list"),
        (b"<html></html>", Code::Invalid, "write `<Rules/>`"),
        (b"<Rules><DegradeRule><resource>a</resource><count>5</count></DegradeRule></Rules>", Code::Invalid, "`timeWindow`"),
        (br#"[{"resource": "a", "limitApp": "b", "strategy": 0, "count": null}]"#, Code::Invalid, "`count` is missing"),
        (br#"[{"resource": "a", "limitApp": "b", "strategy": 0, "max": 9}]"#, Code::Invalid, "`count` is missing"),
        (br#"[{"qps": 100, "cpuUsage": 0.8}]"#, Code::Misspelt, "`highestCpuUsage`"),
        (br#"[{"resource": "a", "count": 1, "source": "git", "maxQueueTime": 9}]"#, Code::Misspelt, "`maxQueueingTimeMs`"),
        (b"<Rules><ServicecombRule><rate>1</rate></ServicecombRule></Rules>", Code::Invalid, "below the key `servicecomb`"),
        (b"[7]", Code::Invalid, "must be an object"),
        (br#"[{"resource": "a", "count": 1}"#, Code::Syntax, "truncated"),
        (br#"[{"resource": "a", "regex": tr"#, Code::Syntax, "truncated"),
        (br#"[{"resource": "a"#, Code::Syntax, "truncated"),
        (b"<Rules><FlowRule><count>1</count>", Code::Syntax, "truncated"),
        (b"<Rules><FlowRule><cou", Code::Syntax, "truncated"),
        (b"<!DOCTYPE a [<!ENTITY b \"c\">]><Rules/>", Code::Syntax, "DTD"),
        (b"[] []", Code::Syntax, "after the end"),
        (b"[ # note\n]", Code::Syntax, "use `//`"),
        (br#"[{"resource": "a" "count": 1}]"#, Code::Syntax, "expected `,` or `}`"),
        ("[{\"resource\": \"a\"，\"count\": 1}]".as_bytes(), Code::Syntax, "full-width"),
        ("[{“resource”: 1}]".as_bytes(), Code::Syntax, "typographic"),
        (br#"[{"resource": "a\d", "count": 1}]"#, Code::Syntax, r"`\\`"),
        (b"- {resource: a, count: 1}\n---\n- {resource: b, count: 1}", Code::Syntax, "second YAML document"),
        (b"[{\"resource\": \"\xcf\xc2\xb5\xa5\", \"count\": 1}]", Code::Encoding, "not UTF-8"),
        (b"\xff\xfe[\0]\0", Code::Encoding, "UTF-16"),
        (b"[\0]\0", Code::Encoding, "UTF-16"),
        (br#"[{"resource": "a", "cuont": 1}]"#, Code::Misspelt, "did you mean `count`?"),
        (br#"[{"resourceName": "a", "count": 1}]"#, Code::Misspelt, "did you mean `resource`?"),
        (br#"[{"resource": "a", "count": 1, "warmUpPeriod": 60}]"#, Code::Misspelt, "`warmUpPeriodSec`"),
        (br#"[{"resource": "a", "count": 1, "IimitApp": "b"}]"#, Code::Misspelt, "`limitApp`"),
        (br#"[{"resource": "a", "limitApp": "b", "strategy": 0, "cuont": 1}]"#, Code::Misspelt, "`count`"),
        (br#"[{"resource": "a", "limitApp": "default", "strategy": 0}]"#, Code::Invalid, "`count` is missing"),
        (br#"[{"resource": "a", "count": 1, "limit_app": "b", "limitApp": "b"}]"#, Code::Duplicate, "`limitApp` is given twice"),
        (b"- {resource: a, count: 1, count: 2}", Code::Duplicate, "`count` is given twice"),
        (br#"[{"resource": "a", "count": 1, "rule": {"count": 2}}]"#, Code::Duplicate, "under `rule`"),
        (br#"[{"resource": "a", "count": "NaN"}]"#, Code::Invalid, "must be a number"),
        (br#"[{"resource": "a", "count": 1e999}]"#, Code::Invalid, "must be a number"),
        (br#"[{"resource": "a", "count": "1,000"}]"#, Code::Invalid, "must be a number"),
        (br#"[{"resource": "a", "count": 1, "grade": "fast"}]"#, Code::Invalid, "0 (calls in flight) or 1 (calls per second)"),
        (br#"[{"resource": "a", "count": 40, "grade": 1, "timeWindow": 1}]"#, Code::Invalid, "write 40% as 0.4"),
        (br#"[{"resource": "a", "count": 40, "slowRatioThreshold": 50, "timeWindow": 1}]"#, Code::Invalid, "write 40% as 0.4"),
        (br#"[{"resource": "a", "count": 1, "timeWindow": 0.5}]"#, Code::Invalid, "an integer"),
        (br#"[{"highestCpuUsage": 80}]"#, Code::Invalid, "write 80% as 0.8"),
        (br#"{"system": [{}]}"#, Code::Invalid, "set one of"),
        (br#"[{"resource": "a", "count": 1, "timeWindow": 1}, {"resource": "b", "count": 1}]"#, Code::Invalid, "`timeWindow` is missing"),
        (br#"{"flow": [{"resource": "a", "count": 1, "paramIdx": 0}]}"#, Code::OtherType, "belongs to param-flow rules"),
        (br#"[{"resource": "a", "threshold": 1}]"#, Code::Dialect, "Java Sentinel has `count`"),
        (br#"[{"resource": "a)(b", "regex": true, "count": 1}]"#, Code::Invalid, "not a regular expression"),
        (br#"[{"resource": "a", "regex": true, "count": 1, "controlBehavior": 2}]"#, Code::Invalid, "drops a regex rule"),
        (br#"[{"resource": "a", "count": 1, "controlBehavior": 2, "maxQueueingTimeMs": 0}]"#, Code::Invalid, "time to wait"),
        (br#"[{"resource": "a", "count": 1, "clusterMode": true}]"#, Code::Invalid, "`flowId`"),
        (br#"[{"resource": "a", "count": 1, "clusterMode": true, "clusterConfig": {"flowId": 0}}]"#, Code::Invalid, "`clusterConfig.flowId` must be at least 1"),
        (br#"[{"resource": "a", "count": 1, "clusterMode": true, "clusterConfig": {"flowId": 1, "sampleCount": 7}}]"#, Code::Invalid, "must divide"),
        (br#"[{"resource": "a", "count": 1, "paramIdx": 0, "paramFlowItemList": {"$ref": "$[0]"}}]"#, Code::Invalid, "fastjson"),
        (br#"[{"resource": "a", "count": 1, "paramIdx": 0, "paramFlowItemList": [{"object": 300, "classType": "byte", "count": 1}]}]"#, Code::Invalid, "paramFlowItemList[0].object"),
    ];
    for (text, expected_code, expected_text) in cases {
        let errors = collect_errors(Decoder::new(), text);
        let is_expected =
            errors.len() == 1 && errors[0].code == *expected_code && errors[0].to_string().contains(expected_text);
        assert!(is_expected, "{}: {errors:#?}", String::from_utf8_lossy(text));
    }
}

#[test]
fn typed_decoder_rejects_other_rule_types() {
    let flow_decoder = Decoder::new().rule_type(RuleType::Flow);
    assert_eq!(collect_errors(flow_decoder, r#"{"flow": [], "system": [{"qps": 1}]}"#)[0].code, Code::OtherType);
    assert_eq!(
        collect_errors(flow_decoder, "<R><DegradeRule><resource>a</resource><count>5</count></DegradeRule></R>")[0]
            .code,
        Code::OtherType
    );
    assert!(!collect_errors(flow_decoder, r#"{"success": false, "data": []}"#).is_empty());
}

#[test]
fn rules_built_in_code_are_validated_like_documents() {
    let invalid_rules: [Rule; 5] = [
        FlowRule::qps(" ", 1.0).into(),
        FlowRule::qps("a", f64::NAN).into(),
        create_regex_rule("(").into(),
        DegradeRule::new("a", DegradeGrade::ErrorRatio, 40.0, 1).into(),
        {
            let mut rule = SystemRule::qps(1.0);
            rule.highest_system_load = Some(f64::INFINITY);
            rule.into()
        },
    ];
    for (rule, field) in invalid_rules.into_iter().zip(["resource", "count", "resource", "count", "highestSystemLoad"])
    {
        let error = RuleSet::new([rule]).unwrap_err();
        assert_eq!(error.errors()[0].field.as_deref(), Some(field));
        assert_eq!(error.errors()[0].position, None);
    }
}

#[test]
fn messages_omit_control_characters_of_document() {
    for error in
        collect_errors(Decoder::new(), r#"[{"resource": "a\u001b[2J\n", "count\n\u001b": 1, "grade": "\u001b"}]"#)
    {
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    }
}

#[test]
fn misspelled_field_of_another_type_is_rejected_without_a_declared_type() {
    for (field, expected_help) in
        [("inteval: 60", "`intervalSec`"), ("timeWindw: 5", "`timeWindow`"), ("paramIdxx: 0", "`paramIdx`")]
    {
        let errors = collect_errors(Decoder::new(), format!("- {{resource: a, count: 2, {field}}}"));
        assert!(errors.iter().any(|error| error.to_string().contains(expected_help)), "{errors:?}");
    }
    assert!(Decoder::new().decode(b"- {resource: a, count: 2, internal: true, ops: 3}").is_ok());
}
