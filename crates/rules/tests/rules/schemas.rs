//! Tests the schema files as a text editor uses them, without the decoder.

use serde_json::{Value, json};
use tidegate_rules::{Policy, RuleType};

use crate::fixture::decode_rules;

fn parse_schema(name: &str) -> Value {
    serde_json::from_str(tidegate_schemas::FILES.iter().find(|(file_name, _)| *file_name == name).unwrap().1).unwrap()
}

const MINIMAL_BUNDLE: &str = r#"{
    "flow": [{"resource": "a", "count": 1}],
    "degrade": [{"resource": "a", "count": 1, "timeWindow": 1}],
    "param-flow": [{"resource": "a", "count": 1, "paramIdx": 0}],
    "system": [{"qps": -1}],
    "authority": [{"resource": "a", "limitApp": "b"}],
    "gw-flow": [{"resource": "a", "count": 1}],
    "gw-api-group": [{"apiName": "a", "predicateItems": [{"pattern": "/a", "matchStrategy": 0}]}]
}"#;

#[test]
fn every_file_is_valid_draft_2020_12_schema() {
    for (name, _) in tidegate_schemas::FILES {
        jsonschema::draft202012::meta::validate(&parse_schema(name)).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn bundle_schema_validates_rules_through_sibling_files() {
    let files = tidegate_schemas::FILES.iter().map(|(name, _)| (format!("file:///schemas/{name}"), parse_schema(name)));
    let registry = jsonschema::Registry::new().extend(files).unwrap().prepare().unwrap();
    let bundle = jsonschema::options()
        .with_registry(&registry)
        .build(&json!({"$ref": "file:///schemas/bundle.schema.json"}))
        .unwrap();
    assert!(bundle.is_valid(&serde_json::from_str(MINIMAL_BUNDLE).unwrap()));
    assert!(bundle.is_valid(&serde_json::from_str(&decode_rules(MINIMAL_BUNDLE).to_json()).unwrap()));
    assert!(!bundle.is_valid(&json!({"flow": [{"resource": "a", "count": 1, "strategy": 1}]})));
    assert!(!bundle.is_valid(&json!({})));
}

fn encode_decoded_rules(text: &str) -> Value {
    serde_json::from_str(&decode_rules(text).to_json()).unwrap()
}

/// Compares two values, and numbers by their numeric value.
fn is_equivalent(actual: &Value, expected: &Value) -> bool {
    actual == expected || (expected.is_number() && actual.as_f64() == expected.as_f64())
}

#[test]
fn policy_fields_have_descriptions_and_decode_to_schema_defaults() {
    let definitions = &parse_schema("servicecomb.schema.json")["$defs"];
    for kind in &Policy::KINDS[1..] {
        let document = json!({ "servicecomb": { *kind: { "a": { "identifier": "b" } } } });
        let encoded = encode_decoded_rules(&document.to_string());
        let properties = definitions[kind]["properties"].as_object().unwrap();
        for (name, property) in properties.iter().filter(|(_, property)| property["$ref"].is_null()) {
            let actual = &encoded["servicecomb"][kind]["a"][name];
            let default = &property["default"];
            assert!(property["description"].is_string(), "{kind}.{name}");
            assert!(default.is_null() || is_equivalent(actual, default), "{kind}.{name}");
        }
    }
}

#[test]
fn rule_fields_have_descriptions_and_decode_to_schema_defaults() {
    let encoded = encode_decoded_rules(MINIMAL_BUNDLE);
    for rule_type in RuleType::ALL.iter().filter(|rule_type| **rule_type != RuleType::Servicecomb) {
        let schema = parse_schema(&format!("{rule_type}.schema.json"));
        for (name, property) in schema["$defs"]["rule"]["properties"].as_object().unwrap() {
            assert!(property["description"].is_string() || property["$ref"].is_string(), "{rule_type}.{name}");
            if let Some(default) = property.get("default") {
                assert!(is_equivalent(&encoded[rule_type.name()][0][name], default), "{rule_type}.{name}");
            }
        }
    }
}
