//! Applies one change to a document: validates the change, selects the editor, and verifies the result.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::change::Change;
use crate::decode::decoder::{Decoded, Decoder};
use crate::diagnostic::ValidationError;
use crate::edit::error::EditError;
use crate::edit::json::JsonEditor;
use crate::edit::operation::ListEditor;
use crate::edit::yaml::YamlEditor;
use crate::edit::{lists, servicecomb};
use crate::encode::encode_json;
use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;
use crate::rule_set::RuleSet;
use crate::syntax::encoding;
use crate::syntax::format::Format;

/// A valid document, with the result of decoding it.
#[derive(Clone)]
pub(super) struct ValidDocument {
    pub(super) text: String,
    pub(super) decoded: Decoded,
}

impl ValidDocument {
    pub(super) fn decode(decoder: Decoder, bytes: &[u8]) -> Result<Self, ValidationError> {
        let decoded = decoder.decode(bytes)?;
        Ok(Self { text: encoding::decode_utf8(bytes)?.to_owned(), decoded })
    }

    /// Returns `None` if `document` is missing or empty.
    pub(super) fn decode_if_present(
        decoder: Decoder,
        document: Option<&[u8]>,
    ) -> Result<Option<Self>, ValidationError> {
        match document.map(|bytes| Self::decode(decoder, bytes)) {
            Some(Err(error)) if error.is_empty_document() => Ok(None),
            result => result.transpose(),
        }
    }
}

impl Decoder {
    /// Returns the text of `document` with `change` applied. If `document` is `None` or empty, an addition creates a
    /// new document.
    ///
    /// The changed rule is written in Java's flat form. It keeps its unknown fields. All other text is preserved,
    /// including comments. Adding a rule that already exists changes nothing. The result is verified by decoding it
    /// again.
    ///
    /// ```
    /// use tidegate_rules::{Change, Decoder, FlowRule};
    ///
    /// let document = br#"[{"resource": "search", "count": 30 /* agreed */}]"#;
    /// let old = FlowRule::qps("search", 30.0).into();
    /// let new = FlowRule::qps("search", 50.0).into();
    /// let edited = Decoder::new().edit(Some(document), &Change::Replace { old, new })?;
    /// assert_eq!(edited, r#"[{"resource": "search", "count": 50 /* agreed */}]"#);
    /// # Ok::<(), tidegate_rules::EditError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`EditError::InvalidRule`] or [`EditError::InvalidDocument`] if the new rule or `document` is invalid.
    /// - [`EditError::NotFound`] if `document` does not contain the rule to replace or remove.
    /// - [`EditError::OtherType`] if the decoder, `document` or the replaced rule has another rule type.
    /// - [`EditError::DuplicateName`] if another ServiceComb entry has the kind and name of the new entry.
    /// - [`EditError::ReadOnlyFormat`] if the format is XML.
    /// - [`EditError::Mismatch`] if the edited text would not decode to the expected rules.
    pub fn edit(&self, document: Option<&[u8]>, change: &Change) -> Result<String, EditError> {
        let change = self.normalize_change(change)?;
        let edited_document = match ValidDocument::decode_if_present(*self, document) {
            Ok(Some(valid_document)) => self.edit_valid_document(&valid_document, &change)?,
            Ok(None) => self.edit_empty_document(document.unwrap_or_default(), &change)?,
            Err(error) => return Err(EditError::InvalidDocument(error)),
        };
        Ok(edited_document.text)
    }

    /// Validates `change`, and returns it with its new rule as the decoder would return it.
    pub(super) fn normalize_change(&self, change: &Change) -> Result<Change, EditError> {
        let rule_type = change.after().unwrap_or(change.rule()).rule_type();
        for document_type in [self.rule_type.unwrap_or(rule_type), change.rule().rule_type()] {
            if document_type != rule_type {
                return Err(EditError::OtherType { document_type, rule_type });
            }
        }
        let Some(new_rule) = change.after() else { return Ok(change.clone()) };
        let validated_rules = RuleSet::new([new_rule.clone()]).map_err(EditError::InvalidRule)?;
        let new = Rule::clone(validated_rules.iter().next().ok_or(EditError::Mismatch)?);
        Ok(match change.before() {
            Some(old) => Change::Replace { old: old.clone(), new },
            None => Change::Add(new),
        })
    }

    /// Applies a normalized `change` to `bytes`, which are a document without rules.
    pub(super) fn edit_empty_document(&self, bytes: &[u8], change: &Change) -> Result<ValidDocument, EditError> {
        let Change::Add(rule) = change else { return Err(EditError::NotFound) };
        let new_text = self.create_document(rule)?;
        // An empty document may still have comments, such as rules that are commented out.
        let comments = encoding::decode_utf8(bytes).unwrap_or_default().trim();
        if !comments.is_empty()
            && let Ok(document) = ValidDocument::decode(*self, format!("{comments}\n{new_text}").as_bytes())
        {
            return Ok(document);
        }
        ValidDocument::decode(*self, new_text.as_bytes()).map_err(|_| EditError::Mismatch)
    }

    /// Applies a normalized `change` to `document`.
    pub(super) fn edit_valid_document(
        &self,
        document: &ValidDocument,
        change: &Change,
    ) -> Result<ValidDocument, EditError> {
        let ValidDocument { text, decoded } = document;
        if let Change::Add(rule) = change {
            if decoded.rules.contains(rule) {
                return Ok(document.clone());
            }
            let is_empty_plain_list =
                decoded.rules.is_empty() && !decoded.layout.is_bundle && !decoded.layout.lists.is_empty();
            if is_empty_plain_list && rule.rule_type() == RuleType::Servicecomb {
                return self.edit_empty_document(b"", change);
            }
        }
        let edited_text = rewrite_text(text, decoded, change)?;
        let edited = ValidDocument::decode(self.format(decoded.format), edited_text.as_bytes());
        let expected_rules = apply_to_rules(decoded.rules.clone(), change);
        edited.ok().filter(|edited| expected_rules.diff(&edited.decoded.rules).is_empty()).ok_or(EditError::Mismatch)
    }

    /// Creates a document that contains only `rule`. A Sentinel rule is written as JSON, which is also valid YAML.
    fn create_document(&self, rule: &Rule) -> Result<String, EditError> {
        if self.format == Some(Format::Xml) {
            return Err(EditError::ReadOnlyFormat);
        }
        if rule.rule_type() == RuleType::Servicecomb {
            return servicecomb::create_document(rule, self.format).ok_or(EditError::Mismatch);
        }
        let json = match self.rule_type {
            Some(_) => encode_json(&[rule]),
            None => encode_json(&BTreeMap::from([(rule.rule_type(), [rule])])),
        };
        Ok(json + "\n")
    }
}

/// Applies `change` to `text`, which decodes to `decoded`.
fn rewrite_text(text: &str, decoded: &Decoded, change: &Change) -> Result<String, EditError> {
    let list_editor: &dyn ListEditor = match decoded.format {
        Format::Json => &JsonEditor,
        Format::Yaml => &YamlEditor,
        Format::Xml => return Err(EditError::ReadOnlyFormat),
    };
    let rule_type = change.rule().rule_type();
    let old_rule_index = match change.before() {
        Some(old_rule) => {
            let mut same_type_rules = decoded.rules.iter().filter(|rule| rule.rule_type() == rule_type);
            Some(same_type_rules.position(|rule| **rule == *old_rule).ok_or(EditError::NotFound)?)
        }
        None => None,
    };
    let layout = &decoded.layout;
    if rule_type == RuleType::Servicecomb && (layout.is_bundle || layout.lists.is_empty()) {
        check_unique_name(&decoded.rules, change)?;
        return servicecomb::edit_entry(text, decoded.format, change).ok_or(EditError::Mismatch);
    }
    lists::edit_list(list_editor, text, decoded, old_rule_index, change)
}

fn check_unique_name(existing_rules: &RuleSet, change: &Change) -> Result<(), EditError> {
    if let Some(new_rule) = change.after()
        && existing_rules.iter().any(|rule| rule.key() == new_rule.key() && Some(&**rule) != change.before())
    {
        return Err(EditError::DuplicateName(new_rule.format_title()));
    }
    Ok(())
}

/// Returns the rules that the edited document must contain, in any order.
fn apply_to_rules(mut rule_set: RuleSet, change: &Change) -> RuleSet {
    if let Some(index) = rule_set.iter().position(|rule| Some(&**rule) == change.before()) {
        rule_set.rules.remove(index);
    }
    if let Some(new_rule) = change.after() {
        rule_set.rules.push(Arc::new(new_rule.clone()));
    }
    rule_set
}
