//! Tests the names and conditions that nothing can match.

use std::assert_matches;

use serde_json::{Value, json};
use tidegate_rules::{Change, Code, Decoder, EditError, Rule, RuleSet};

use crate::fixture::{collect_errors, decode_first_rule, decode_rules};

fn build_gateway_rule(param_item: Value) -> Value {
    json!([{ "resource": "a", "count": 1, "paramItem": param_item }])
}

fn build_named_part(parse_strategy: u8, name: &str) -> Value {
    build_gateway_rule(json!({ "parseStrategy": parse_strategy, "fieldName": name }))
}

fn build_value_pattern(parse_strategy: u8, match_strategy: u8, pattern: &str) -> Value {
    build_gateway_rule(
        json!({ "parseStrategy": parse_strategy, "fieldName": "b", "matchStrategy": match_strategy, "pattern": pattern }),
    )
}

fn build_api_group(match_strategy: u8, pattern: &str) -> Value {
    json!([{ "apiName": "a", "predicateItems": [{ "pattern": pattern, "matchStrategy": match_strategy }] }])
}

fn build_match_group(item: Value) -> Value {
    json!({ "servicecomb": { "matchGroup": { "a": { "matches": [item] } } } })
}

fn rename_entry(rule: &Rule, name: &str) -> Rule {
    let Rule::Servicecomb(mut entry) = rule.clone() else { panic!("expected a ServiceComb entry: {rule}") };
    name.clone_into(&mut entry.name);
    entry.into()
}

#[test]
fn unmatchable_rule_is_rejected_at_its_field_unless_allowed() {
    let exact = json!({ "exact": "b" });
    for (document, expected_field) in [
        (build_named_part(2, "X-Tenant "), "paramItem.fieldName"),
        (build_named_part(2, "X-Tenant:"), "paramItem.fieldName"),
        (build_named_part(2, "租户"), "paramItem.fieldName"),
        (build_named_part(3, "?key"), "paramItem.fieldName"),
        (build_named_part(3, "key="), "paramItem.fieldName"),
        (build_named_part(3, " key"), "paramItem.fieldName"),
        (build_named_part(4, "id;"), "paramItem.fieldName"),
        (build_named_part(4, "id="), "paramItem.fieldName"),
        (build_value_pattern(0, 0, "10.0.0.0/8"), "paramItem.pattern"),
        (build_value_pattern(0, 1, "10.*"), "paramItem.pattern"),
        (build_value_pattern(1, 0, "https://example.com"), "paramItem.pattern"),
        (build_value_pattern(1, 0, "*.example.com"), "paramItem.pattern"),
        (build_value_pattern(2, 0, "gold "), "paramItem.pattern"),
        (build_value_pattern(2, 3, "a\nb"), "paramItem.pattern"),
        (build_value_pattern(4, 0, "a;"), "paramItem.pattern"),
        (json!([{ "apiName": "a", "predicateItems": [] }]), "predicateItems"),
        (json!([{ "apiName": "a", "predicateItems": [{ "items": [] }] }]), "predicateItems"),
        (build_api_group(0, "cart"), "predicateItems[0].pattern"),
        (build_api_group(0, "/cart?id=1"), "predicateItems[0].pattern"),
        (build_api_group(1, "/cart/** "), "predicateItems[0].pattern"),
        (build_api_group(1, "https://example.com/**"), "predicateItems[0].pattern"),
        (json!([{ "qps": -100 }]), "qps"),
        (json!([{ "qps": -1, "maxThread": -2 }]), "maxThread"),
        (build_match_group(json!({ "headers": { "x tier": exact } })), "matches[0].headers.x tier"),
        (build_match_group(json!({ "headers": { "": exact } })), "matches[0].headers."),
        (build_match_group(json!({ "headers": { "b": { "suffix": "c " } } })), "matches[0].headers.b.suffix"),
        (build_match_group(json!({ "queries": { "n=": exact } })), "matches[0].queries.n="),
        (
            build_match_group(json!({ "queries": { "n": { "exact": "b", "prefix": "c" } } })),
            "matches[0].queries.n.prefix",
        ),
        (build_match_group(json!({ "apiPath": { "prefix": "orders" } })), "matches[0].apiPath.prefix"),
        (build_match_group(json!({ "apiPath": { "exact": "" } })), "matches[0].apiPath.exact"),
        (build_match_group(json!({ "apiPath": { "contains": "?id" } })), "matches[0].apiPath.contains"),
        (build_match_group(json!({ "apiPath": { "compare": ">1" } })), "matches[0].apiPath.compare"),
        (build_match_group(json!({ "serviceName": " " })), "matches[0].serviceName"),
        (json!({ "servicecomb": { "retry": { "a": { "services": " , " } } } }), "services"),
        (json!({ "servicecomb": { "retry": { "  ": {} } } }), "name"),
        (json!({ "servicecomb.retry._a": {} }), "name"),
    ] {
        let text = document.to_string();
        let errors = collect_errors(Decoder::new(), &text);
        let [error] = &errors[..] else { panic!("{text}: {errors:#?}") };
        assert_eq!((error.code, error.field.as_deref()), (Code::Unmatchable, Some(expected_field)), "{text}");

        let decoded = Decoder::new().allow_unmatchable(true).decode(text.as_bytes()).unwrap();
        assert_eq!(decoded.rules.len(), 1, "{text}");
        assert!(decoded.warnings.iter().any(|warning| warning.message == error.message), "{text}");
    }
}

#[test]
fn unusual_but_matchable_rule_is_accepted() {
    for document in [
        build_named_part(0, "not read for a client IP"),
        build_named_part(2, "x_tenant.id"),
        build_named_part(3, "filter[first name]"),
        build_named_part(3, "租户"),
        build_named_part(4, "cart[0]:id"),
        build_value_pattern(0, 0, "2001:db8::1"),
        build_value_pattern(0, 1, "10.0."),
        build_value_pattern(0, 2, r"10\..*"),
        build_value_pattern(1, 0, "[::1]:8080"),
        build_value_pattern(2, 1, "Bearer "),
        build_value_pattern(3, 0, " a;\n"),
        build_api_group(1, "**/item?"),
        build_api_group(2, ".*"),
        json!([{ "qps": -1, "maxThread": -1, "avgRt": -1, "highestSystemLoad": -1.0, "highestCpuUsage": -1.0 }]),
        json!([{ "qps": -100, "maxThread": 5 }]),
        build_match_group(json!({ "apiPath": { "prefix": "", "suffix": "html" } })),
        build_match_group(json!({ "apiPath": { "exact": "/a/b", "prefix": "/a", "suffix": "b" } })),
        build_match_group(json!({ "apiPath": { "exact": "com.example.PriceService.get" } })),
    ] {
        assert_eq!(decode_rules(&document.to_string()).len(), 1, "{document}");
    }
}

#[test]
fn allowing_unmatchable_rules_allows_no_other_error() {
    let text = r#"[{"resource": "a", "count": -1, "paramItem": {"parseStrategy": 2, "fieldName": "b:"}}]"#;
    let collect_codes = |decoder| collect_errors(decoder, text).iter().map(|error| error.code).collect::<Vec<_>>();
    assert_eq!(collect_codes(Decoder::new()), [Code::Invalid, Code::Unmatchable]);
    assert_eq!(collect_codes(Decoder::new().allow_unmatchable(true)), [Code::Invalid]);
}

#[test]
fn entry_whose_name_marks_a_comment_is_rejected_in_code_and_in_edits() {
    let text = "servicecomb: {retry: {a: 'maxAttempts: 1'}}";
    let old = decode_first_rule(text);
    for name in ["_a", "$a", "/orders", "#a", "@a", "", " "] {
        let new = rename_entry(&old, name);
        let error = RuleSet::new([old.clone(), new.clone()]).unwrap_err();
        assert_eq!(error.errors()[0].field.as_deref(), Some("name"), "{name:?}");
        assert_eq!(error.errors()[0].rule.as_ref().unwrap().number, 2);
        let result = Decoder::new().edit(Some(text.as_bytes()), &Change::Replace { old: old.clone(), new });
        assert_matches!(result, Err(EditError::InvalidRule(_)));
    }
}

#[test]
fn load_balancing_policy_named_like_a_java_chassis_setting_is_kept() {
    let policy = decode_first_rule("servicecomb: {loadbalance: {a: 'rule: Random'}}");
    for name in ["stats", "filter", "strategy", "retryEnabled"] {
        let renamed_policy = rename_entry(&policy, name);
        assert!(RuleSet::new([renamed_policy.clone()]).unwrap().contains(&renamed_policy), "{name}");
    }
}
