//! The rule documents that the soak test writes to the store.

use serde_json::json;

/// The key of the document in the store.
pub(crate) const RULE_KEY: &str = "soak";
/// The highest limit that any valid document sets on either route, in calls per second.
pub(crate) const MAX_RATE: usize = 100;

/// Builds a valid document with a constant limit, a limit that changes with `version`, two other rules, and
/// `extra_rule_count` rules on resources that no other version names.
pub(crate) fn build_valid_document(version: usize, extra_rule_count: usize) -> String {
    let mut flow_rules = vec![
        json!({"resource": "getUserById", "count": MAX_RATE}),
        json!({"resource": "/items/{id}", "count": MAX_RATE - version % 50}),
    ];
    for index in 0..extra_rule_count {
        flow_rules.push(json!({"resource": format!("temp-{version}-{index}"), "count": 1}));
    }
    json!({
        "flow": flow_rules,
        "param-flow": [{"resource": "queryItem", "paramIdx": 0, "count": 5 + version % 3}],
        "degrade": [{"resource": "/users/.*", "regex": true, "grade": 1, "count": 0.5, "timeWindow": 1 + version % 7}],
    })
    .to_string()
}

/// Builds an invalid document that would raise or remove the limits if an instance applied any part of it.
pub(crate) fn build_invalid_document(version: usize) -> String {
    let document = build_valid_document(version, 0).replace(&format!(r#""count":{MAX_RATE},"#), r#""count":100000,"#);
    assert!(document.contains("100000"));
    match version / 10 % 4 {
        0 => document.replace("paramIdx", "parmIdx"),
        1 => document[..document.len() - 20].to_owned(),
        2 => document.replace("0.5", "50"),
        _ => "{}".to_owned(),
    }
}
