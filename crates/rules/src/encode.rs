//! Encodes rules as Sentinel's JSON.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;

/// Encodes a rule, or a collection of rules, as indented JSON.
pub(crate) fn encode_json(rules: &impl Serialize) -> String {
    serde_json::to_string_pretty(rules).expect("all map keys of a rule are strings")
}

/// Returns the fields of `rule` under their Sentinel names.
pub(crate) fn encode_fields(rule: &Rule) -> Map<String, Value> {
    match serde_json::to_value(rule) {
        Ok(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

/// Encodes `rules` as a bundle: an object with one key for each rule type.
pub(crate) fn encode_bundle<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> String {
    let mut bundle = BTreeMap::new();
    for rule in rules {
        let rule_type = rule.rule_type();
        bundle.entry(rule_type).or_insert_with(|| BundleSection::new(rule_type)).push(rule);
    }
    encode_json(&bundle)
}

/// The rules of one type in a bundle.
#[derive(Serialize)]
#[serde(untagged)]
enum BundleSection<'a> {
    List(Vec<&'a Rule>),
    EntriesByKind(BTreeMap<&'a str, NamedEntries<'a>>),
}

impl<'a> BundleSection<'a> {
    fn new(rule_type: RuleType) -> Self {
        if rule_type == RuleType::Servicecomb { Self::EntriesByKind(BTreeMap::new()) } else { Self::List(Vec::new()) }
    }

    fn push(&mut self, rule: &'a Rule) {
        match self {
            Self::List(rules) => rules.push(rule),
            Self::EntriesByKind(entries) => entries.entry(rule.kind()).or_default().0.push(rule),
        }
    }
}

/// The ServiceComb entries of one kind, serialized as an object keyed by name. They are stored in a list, because
/// a map would hide a duplicate name from validation.
#[derive(Default)]
struct NamedEntries<'a>(Vec<&'a Rule>);

impl Serialize for NamedEntries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|rule| {
            let mut fields = encode_fields(rule);
            fields.remove("kind");
            fields.remove("name");
            (rule.resource().unwrap_or_default(), fields)
        }))
    }
}
