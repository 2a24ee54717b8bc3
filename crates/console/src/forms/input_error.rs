//! Finds the input of a form that a validation error refers to.

use serde_json::Value;
use tidegate_rules::{Code, Diagnostic};

use super::draft::Draft;
use super::encoding::ROOT_PATH;
use super::fields::{Field, InputType};
use super::messages::MessageFormatter;
use crate::request_context::RequestContext;

/// A validation error in the terms of a form.
pub(super) struct InputError {
    /// The name of the input or the group of inputs, or [`ROOT_PATH`] for the whole form.
    path: String,
    pub(super) message: String,
}

impl InputError {
    pub(super) fn from_diagnostic(context: &RequestContext, draft: &Draft, diagnostic: &Diagnostic) -> Self {
        let mut resolver =
            PathResolver { diagnostic, input_path: ROOT_PATH.to_owned(), field: None, lacks_test: false };
        resolver.resolve_field(&draft.kind.fields, &draft.values, diagnostic.field.as_deref().unwrap_or_default());
        let message = if resolver.lacks_test {
            let english = "This row has no test. Fill in one, or empty the row.";
            context.select_text(english, "此行没有条件，请填写一项或清空此行。").to_owned()
        } else {
            MessageFormatter { context, kind: draft.kind }.format_message(diagnostic, resolver.field)
        };
        Self { path: resolver.input_path, message }
    }

    /// Returns whether the error is for the input at `path`, or for an input nested in it.
    pub(super) fn is_within_path(&self, path: &str) -> bool {
        self.path.strip_prefix(path).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
    }
}

/// Converts a path such as `matches[0].headers.x-tier.exact` to an input name such as `f.matches.0.headers.0.exact`.
struct PathResolver<'a> {
    diagnostic: &'a Diagnostic,
    /// The name of the innermost input that is resolved so far.
    input_path: String,
    /// The field whose label is the subject of the message.
    field: Option<&'a Field>,
    /// Whether the error is for a row of a map that has only a name.
    lacks_test: bool,
}

impl<'a> PathResolver<'a> {
    /// Resolves `field_path`, which is relative to `object`, a value with `fields`.
    fn resolve_field(&mut self, fields: &'a [Field], object: &Value, field_path: &str) {
        let (name, suffix) = field_path.split_at(field_path.find(['.', '[']).unwrap_or(field_path.len()));
        let Some(field) = fields.iter().find(|field| field.name == name) else { return };
        self.input_path.extend([".", name]);
        self.field = Some(field);
        let value = &object[name];
        match &field.input_type {
            InputType::Group(group_fields) => self.resolve_field(group_fields, value, suffix.trim_start_matches('.')),
            InputType::List(row_fields) => self.resolve_list_row(row_fields, value, suffix),
            InputType::Map(row_fields) => self.resolve_map_row(row_fields, value, suffix),
            _ => {}
        }
    }

    fn resolve_list_row(&mut self, row_fields: &'a [Field], rows: &Value, suffix: &str) {
        if let Some((index, suffix)) = suffix.strip_prefix('[').and_then(|suffix| suffix.split_once(']'))
            && let Ok(index) = index.parse::<usize>()
        {
            self.input_path += &format!(".{index}");
            self.resolve_field(row_fields, &rows[index], suffix.trim_start_matches('.'));
        } else if rows.as_array().is_some_and(Vec::is_empty)
            && let Some(required_field) = row_fields.iter().find(|field| field.is_required)
        {
            // The form shows an empty required list as one blank row.
            self.input_path.extend([".0.", &required_field.name]);
        }
    }

    fn resolve_map_row(&mut self, row_fields: &'a [Field], entries: &Value, suffix: &str) {
        let Some((entries, suffix)) = entries.as_object().zip(suffix.strip_prefix('.')) else { return };
        // A key can contain dots, so the path is either a whole key, or a key and the name of one field.
        let find_index = |key: &str| entries.keys().position(|candidate| candidate == key);
        if let Some(index) = find_index(suffix) {
            self.input_path += &format!(".{index}");
            if self.diagnostic.code == Code::Unmatchable {
                self.resolve_field(row_fields, &Value::Null, "name");
            } else {
                self.lacks_test = true;
                self.resolve_field(row_fields, &Value::Null, "exact");
            }
        } else if let Some((key, field_name)) = suffix.rsplit_once('.')
            && let Some(index) = find_index(key)
        {
            self.input_path += &format!(".{index}");
            self.resolve_field(row_fields, &entries[key], field_name);
        }
    }
}
