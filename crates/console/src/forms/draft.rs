//! The content of a rule form, which may be invalid.

use serde_json::{Value, json};
use tidegate_rules::{Code, Decoder, Diagnostic, Format, Rule, RuleType, ValidationError};

use super::encoding::{decode_form, encode_form};
use super::fields::{InputType, RuleKind, format_input_value};
use super::merge::{MergeOutcome, merge_three_way};
use crate::params::Params;

pub(crate) struct Draft {
    pub(crate) kind: &'static RuleKind,
    pub(super) values: Value,
}

impl Draft {
    /// Creates a blank draft. If the first field of `kind` is a text input, `rule_name` is its initial value.
    pub(crate) fn new(kind: &'static RuleKind, rule_name: Option<&str>) -> Self {
        let mut values = json!({});
        if let Some(rule_name) = rule_name
            && let Some(first_field) = kind.fields.first()
            && matches!(first_field.input_type, InputType::Text)
        {
            values[&first_field.name] = rule_name.into();
        }
        Self { kind, values }
    }

    pub(crate) fn from_rule(kind: &'static RuleKind, rule: &Rule) -> Self {
        Self { kind, values: serde_json::to_value(rule).unwrap_or_default() }
    }

    pub(crate) fn from_params(kind: &'static RuleKind, params: &Params) -> Self {
        Self { kind, values: decode_form(&kind.fields, params) }
    }

    /// Returns whether submitting this draft's form unmodified produces `rule`. A form cannot represent some values,
    /// such as an empty string or a line break.
    pub(crate) fn is_round_trip_equal(&self, rule: &Rule) -> bool {
        let params = encode_form(&self.kind.fields, &self.values);
        Self::from_params(self.kind, &params).to_rule().is_ok_and(|submitted_rule| submitted_rule == *rule)
    }

    /// Applies a concurrent edit from `base_rule` to `current_rule` to the values that this draft has not changed.
    pub(crate) fn merge_concurrent_edit(&mut self, base_rule: &Rule, current_rule: &Rule) -> MergeOutcome {
        let remote = Self::from_rule(self.kind, current_rule);
        let local_rule = match self.to_rule() {
            Ok(local_rule) if remote.is_round_trip_equal(current_rule) => local_rule,
            _ if base_rule == current_rule => return MergeOutcome::Complete,
            _ => return MergeOutcome::Partial,
        };
        let local = Self::from_rule(self.kind, &local_rule);
        let base = Self::from_rule(self.kind, base_rule);
        let (values, outcome) = merge_three_way(&local.values, &base.values, &remote.values);
        self.values = values;
        outcome
    }

    /// Decodes the draft with the same validation as a stored document.
    pub(crate) fn to_rule(&self) -> Result<Rule, ValidationError> {
        let document = if self.kind.rule_type == RuleType::Servicecomb {
            // The decoder skips a nested key that starts like a comment, but validates the name in a dotted key.
            let key = format!("servicecomb.{}.{}", self.kind.name, format_input_value(&self.values["name"]));
            json!({ key: self.values })
        } else {
            json!({ self.kind.name: [self.values] })
        };
        let decoded = Decoder::new().format(Format::Json).decode(document.to_string().as_bytes())?;
        let rule = decoded.rules.iter().next().map(|rule| Rule::clone(rule));
        rule.ok_or_else(|| Diagnostic::error(Code::Invalid, "the submitted form contains no rule").into())
    }
}
