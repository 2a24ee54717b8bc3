//! Rewrites the decoder's diagnostics for a form: labels replace field names, and options replace their codes.

use tidegate_rules::{Diagnostic, RuleRef, RuleType};

use super::fields::{Field, InputType, RuleKind, format_input_value};
use super::schema::find_rule_kind;
use crate::request_context::RequestContext;

/// Describes a diagnostic about an edit that was not made as text. It names the rule, but no position.
pub(crate) fn describe_diagnostic(context: &RequestContext, diagnostic: &Diagnostic) -> String {
    let Some((kind, rule_name)) = diagnostic.rule.as_ref().and_then(resolve_rule) else {
        return diagnostic.without_position().to_string();
    };
    let title = kind.title.select_text(context);
    let message = MessageFormatter { context, kind }.format_message(diagnostic, None);
    match rule_name {
        Some(rule_name) => format!("{title} “{rule_name}”: {message}"),
        None => format!("{title}: {message}"),
    }
}

/// Returns the kind and the name of `rule`. The reference to a ServiceComb entry has both in `KIND.NAME`.
fn resolve_rule(rule: &RuleRef) -> Option<(&'static RuleKind, Option<&str>)> {
    if rule.rule_type != RuleType::Servicecomb {
        return Some((find_rule_kind(rule.rule_type.name())?, rule.name.as_deref()));
    }
    let (kind_name, rule_name) = rule.name.as_deref()?.split_once('.')?;
    Some((find_rule_kind(kind_name)?, Some(rule_name)))
}

pub(super) struct MessageFormatter<'a> {
    pub(super) context: &'a RequestContext,
    pub(super) kind: &'a RuleKind,
}

impl MessageFormatter<'_> {
    /// Returns the message and the help of `diagnostic`. `input_field` is the field beside which they are shown.
    pub(super) fn format_message(&self, diagnostic: &Diagnostic, input_field: Option<&Field>) -> String {
        let quoted_path = format!("`{}`", diagnostic.field.as_deref().unwrap_or_default());
        let message = match input_field.zip(diagnostic.message.strip_prefix(&quoted_path)) {
            Some((field, predicate)) => {
                let predicate = self.describe_choice(field, predicate).unwrap_or_else(|| self.replace_names(predicate));
                format!("{}{predicate}", field.label.select_text(self.context))
            }
            None => self.replace_names(&diagnostic.message),
        };
        // For a missing field, the help can be the field's description, which the form already shows.
        let is_description = |help: &str| help.starts_with("it is ") && message.ends_with("is missing or blank");
        match diagnostic.help.as_deref().filter(|help| !is_description(help)) {
            Some(help) => format!("{message}; {}", self.replace_names(help)),
            None => message,
        }
    }

    /// Rewrites ` must be EXPECTED, not ACTUAL` for a select or a checkbox, whose values the form does not show.
    fn describe_choice(&self, field: &Field, predicate: &str) -> Option<String> {
        let (expected, actual) = predicate.strip_prefix(" must be ")?.split_once(", not ")?;
        match field.input_type {
            InputType::Checkbox => Some(format!(" must be {}", if expected == "true" { "on" } else { "off" })),
            _ => Some(format!(
                " must be “{}”, not “{}”",
                self.find_option_label(field, expected)?,
                self.find_option_label(field, actual)?
            )),
        }
    }

    /// Replaces each span in backticks in `text`. A value in double quotes is the user's input, and is unchanged.
    fn replace_names(&self, text: &str) -> String {
        let mut output = String::new();
        let mut remaining = text;
        while let Some(start) = remaining.find(['`', '"']) {
            output.push_str(&remaining[..start]);
            remaining = &remaining[start..];
            if let Some((name, suffix)) = remaining.strip_prefix('`').and_then(|span| span.split_once('`')) {
                remaining = self.append_name(name, suffix, &mut output);
            } else {
                let (literal, suffix) = remaining.split_at(measure_string_literal(remaining));
                output.push_str(literal);
                remaining = suffix;
            }
        }
        output + remaining
    }

    /// Appends the label of the field or kind `name` to `output`, and returns the rest of `suffix`. For a select,
    /// `` `name` CODE `` becomes the option's label, and `` `name` to CODE `` becomes both labels.
    fn append_name<'t>(&self, name: &str, suffix: &'t str, output: &mut String) -> &'t str {
        let field_name = name.rsplit('.').next().unwrap_or(name);
        let Some(field) = find_field(&self.kind.fields, field_name) else {
            let title = find_rule_kind(name).map_or(name, |kind| kind.title.select_text(self.context));
            output.extend(["“", title, "”"]);
            return suffix;
        };
        let label = field.label.select_text(self.context);
        if let Some((option_label, suffix)) = self.split_option(field, suffix, " ") {
            output.extend(["“", option_label, "”"]);
            return suffix;
        }
        output.extend(["“", label, "”"]);
        let Some((option_label, suffix)) = self.split_option(field, suffix, " to ") else { return suffix };
        output.extend([" to “", option_label, "”"]);
        suffix
    }

    /// If `text` starts with `separator` and a code of `field`, returns the option's label and the rest of `text`.
    fn split_option<'f, 't>(&self, field: &'f Field, text: &'t str, separator: &str) -> Option<(&'f str, &'t str)> {
        let text = text.strip_prefix(separator)?;
        let (code, suffix) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        Some((self.find_option_label(field, code)?, suffix))
    }

    fn find_option_label<'f>(&self, field: &'f Field, code: &str) -> Option<&'f str> {
        let InputType::Select(options) = &field.input_type else { return None };
        let option = options.iter().find(|option| format_input_value(&option.value) == code)?;
        Some(option.label.select_text(self.context))
    }
}

/// Finds the field `name` in `fields`, or else in the fields nested in them.
fn find_field<'f>(fields: &'f [Field], name: &str) -> Option<&'f Field> {
    fields.iter().find(|field| field.name == name).or_else(|| {
        fields.iter().find_map(|field| match &field.input_type {
            InputType::Group(nested) | InputType::List(nested) | InputType::Map(nested) => find_field(nested, name),
            _ => None,
        })
    })
}

/// Returns the length in bytes of the string literal at the start of `text`, or of `text` if it is not closed.
fn measure_string_literal(text: &str) -> usize {
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return index + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}
