//! Converts scalars, and lists of scalars, to the type of their field.

use serde_json::Number;

use crate::decode::code_names::find_code;
use crate::decode::normalize::context::NormalizeContext;
use crate::decode::normalize::numbers::{parse_duration, parse_number};
use crate::keys::normalize_key;
use crate::schema::{Field, FieldType};
use crate::span::Span;
use crate::syntax::tree::{Node, Value};

/// Converts a scalar to the type of `field`. A value that does not convert remains for the schema to reject.
pub(super) fn normalize_scalar(node: &mut Node<'_>, field: &Field, context: &mut NormalizeContext<'_>) {
    let span = node.span;
    let (Value::Bare(source_text) | Value::Text(source_text)) = &mut node.value else { return };
    let text = source_text.trim();
    let converted_value = match field.value_type {
        FieldType::String if field.enum_values.is_empty() || field.enum_values.contains(&text) => {
            Some(Value::Text(std::mem::take(source_text)))
        }
        FieldType::String => convert_enum_value(text, field, span, context).map(|value| Value::Text(value.into())),
        FieldType::Bool => convert_bool(text, context).map(Value::Bool),
        FieldType::Number => convert_number(text, field, span, context).map(Value::from_number),
        FieldType::Duration { unit_millis } => match convert_duration(text, unit_millis, span, context) {
            Some(number) => Some(Value::from_number(number)),
            // The schema accepts some duration strings, for use in text editors. The quotes make it reject this one.
            None => Some(Value::Bare(format!("{text:?}").into())),
        },
        _ => None,
    };
    if let Some(value) = converted_value {
        node.value = value;
    }
}

/// Returns the enum value of `field` that `text` spells differently, such as `COUNT_BASED` for `count`.
fn convert_enum_value(
    text: &str,
    field: &Field,
    span: Span,
    context: &mut NormalizeContext<'_>,
) -> Option<&'static str> {
    let spellings = [normalize_key(text), normalize_key(text) + "based"];
    let enum_value = field.enum_values.iter().find(|enum_value| spellings.contains(&normalize_key(enum_value)))?;
    context.warn_java_incompatibility(span, "an enum value in another spelling", "uses the default");
    Some(enum_value)
}

fn convert_bool(text: &str, context: &NormalizeContext<'_>) -> Option<bool> {
    if text.eq_ignore_ascii_case("true") {
        return Some(true);
    }
    if text.eq_ignore_ascii_case("false") {
        return Some(false);
    }
    if !context.is_policy() {
        return None;
    }
    // Java's YAML parser, which reads ServiceComb entries, also accepts these spellings.
    match normalize_key(text).as_str() {
        "yes" | "on" => Some(true),
        "no" | "off" => Some(false),
        _ => None,
    }
}

/// Converts a number, or the name of a numeric code.
fn convert_number(text: &str, field: &Field, span: Span, context: &mut NormalizeContext<'_>) -> Option<Number> {
    if let Some(number) = parse_number(text) {
        return Some(number);
    }
    let code = find_code(context.rule_type, field.name, text)?;
    context.collector.warn_alibaba_incompatibility(span, "a name instead of a numeric code", "rejects the document");
    Some(code.into())
}

/// Converts a number, or a duration with units, to a number of units of `unit_millis` milliseconds.
fn convert_duration(text: &str, unit_millis: u32, span: Span, context: &mut NormalizeContext<'_>) -> Option<Number> {
    if let Some(number) = parse_number(text) {
        return Some(number);
    }
    let duration = parse_duration(text)?;
    if !duration.is_java_compatible {
        context.warn_java_incompatibility(span, "a duration such as `100ms`, `PT1S` or `1D`", "drops the entry");
    }
    parse_number(&(duration.millis / f64::from(unit_millis)).to_string())
}

/// Normalizes a list of HTTP methods or statuses, which may also be written as a comma-separated string.
pub(super) fn normalize_string_list(node: &mut Node<'_>, field: &Field, context: &mut NormalizeContext<'_>) {
    let span = node.span;
    if let Some(text) = node.text() {
        context.warn_java_incompatibility(span, "a string instead of a list", "drops the entry");
        let create_item = |item_text: &str| Node { value: Value::Text(item_text.trim().to_owned().into()), span };
        node.value = Value::List(text.split(',').map(create_item).collect());
    }
    let Value::List(items) = &mut node.value else { return };
    for item in items {
        let Some(text) = item.text() else { continue };
        let canonical_text = if field.name == "method" { text.to_uppercase() } else { text.to_lowercase() };
        if canonical_text != text {
            let construct = "a method in lower case, or a status with `X`";
            context.warn_java_incompatibility(item.span, construct, "never matches it");
        }
        item.value = Value::Text(canonical_text.into());
    }
}
