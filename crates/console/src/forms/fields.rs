//! The form model: rule kinds, their fields, and the input type of each field.

use serde_json::Value;
use tidegate_rules::RuleType;

use super::localized_text::LocalizedText;

/// A Sentinel rule type or a ServiceComb policy, with the fields of its form.
pub(crate) struct RuleKind {
    pub(crate) name: &'static str,
    pub(crate) rule_type: RuleType,
    pub(crate) title: LocalizedText<&'static str>,
    pub(crate) purpose: LocalizedText<&'static str>,
    pub(super) fields: Vec<Field>,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) label: LocalizedText,
    pub(super) help: LocalizedText,
    pub(super) input_type: InputType,
    pub(super) default: Value,
    pub(super) is_required: bool,
    /// Whether the field is in the collapsed section of its form.
    pub(super) is_advanced: bool,
}

pub(super) enum InputType {
    Text,
    Number,
    Checkbox,
    Select(Vec<SelectOption>),
    /// An array of scalars, entered as comma-separated text.
    CommaSeparated,
    /// An object with these fields.
    Group(Vec<Field>),
    /// An array of objects, with one row of these fields for each object.
    List(Vec<Field>),
    /// A map of objects, with one row of these fields for each entry. The first field, `name`, is the key.
    Map(Vec<Field>),
}

pub(super) struct SelectOption {
    pub(super) value: Value,
    pub(super) label: LocalizedText,
}

impl Field {
    pub(super) fn is_default_value(&self, value: &Value) -> bool {
        if value.is_null() {
            return true;
        }
        let contains_object = value.is_object() || value[0].is_object();
        !contains_object && format_input_value(value) == format_input_value(&self.default)
    }

    /// Returns `value`, or the field's default if `value` is null.
    pub(super) fn resolve_value<'a>(&'a self, value: &'a Value) -> &'a Value {
        if value.is_null() { &self.default } else { value }
    }

    /// Returns the name of the checkbox that determines whether a rule has this group of fields, if there is one.
    pub(super) fn toggle_name(&self) -> Option<&'static str> {
        match self.name.as_str() {
            "clusterConfig" => Some("clusterMode"),
            "paramItem" => Some("paramItem"),
            _ => None,
        }
    }
}

/// Formats a scalar, or an array of scalars, as the text of an input.
pub(super) fn format_input_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
        Value::Array(items) => items.iter().map(format_input_value).collect::<Vec<_>>().join(", "),
        Value::Null | Value::Object(_) => String::new(),
        Value::Bool(flag) => flag.to_string(),
    }
}
