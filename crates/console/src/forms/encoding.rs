//! Converts between the JSON value of a rule and the parameters of its form.
//!
//! The name of an input is the dot-separated path of its value, such as `f.matches.0.method`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::fields::{Field, InputType, format_input_value};
use crate::params::Params;

/// The first segment of the name of every rule input.
pub(super) const ROOT_PATH: &str = "f";

/// The submitted values, by input name.
type Inputs<'a> = BTreeMap<&'a str, &'a str>;
type Object = Map<String, Value>;

/// Returns the items of an array, or the values of a map with each key added as the field `name`.
pub(super) fn convert_to_rows(value: &Value) -> Vec<Value> {
    let convert_entry = |(key, entry): (&String, &Value)| {
        let mut row = entry.as_object().cloned().unwrap_or_default();
        row.insert("name".to_owned(), key.as_str().into());
        Value::Object(row)
    };
    match value {
        Value::Array(rows) => rows.clone(),
        Value::Object(entries) => entries.iter().map(convert_entry).collect(),
        _ => Vec::new(),
    }
}

/// Returns the parameters that a browser submits for an unmodified form that shows `values`.
pub(super) fn encode_form(fields: &[Field], values: &Value) -> Params {
    let mut params = Params::default();
    encode_object(fields, ROOT_PATH, values, &mut params);
    params
}

fn encode_object(fields: &[Field], parent_path: &str, object: &Value, params: &mut Params) {
    for field in fields {
        let path = format!("{parent_path}.{}", field.name);
        let value = &object[&field.name];
        match &field.input_type {
            InputType::Group(group_fields) if !value.is_null() => {
                encode_object(group_fields, &path, value, params);
                params.push(path, String::new());
            }
            InputType::List(row_fields) | InputType::Map(row_fields) => {
                for (index, row) in convert_to_rows(value).iter().enumerate() {
                    encode_object(row_fields, &format!("{path}.{index}"), row, params);
                }
            }
            _ if value.is_null() || *value == false => {}
            _ => params.push(path, format_input_value(value).replace(['\r', '\n'], "")),
        }
    }
}

/// Returns the JSON value of a submitted form. Scalars remain strings, which the rule decoder converts or rejects.
pub(super) fn decode_form(fields: &[Field], params: &Params) -> Value {
    decode_object(fields, ROOT_PATH, &params.iter().collect()).into()
}

fn decode_object(fields: &[Field], path: &str, inputs: &Inputs<'_>) -> Object {
    fields.iter().filter_map(|field| Some((field.name.clone(), decode_field(field, path, inputs)?))).collect()
}

/// Returns the value of `field`, or `None` if the rule omits the field.
fn decode_field(field: &Field, parent_path: &str, inputs: &Inputs<'_>) -> Option<Value> {
    let path = format!("{parent_path}.{}", field.name);
    let text = inputs.get(path.as_str()).copied().filter(|text| !text.is_empty());
    match &field.input_type {
        InputType::Checkbox => Some(text.is_some().into()),
        InputType::CommaSeparated => Some(text?.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()),
        InputType::Text | InputType::Number | InputType::Select(_) => text.map(Value::from),
        InputType::Group(group_fields) => {
            let group = decode_object(group_fields, &path, inputs);
            let is_present = match field.toggle_name() {
                Some(toggle_name) => inputs.contains_key(format!("{parent_path}.{toggle_name}").as_str()),
                None => !group.is_empty(),
            };
            is_present.then_some(group.into())
        }
        InputType::List(row_fields) => {
            let rows = decode_rows(row_fields, &path, inputs);
            (field.is_required || !rows.is_empty()).then_some(rows.into())
        }
        InputType::Map(row_fields) => convert_to_map(decode_rows(row_fields, &path, inputs)),
    }
}

/// Returns the non-blank rows at `path`, in index order. A select always submits a value, so it does not count.
fn decode_rows(fields: &[Field], path: &str, inputs: &Inputs<'_>) -> Vec<Object> {
    let prefix = format!("{path}.");
    let relative_paths = inputs.range(prefix.as_str()..).map_while(|(name, _)| name.strip_prefix(&prefix));
    let indexes: BTreeSet<usize> =
        relative_paths.filter_map(|relative_path| relative_path.split('.').next()?.parse().ok()).collect();
    let has_value = |row: &Object| {
        fields.iter().any(|field| !matches!(field.input_type, InputType::Select(_)) && row.contains_key(&field.name))
    };
    indexes.iter().map(|index| decode_object(fields, &format!("{path}.{index}"), inputs)).filter(has_value).collect()
}

/// Converts `rows` to a map whose keys are their `name` fields. Returns `None` if `rows` is empty.
fn convert_to_map(rows: Vec<Object>) -> Option<Value> {
    if rows.is_empty() {
        return None;
    }
    let mut entries = Object::new();
    for mut row in rows.iter().cloned() {
        let key = format_input_value(&row.remove("name").unwrap_or_default());
        entries.insert(key, row.into());
    }
    // Rows with duplicate names remain an array, so that the decoder rejects them and the form shows all of them.
    Some(if entries.len() < rows.len() { rows.into() } else { entries.into() })
}
