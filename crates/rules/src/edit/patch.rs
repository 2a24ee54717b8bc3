//! Computes the keys to remove and to set, so that a rule in a document becomes another rule in Java's flat form.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value as JsonValue};

use crate::decode::aliases::{KeyKind, classify_key, has_fastjson_reference};
use crate::encode::encode_fields;
use crate::keys::normalize_key;
use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;
use crate::schema::{self, Field, FieldType, ObjectSchema};
use crate::syntax::tree::{Member, Node, Value};

const CLUSTER_CONFIG_KEY: &str = "clusterConfig";

#[derive(Default)]
pub(super) struct Patch<'a> {
    pub(super) removed_keys: Vec<&'a str>,
    /// The keys to set, each with its new value.
    pub(super) assignments: Vec<(&'a str, Node<'a>)>,
}

impl<'a> Patch<'a> {
    /// Computes the patch for `source_node`, which decodes to `old_fields`. `new_node` is `new_rule` encoded as JSON.
    pub(super) fn new(
        source_node: &'a Node<'a>,
        old_fields: Map<String, JsonValue>,
        new_rule: &Rule,
        new_node: &'a Node<'a>,
    ) -> Self {
        let mut builder = PatchBuilder {
            source_node,
            rule_type: new_rule.rule_type(),
            rule_schema: schema::get_schema_for_type(new_rule.rule_type()),
            old_fields,
            new_fields: encode_fields(new_rule),
            patch: Self::default(),
        };
        builder.remove_obsolete_keys();
        builder.assign_changed_fields(new_node);
        builder.patch
    }
}

struct PatchBuilder<'a> {
    source_node: &'a Node<'a>,
    rule_type: RuleType,
    rule_schema: &'static ObjectSchema,
    old_fields: Map<String, JsonValue>,
    new_fields: Map<String, JsonValue>,
    patch: Patch<'a>,
}

impl<'a> PatchBuilder<'a> {
    fn classify_member(&self, member: &Member<'_>) -> KeyKind {
        classify_key(&member.key, self.rule_schema, self.rule_type)
    }

    /// Removes the fields that the new rule does not set, and the keys that are not in Java's flat form.
    fn remove_obsolete_keys(&mut self) {
        for member in self.source_node.members() {
            match self.classify_member(member) {
                KeyKind::Field(field) => {
                    // `clusterConfig` stays, because its other settings apply if cluster mode is enabled again.
                    let is_cleared = field.name != CLUSTER_CONFIG_KEY
                        && self.old_fields.contains_key(field.name)
                        && !self.new_fields.contains_key(field.name);
                    if is_cleared || member.key != field.name {
                        self.patch.removed_keys.push(&member.key);
                    }
                }
                KeyKind::Wrapper => {
                    self.patch.removed_keys.push(&member.key);
                    self.hoist_unused_members(&member.node);
                }
                KeyKind::Interval | KeyKind::IntervalUnit => self.patch.removed_keys.push(&member.key),
                _ => {}
            }
        }
    }

    /// Copies the members of the dashboard's `wrapper` that the new rule does not use to the top level of the rule.
    fn hoist_unused_members(&mut self, wrapper: &'a Node<'a>) {
        for member in wrapper.members() {
            let is_unused = matches!(self.classify_member(member), KeyKind::Ignored | KeyKind::UnusedOrigin)
                || (member.key == CLUSTER_CONFIG_KEY && !self.new_fields.contains_key(CLUSTER_CONFIG_KEY));
            if is_unused && self.source_node.get(&member.key).is_none() {
                self.patch.assignments.push((&member.key, member.node.clone()));
            }
        }
    }

    fn assign_changed_fields(&mut self, new_node: &'a Node<'a>) {
        for Member { key, node, .. } in new_node.members() {
            if let Some(field) = self.rule_schema.find_field(key)
                && let Some(new_value) = self.new_fields.get(field.name)
                && !self.is_up_to_date(field, new_value)
            {
                let mut value = node.clone();
                if let Some(source_value) = find_source_value(self.source_node, key) {
                    preserve_unknown_fields(&mut value, source_value, field);
                }
                self.patch.assignments.push((key, value));
            }
        }
    }

    /// Returns whether the document already gives `field` the value `new_value`, in a form that Java reads.
    fn is_up_to_date(&self, field: &Field, new_value: &JsonValue) -> bool {
        match self.source_node.get(field.name) {
            Some(source_value) => {
                self.old_fields.get(field.name) == Some(new_value) && is_readable_by_java(source_value, field)
            }
            // Only `strategy` distinguishes an authority rule from a flow rule without `count`, so it is explicit.
            None => field.is_default(new_value) && (field.name != "strategy" || self.new_fields.contains_key("count")),
        }
    }
}

fn is_readable_by_java(source_value: &Node<'_>, field: &Field) -> bool {
    match field.value_type {
        FieldType::Number => source_value.text().is_some_and(|text| text.parse::<f64>().is_ok()),
        FieldType::String | FieldType::Bool => source_value.text().is_some(),
        _ => !has_fastjson_reference(source_value),
    }
}

/// Returns the value of `key` at the top level of a rule, or in the dashboard's wrapper.
fn find_source_value<'a>(source_node: &'a Node<'a>, key: &str) -> Option<&'a Node<'a>> {
    source_node.get(key).or_else(|| source_node.get("rule")?.get(key))
}

/// Copies the members that the rule types do not represent from `old_value` to `new_value`, if `field` is an object
/// or a list of objects.
fn preserve_unknown_fields<'a>(new_value: &mut Node<'a>, old_value: &Node<'a>, field: &Field) {
    match (&field.value_type, &mut new_value.value) {
        (FieldType::Object(object_schema), Value::Map(members)) => {
            copy_unknown_members(members, old_value, object_schema);
        }
        (FieldType::ObjectList(item_schema), Value::List(items)) => {
            copy_unknown_item_members(items, old_value.items(), item_schema);
        }
        _ => {}
    }
}

/// Pairs each new item with the first old item of the same name, or else with a renamed old item at the same index,
/// and copies the unknown members of that old item.
fn copy_unknown_item_members<'a>(new_items: &mut [Node<'a>], old_items: &[Node<'a>], item_schema: &ObjectSchema) {
    let new_names: HashSet<_> = new_items.iter().map(get_item_name).collect();
    let old_items_by_name: HashMap<_, _> = old_items.iter().rev().map(|item| (get_item_name(item), item)).collect();
    for (index, new_item) in new_items.iter_mut().enumerate() {
        let find_renamed_item = || old_items.get(index).filter(|item| !new_names.contains(&get_item_name(item)));
        if let Some(old_item) = old_items_by_name.get(&get_item_name(new_item)).copied().or_else(find_renamed_item)
            && let Value::Map(members) = &mut new_item.value
        {
            copy_unknown_members(members, old_item, item_schema);
        }
    }
}

fn get_item_name(item: &Node<'_>) -> Option<String> {
    item.get("object").or(item.get("pattern")).and_then(Node::text).map(str::to_owned)
}

fn copy_unknown_members<'a>(new_members: &mut Vec<Member<'a>>, old_object: &Node<'a>, object_schema: &ObjectSchema) {
    let mut preserved_members = Vec::new();
    for old_member in old_object.members() {
        let normalized_key = normalize_key(&old_member.key);
        let is_overwritten = new_members.iter().any(|member| normalize_key(&member.key) == normalized_key);
        // If the new value omits a field that has no default, the field was cleared deliberately.
        let is_cleared =
            object_schema.find_normalized_field(&normalized_key).is_some_and(|field| field.default.is_none());
        if normalized_key != "$ref" && !is_overwritten && !is_cleared {
            preserved_members.push(old_member.clone());
        }
    }
    new_members.extend(preserved_members);
}
