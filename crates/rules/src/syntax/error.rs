//! The errors of the parsers. It is unknown which parts of a malformed document are rules, so they quote none of it.

use crate::diagnostic::{Code, Diagnostic};
use crate::span::Span;
use crate::syntax::format::Format;

/// The first error of a parser. It is boxed, because it is returned through every level of a recursive descent.
pub(crate) type ParseError = Box<Diagnostic>;

pub(super) fn create_syntax_error(message: impl Into<String>, span: Span) -> ParseError {
    Box::new(Diagnostic::error(Code::Syntax, message).with_span(span))
}

pub(super) fn create_truncation_error(format: Format, text: &str) -> ParseError {
    let message = format!("the {format} is truncated: it ends before every value is closed");
    create_syntax_error(message, Span::empty_at(text.trim_end().len()))
}
