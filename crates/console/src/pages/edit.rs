//! The edit of a document, and the functions that the editors and the save handler share.

use axum::http::StatusCode;
use tidegate_datasource_core::{Binding, Bytes, Revision, Stored};
use tidegate_rules::{Change, Decoded, RuleType, ValidationError};

use crate::document::Document;
use crate::page_error::PageError;
use crate::request_context::RequestContext;

/// A requested modification of one document.
pub(super) enum Edit {
    Changes(Vec<Change>),
    /// The content of the text editor, with the CRLF line breaks that browsers submit.
    Text(String),
    /// The body of an earlier revision.
    Rollback(Bytes),
}

/// Returns the name of the form field that holds the revision of a binding on which an edit is based.
pub(super) fn format_base_field_name(binding_name: &str) -> String {
    format!("base.{binding_name}")
}

/// Returns the value of the base revision field, which is empty for a missing document.
pub(super) fn format_base_revision(revision: Option<&Revision>) -> &str {
    revision.map_or("", Revision::as_str)
}

/// Reads the document of `binding` from its store. A failed read is a 502 error.
pub(super) async fn fetch_document(binding: &Binding) -> Result<Stored, PageError> {
    binding
        .fetch()
        .await
        .map_err(|error| PageError::new(StatusCode::BAD_GATEWAY, format!("{}: {error}", binding.address())))
}

/// Returns whether a document is missing (`decode_result` is `None`) or empty.
pub(super) fn is_missing_or_empty(decode_result: Option<&Result<Decoded, ValidationError>>) -> bool {
    decode_result.is_none_or(|result| result.as_ref().is_err_and(ValidationError::is_empty_document))
}

/// Selects the binding for a new rule among the `documents` that accept `rule_type`.
///
/// In order of precedence, it prefers a binding that is enforced, that already has rules of the type, that is
/// restricted to the type, and whose rules are not all of one type. Among equal bindings, it selects the last.
pub(super) fn select_binding<'d, 'a>(
    documents: impl Iterator<Item = &'d Document<'a>>,
    rule_type: RuleType,
) -> Option<&'d Document<'a>> {
    documents.filter(|document| document.accepts_rule_type(rule_type)).max_by_key(|document| {
        let existing_types = document.rules.types();
        [
            !document.is_shadow(),
            existing_types.contains(&rule_type),
            document.status.rule_type.is_some(),
            existing_types.len() != 1,
        ]
    })
}

/// Returns the error for a request that refers to a rule which is no longer in its document.
pub(super) fn create_stale_rule_error(context: &RequestContext, status: StatusCode) -> PageError {
    context.create_error(status, "That rule has been changed or removed meanwhile.", "该规则已被修改或删除。")
}
