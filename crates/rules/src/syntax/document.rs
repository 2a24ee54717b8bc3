//! Parses a document with the parser for its format.

use crate::diagnostic::ValidationError;
use crate::syntax::error::ParseError;
use crate::syntax::format::Format;
use crate::syntax::tree::{Node, Tree};
use crate::syntax::{json, xml, yaml};

/// Parses a YAML stream, and returns the root of each document with aliases and merge keys resolved.
///
/// # Errors
///
/// Returns the first syntax error, or an error if the stream exceeds the depth or value [`limits`](crate::limits).
pub fn parse_yaml_documents(text: &str) -> Result<Vec<Node<'_>>, ValidationError> {
    yaml::parse_stream(text).map_err(|error| ValidationError::with_positions(vec![*error], text))
}

pub(crate) fn parse_document(text: &str, format: Format) -> Result<Tree<'_>, ValidationError> {
    parse_document_with_filter(text, format, |_| Ok(()))
}

/// Parses `text`. `filter_documents` may remove documents from a YAML stream, and at most one non-empty document may
/// remain.
pub(crate) fn parse_document_with_filter<'a>(
    text: &'a str,
    format: Format,
    filter_documents: impl FnOnce(&mut Vec<Node<'a>>) -> Result<(), ParseError>,
) -> Result<Tree<'a>, ValidationError> {
    let result = match format {
        Format::Json => json::parse_document(text),
        Format::Yaml => yaml::parse_stream(text).and_then(|mut documents| {
            filter_documents(&mut documents)?;
            yaml::take_single_document(documents).map(Tree::from_root)
        }),
        Format::Xml => xml::parse_document(text).map(Tree::from_root),
    };
    result.map_err(|error| ValidationError::with_positions(vec![*error], text))
}
