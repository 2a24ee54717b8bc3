//! One-line descriptions of rules, for diffs and messages.

use std::fmt;

use foldhash::HashSet;
use serde_json::Value;

use crate::encode::encode_fields;
use crate::item_pairs::{get_item_name, pair_items};
use crate::model::rule::Rule;
use crate::schema;

/// Writes the rule's type, its name, and every field that differs from its default.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = encode_fields(self);
        let mut descriptions = Vec::new();
        for field in &schema::get_schema_for_rule(self).fields {
            let is_in_title = matches!(field.name, "resource" | "apiName");
            if let Some(value) = values.get(field.name)
                && !field.is_default(value)
                && !is_in_title
            {
                descriptions.push(format!("{} {}", field.name, format_value(Some(value))));
            }
        }
        write!(f, "{}: {}", self.format_title(), descriptions.join(", "))
    }
}

/// Names `old_rule` so that it differs from its siblings, and lists the values that differ in `new_rule`, as in
/// `flow "search" (concurrency): count 30 -> 50`.
pub(crate) fn format_replacement(old_rule: &Rule, new_rule: &Rule) -> String {
    let mut old_values = encode_fields(old_rule);
    let mut new_values = encode_fields(new_rule);
    if let (Rule::Authority(old_rule), Rule::Authority(new_rule)) = (old_rule, new_rule) {
        old_values["limitApp"] = old_rule.origins().collect();
        new_values["limitApp"] = new_rule.origins().collect();
    }
    let mut differences = Vec::new();
    for field in &schema::get_schema_for_rule(old_rule).fields {
        let old_value = old_values.get(field.name).or(field.default);
        let new_value = new_values.get(field.name).or(field.default);
        describe_difference(field.name, old_value, new_value, &mut differences);
    }
    if differences.is_empty() {
        differences.push("only the spelling or the defaults differ".to_owned());
    }

    let mut qualifiers = old_rule.key().list_qualifiers();
    // Rules with one key differ in `count`, which the list of differences shows only if it has changed.
    if old_values.contains_key("count") && old_values.get("count") == new_values.get("count") {
        qualifiers.push(format!("count {}", format_value(old_values.get("count"))));
    }
    let qualifier_text = if qualifiers.is_empty() { String::new() } else { format!(" ({})", qualifiers.join(", ")) };
    format!("{}{qualifier_text}: {}", old_rule.format_title(), differences.join(", "))
}

/// Appends a description of each innermost value that differs at or below `path`.
fn describe_difference(path: &str, old_value: Option<&Value>, new_value: Option<&Value>, output: &mut Vec<String>) {
    match (old_value, new_value) {
        _ if old_value == new_value => {}
        (Some(Value::Object(old_members)), Some(Value::Object(new_members))) => {
            let added_keys = new_members.keys().filter(|key| !old_members.contains_key(*key));
            for key in old_members.keys().chain(added_keys) {
                describe_difference(&format!("{path}.{key}"), old_members.get(key), new_members.get(key), output);
            }
        }
        (Some(Value::Array(old_items)), Some(Value::Array(new_items))) => {
            describe_list_difference(path, old_items, new_items, output);
        }
        _ => output.push(format!("{path} {} -> {}", format_value(old_value), format_value(new_value))),
    }
}

fn describe_list_difference(path: &str, old_items: &[Value], new_items: &[Value], output: &mut Vec<String>) {
    let initial_length = output.len();
    let old_indices = pair_items(old_items, new_items);
    for (new_item, old_index) in new_items.iter().zip(&old_indices) {
        let Some(old_index) = *old_index else {
            output.push(format!("{path} + {new_item}"));
            continue;
        };
        let old_item = &old_items[old_index];
        let item_path = match get_item_name(old_item) {
            Some(name) => format!("{path}[{name:?}]"),
            None => format!("{path}[{old_index}]"),
        };
        describe_difference(&item_path, Some(old_item), Some(new_item), output);
    }
    let kept_indices: HashSet<_> = old_indices.into_iter().flatten().collect();
    for (index, old_item) in old_items.iter().enumerate() {
        if !kept_indices.contains(&index) {
            output.push(format!("{path} - {old_item}"));
        }
    }
    if output.len() == initial_length {
        output.push(format!("{path} in another order"));
    }
}

fn format_value(value: Option<&Value>) -> String {
    match value {
        None => "unset".to_owned(),
        Some(Value::Number(number)) => number.to_string().trim_end_matches(".0").to_owned(),
        Some(other) => other.to_string(),
    }
}
