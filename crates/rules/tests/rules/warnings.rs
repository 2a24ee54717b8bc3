//! Tests the warnings about valid Sentinel rules.

use tidegate_rules::{Code, Decoder, Diagnostic};

fn collect_warnings(text: &str) -> Vec<Diagnostic> {
    let decoded = Decoder::new().decode(text.as_bytes()).unwrap_or_else(|error| panic!("{text}: {error}"));
    decoded.warnings
}

#[test]
fn ordinary_rules_produce_no_warning() {
    for text in [
        r#"[{"resource": "/a/{id}", "count": 100, "id": 4, "clusterConfig": {}, "warmUpPeriodSec": null}]"#,
        r#"[{"resource": "a", "grade": 1, "count": 0.1, "timeWindow": 5, "limitApp": "default"}]"#,
        r#"[{"resource": "a", "count": 0.5, "controlBehavior": 2}]"#,
        "<Rules><FlowRule><resource>a</resource><count>1</count></FlowRule></Rules>",
    ] {
        assert_eq!(collect_warnings(text), [], "{text}");
    }
}

#[test]
fn each_lint_produces_one_warning() {
    use Code::{Java, Misspelt, Surprising};
    for (text, expected_code, expected_text) in [
        (r#"[{"resource": "a", "count": 200, "timeWindow": 5, "minRequestAmount": 1}]"#, Surprising, "one slow call"),
        (
            r#"[{"resource": "a", "count": 200, "timeWindow": 5, "minRequestAmount": 2, "slowRatioThreshold": 0.3}]"#,
            Surprising,
            "one slow call",
        ),
        (r#"[{"resource": "a", "count": 0.5, "timeWindow": 5}]"#, Surprising, "milliseconds"),
        (r#"[{"resource": "a", "count": 0.5, "grade": 2, "timeWindow": 5}]"#, Surprising, "fraction"),
        (r#"[{"resource": "a", "count": 9, "timeWindow": 5, "limitApp": "b"}]"#, Surprising, "every origin"),
        (r#"[{"resource": "/a/**", "count": 1}]"#, Surprising, "literal"),
        (r#"[{"resource": "a", "count": 0.5}]"#, Surprising, "blocks every call"),
        (r#"[{"resource": "a", "count": 1, "grade": 0, "controlBehavior": 2}]"#, Surprising, "neither"),
        (r#"[{"resource": "a", "count": 1, "enabled": false}]"#, Surprising, "no effect"),
        (
            r#"[{"resource": "a", "count": 1, "clusterMode": true, "clusterConfig": {"flowId": 1}}]"#,
            Surprising,
            "each instance",
        ),
        (r#"[{"resource": "a", "limitApp": "b，c", "strategy": 1}]"#, Surprising, "ASCII commas"),
        (r#"[{"resource": "a", "count": 1, "limitApp": "Default"}]"#, Surprising, "exactly this name"),
        (r#"[{"qps": 0}]"#, Surprising, "real limit"),
        (r#"[{"qps": -1}]"#, Surprising, "limits nothing"),
        (r#"[{"qps": -100, "maxThread": 5}]"#, Surprising, "`qps` is negative"),
        (r#"[{"resource": "a", "limitApp": "b,c,b", "strategy": 1}]"#, Surprising, r#"lists "b" twice"#),
        (r#"[{"apiName": "a", "predicateItems": [{"pattern": "/a"}, {"pattern": "/a"}]}]"#, Surprising, "twice"),
        (
            r#"[{"apiName": "a", "predicateItems": [{"pattern": "/a"}]}, {"apiName": "a", "predicateItems": [{"pattern": "/b"}]}]"#,
            Surprising,
            "are one group",
        ),
        (
            r#"[{"resource": "a", "count": 1, "paramIdx": 0,
                 "paramFlowItemList": [{"object": "7", "count": 2}, {"object": "07", "classType": "int", "count": 3}]}]"#,
            Surprising,
            r#"lists "07" twice"#,
        ),
        (r#"[{"apiName": "a", "predicateItems": [{"pattern": "/a/**"}]}]"#, Surprising, "matchStrategy"),
        (r#"[{"apiName": "a", "predicateItems": [{"items": []}, {"pattern": "/a"}]}]"#, Surprising, "match nothing"),
        (r#"[{"resource": "a", "count": 1, "IimitApp": "default"}]"#, Misspelt, "`limitApp`"),
        ("[ /* a */ /* b */ ]", Java, "comments"),
        ("\u{feff}[]", Java, "byte order mark"),
        (r#"[{"resource": "a", "count": 1,}]"#, Java, "trailing comma"),
        (r#"[{"resource": 'a', "count": 1}]"#, Java, "single quotes"),
        (r#"[{resource: "a", count: 1}]"#, Java, "without quotes"),
        (r#"{"resource": "a", "count": 1}"#, Java, "without a list"),
        (r#"[{"Resource": "a", "Count": 1}]"#, Java, "another spelling"),
        (r#"[{"resource": "a", "count": 1, "grade": null}]"#, Java, "reads 0"),
        (r#"[{"resource": "a", "count": 1, "grade": "QPS"}]"#, Java, "numeric code"),
        (r#"[{"rule": {"resource": "a", "count": 1, "paramIdx": 0}}]"#, Java, "drops the rule"),
        (r#"[{"resource": "a", "count": 1, "interval": 2, "intervalUnit": 1}]"#, Java, "intervalSec"),
        (r#"[{"resource": "a", "limitApp": "b, c", "strategy": 1}]"#, Java, "spaces"),
        (r#"{"flow": []}"#, Java, "a bundle"),
        ("- {Resource: a, count: 1}", Java, "YAML"),
    ] {
        let warnings = collect_warnings(text);
        assert!(
            warnings.len() == 1 && warnings[0].code == expected_code && warnings[0].to_string().contains(expected_text),
            "{text}: {warnings:#?}"
        );
    }
}

/// Returns the 1-based number of the rule of each warning that contains `expected_text`.
fn collect_rule_numbers(text: &str, expected_text: &str) -> Vec<usize> {
    let warnings = collect_warnings(text).into_iter().filter(|warning| warning.message.contains(expected_text));
    warnings.map(|warning| warning.rule.unwrap().number).collect()
}

#[test]
fn limit_is_reported_if_another_rule_is_at_least_as_strict() {
    let flow = "resource: a";
    let degrade = "resource: a, timeWindow: 5";
    let param_flow = "resource: a, paramIdx: 0";
    let gateway = "resource: a, intervalSec: 60";
    for (common_fields, first_fields, second_fields, expected_numbers) in [
        (flow, "count: 5", "count: 50", &[2][..]),
        (flow, "count: 50", "count: 5", &[1]),
        (flow, "count: 5", "count: 5", &[2]),
        (flow, "count: 5", "count: 50, grade: 0", &[]),
        (flow, "count: 5", "count: 50, limitApp: b", &[]),
        (flow, "count: 5", "count: 50, regex: true", &[]),
        (flow, "count: 5", "count: 50, controlBehavior: 1", &[]),
        (flow, "count: 5", "count: 50, strategy: 1, refResource: b", &[]),
        (degrade, "count: 100", "count: 200", &[2]),
        (degrade, "count: 100", "count: 200, slowRatioThreshold: 0.1", &[]),
        (param_flow, "count: 5", "count: 50", &[2]),
        (param_flow, "count: 5", "count: 50, durationInSec: 60", &[]),
        (gateway, "count: 5", "count: 50", &[2]),
        (gateway, "count: 5, paramItem: {parseStrategy: 0}", "count: 50", &[]),
        ("avgRt: -1", "qps: 5, maxThread: 9", "qps: 50", &[2]),
        ("avgRt: -1", "qps: 5", "maxThread: 50", &[]),
    ] {
        let text = format!("- {{{common_fields}, {first_fields}}}\n- {{{common_fields}, {second_fields}}}");
        assert_eq!(collect_rule_numbers(&text, "has no effect"), expected_numbers, "{text}");
    }
}

#[test]
fn gateway_rule_is_reported_if_its_bundle_lacks_its_api_group() {
    let rules = "[{resource: cart, resourceMode: 1, count: 1}, {resource: route, count: 1}]";
    let groups = "[{apiName: cart, predicateItems: [{pattern: /cart}]}]";
    for (text, expected_numbers) in [
        (format!("gw-flow: {rules}\ngw-api-group: []"), &[1][..]),
        (format!("gw-flow: {rules}"), &[1]),
        (format!("gw-flow: {rules}\ngw-api-group: {groups}"), &[]),
        // A list cannot contain groups, so they are in another document.
        (format!("rules: {rules}"), &[]),
    ] {
        assert_eq!(collect_rule_numbers(&text, "no API group"), expected_numbers, "{text}");
    }
}
