//! Describes the fields of a rule as text, for summaries and diffs.

use serde_json::Value;
use tidegate_rules::Rule;

use super::fields::{Field, InputType, format_input_value};
use super::schema::find_rule_kind;
use crate::request_context::RequestContext;

/// The localized label and value of one field of a rule.
pub(crate) struct FieldDetail {
    pub(crate) label: String,
    pub(crate) value: String,
    /// The description of each row, if the field is a list.
    pub(crate) rows: Option<Vec<String>>,
    /// Whether the rule's summary includes this field.
    pub(crate) is_in_summary: bool,
    /// Whether the value is the unit of the preceding field, and so is shown without its label.
    pub(crate) is_unit: bool,
}

/// Describes every field of `rule` except its name.
pub(crate) fn describe_rule(context: &RequestContext, rule: &Rule) -> Vec<FieldDetail> {
    let Some(kind) = find_rule_kind(rule.kind()) else { return Vec::new() };
    let values = serde_json::to_value(rule).unwrap_or_default();
    let describe_field = |field: &Field| {
        let value = &values[&field.name];
        FieldDetail {
            label: field.label.select_text(context).to_owned(),
            value: describe_value(context, field, value),
            rows: describe_rows(context, rule, field, value),
            is_in_summary: is_in_summary(field, value),
            is_unit: field.name == "grade" && !matches!(rule, Rule::Degrade(_)),
        }
    };
    let is_rule_name = |field: &Field| matches!(field.name.as_str(), "resource" | "apiName" | "name");
    kind.fields.iter().filter(|field| !is_rule_name(field)).map(describe_field).collect()
}

/// Returns whether a summary includes `field`. Some fields define the meaning of the adjacent numbers, so they are
/// included even if they have their default value.
fn is_in_summary(field: &Field, value: &Value) -> bool {
    let is_always_included = match field.name.as_str() {
        "grade" | "durationInSec" | "intervalSec" | "parseStrategy" | "thresholdType" => true,
        "strategy" => !field.is_advanced,
        _ => false,
    };
    is_always_included || !field.is_default_value(value)
}

fn describe_value(context: &RequestContext, field: &Field, value: &Value) -> String {
    let value = field.resolve_value(value);
    match (&field.input_type, value) {
        (_, Value::Null) => "–".to_owned(),
        (InputType::Checkbox, Value::Bool(true)) => context.select_text("on", "开").to_owned(),
        (InputType::Checkbox, _) => context.select_text("off", "关").to_owned(),
        (InputType::Select(options), _) => match options.iter().find(|option| option.value == *value) {
            Some(option) => option.label.select_text(context).to_owned(),
            None => format_input_value(value),
        },
        (InputType::Group(fields), _) => describe_object(context, fields, value),
        (InputType::List(fields), Value::Array(rows)) => {
            rows.iter().map(|row| describe_list_row(context, fields, row)).collect::<Vec<_>>().join("; ")
        }
        (InputType::Map(fields), Value::Object(entries)) => entries
            .iter()
            .map(|(key, row)| format!("{key}: {}", describe_object(context, fields, row)))
            .collect::<Vec<_>>()
            .join("; "),
        _ => format_input_value(value),
    }
}

fn describe_rows(context: &RequestContext, rule: &Rule, field: &Field, value: &Value) -> Option<Vec<String>> {
    match (rule, &field.input_type) {
        (Rule::Authority(rule), _) if field.name == "limitApp" => Some(rule.origins().map(str::to_owned).collect()),
        (_, InputType::List(fields)) => {
            let rows = value.as_array().map_or(&[][..], Vec::as_slice);
            Some(rows.iter().map(|row| describe_list_row(context, fields, row)).collect())
        }
        _ => None,
    }
}

fn describe_list_row(context: &RequestContext, fields: &[Field], row: &Value) -> String {
    let description = describe_object(context, fields, row);
    if description.is_empty() { context.select_text("anything", "任意").to_owned() } else { description }
}

/// Lists the label and value of each field of `object` that a summary includes.
fn describe_object(context: &RequestContext, fields: &[Field], object: &Value) -> String {
    let mut descriptions = Vec::new();
    for field in fields {
        let value = &object[&field.name];
        if is_in_summary(field, value) {
            let label = field.label.select_text(context).to_lowercase();
            descriptions.push(format!("{label} {}", describe_value(context, field, value)));
        }
    }
    descriptions.join(", ")
}
