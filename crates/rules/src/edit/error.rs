//! The errors of an edit.

use crate::diagnostic::ValidationError;
use crate::model::rule_type::RuleType;

/// The reason that a [`Change`](crate::Change) was rejected.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The new rule is invalid.
    #[error("the rule is invalid: {0}")]
    InvalidRule(#[source] ValidationError),
    /// The text that is to replace the document is invalid.
    #[error("the new text is invalid: {0}")]
    InvalidText(#[source] ValidationError),
    /// The document is invalid before the edit.
    #[error("the stored document is invalid, so repair it first: {0}")]
    InvalidDocument(#[source] ValidationError),
    /// The document does not contain the rule to replace or remove.
    #[error("the rule is no longer in the document: someone has changed or removed it; load the rules again")]
    NotFound,
    /// The document is a plain list of another rule type.
    #[error(
        "the document contains only {document_type} rules; \
         bind a source for {rule_type} rules, or convert the document to a bundle"
    )]
    OtherType {
        /// The type of the rules in the document.
        document_type: RuleType,
        /// The type of the changed rule.
        rule_type: RuleType,
    },
    /// The document already has a ServiceComb entry of the same kind and name. The string describes that entry.
    #[error("{0} already exists; change that entry, or choose another name")]
    DuplicateName(String),
    /// The document is XML, which cannot be edited.
    #[error("XML documents are read-only; convert this one with `tidegate check --print`")]
    ReadOnlyFormat,
    /// The edited text would not decode to the expected rules.
    #[error(
        "the change would alter how other rules are read; \
         set the binding's `rule-type`, or, with YAML aliases, edit the text manually"
    )]
    Mismatch,
}
