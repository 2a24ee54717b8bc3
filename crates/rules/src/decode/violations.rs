//! Converts JSON Schema violations to diagnostics that name the field and the expected value.

use jsonschema::JsonType;
use jsonschema::error::{TypeKind, ValidationError as Violation, ValidationErrorKind as ViolationKind};
use serde_json::Value as JsonValue;

use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::schema::get_array_items;
use crate::syntax::tree::{Node, Value};

/// Converts a violation that was found by validating `root` against a schema in `schema_file`.
pub(super) fn convert_violation(violation: &Violation<'_>, root: &Node<'_>, schema_file: &JsonValue) -> Diagnostic {
    let FieldLocation { mut path, node } = resolve_pointer(violation.instance_path().as_str(), root);
    let subschema = find_violated_subschema(violation, schema_file).unwrap_or(&JsonValue::Null);
    let mut span = node.span;
    let mut help = subschema["errorMessage"].as_str();
    match violation.kind() {
        ViolationKind::Required { property } => {
            let field_name = property.as_str().unwrap_or_default();
            append_key(&mut path, field_name);
            span = span.collapse_to_start();
            help = help.or(subschema["properties"][field_name]["description"].as_str());
        }
        ViolationKind::AnyOf { .. } => span = span.collapse_to_start(),
        _ => {}
    }
    let error = if path.is_empty() {
        // A scalar in place of a rule may be other content, so it is not quoted.
        let description = match node.text() {
            Some(_) => "must be an object, not a single value".to_owned(),
            None => describe_violation(violation, node, subschema),
        };
        Diagnostic::error(Code::Invalid, format!("this {description}"))
    } else {
        let description = describe_violation(violation, node, subschema);
        Diagnostic::error(Code::Invalid, format!("`{path}` {description}")).with_field(path)
    };
    Diagnostic { help: help.map(format_help), ..error.with_span(span) }
}

/// Returns the schema object that contains the violated keyword.
fn find_violated_subschema<'s>(violation: &Violation<'_>, schema_file: &'s JsonValue) -> Option<&'s JsonValue> {
    let (subschema_pointer, _) = violation.schema_path().as_str().rsplit_once('/')?;
    schema_file.pointer(subschema_pointer)
}

/// Returns the part of the message that follows the field's path, such as `must be at least 1, not 0`.
fn describe_violation(violation: &Violation<'_>, node: &Node<'_>, subschema: &JsonValue) -> String {
    let format_mismatch = |expected: &str| format!("must be {expected}, not {}", describe_value(node));
    match violation.kind() {
        ViolationKind::Required { .. } => "is missing or blank".to_owned(),
        ViolationKind::AnyOf { .. } => "sets nothing".to_owned(),
        ViolationKind::Type { .. } | ViolationKind::Enum { .. } if subschema["enumDescriptions"].is_array() => {
            format_mismatch(&describe_enum_values(subschema))
        }
        ViolationKind::Type { kind: TypeKind::Single(expected_type) } => format_mismatch(describe_type(*expected_type)),
        ViolationKind::Type { .. } if subschema["format"].is_string() => format_mismatch("an integer or a duration"),
        ViolationKind::MinItems { .. } | ViolationKind::MinProperties { .. } => "is empty".to_owned(),
        ViolationKind::ExclusiveMinimum { limit } => format_mismatch(&format!("above {limit}")),
        ViolationKind::Minimum { limit } => format_mismatch(&format!("at least {limit}")),
        ViolationKind::Maximum { limit } => format_mismatch(&format!("at most {limit}")),
        ViolationKind::Constant { expected_value } => format_mismatch(&expected_value.to_string()),
        ViolationKind::MaxLength { limit } => format!("is longer than the limit of {limit} characters"),
        ViolationKind::Pattern { .. } if subschema["pattern"] == r"\S" => "is blank".to_owned(),
        ViolationKind::Pattern { .. } => format!("cannot be {}", describe_value(node)),
        _ => format!("is not valid: {}", violation.masked()),
    }
}

struct FieldLocation<'n, 'a> {
    /// The path as messages show it, such as `paramFlowItemList[0].object`. It is empty for the root.
    path: String,
    node: &'n Node<'a>,
}

/// Resolves a JSON pointer against `root`.
fn resolve_pointer<'n, 'a>(pointer: &str, root: &'n Node<'a>) -> FieldLocation<'n, 'a> {
    let mut path = String::new();
    let mut node = root;
    for segment in pointer.split('/').skip(1) {
        let key = segment.replace("~1", "/").replace("~0", "~");
        if let Ok(index) = segment.parse::<usize>()
            && let Some(item) = node.items().get(index)
        {
            path.extend(["[", segment, "]"]);
            node = item;
        } else if let Some(child) = node.get(&key) {
            append_key(&mut path, &format_excerpt(&key));
            node = child;
        }
    }
    FieldLocation { path, node }
}

fn append_key(path: &mut String, key: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(key);
}

/// Lists the values of an `enum` with their descriptions, as in `0 (reject), 1 (warm up) or 2 (queue)`.
fn describe_enum_values(subschema: &JsonValue) -> String {
    let descriptions = get_array_items(&subschema["enumDescriptions"]).iter().filter_map(JsonValue::as_str);
    let mut alternatives: Vec<_> = get_array_items(&subschema["enum"])
        .iter()
        .zip(descriptions)
        .map(|(value, description)| format!("{} ({description})", value.to_string().trim_matches('"')))
        .collect();
    let last_alternative = alternatives.pop().unwrap_or_default();
    format!("{} or {last_alternative}", alternatives.join(", "))
}

fn describe_type(json_type: JsonType) -> &'static str {
    match json_type {
        JsonType::Array => "a list",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "an integer",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "an object",
        JsonType::String => "a string",
    }
}

fn describe_value(node: &Node<'_>) -> String {
    match &node.value {
        Value::Bare(text) => format_excerpt(text),
        Value::Text(text) => format!("{:?}", format_excerpt(text)),
        Value::List(_) => "a list".to_owned(),
        Value::Map(_) => "an object".to_owned(),
        Value::Null | Value::Bool(_) | Value::Number(_) => node.to_json().to_string(),
    }
}

/// Converts text from a schema to the final clause of a message. A description such as `The limit.` becomes
/// `it is the limit`. Text without a final period is already a clause.
fn format_help(schema_text: &str) -> String {
    match schema_text.strip_suffix('.').and_then(|description| description.split_at_checked(1)) {
        Some((first_letter, remainder)) => format!("it is {}{remainder}", first_letter.to_lowercase()),
        None => schema_text.to_owned(),
    }
}
