//! Checks the size and the encoding of a document.

use crate::diagnostic::{Code, Diagnostic, ValidationError};
use crate::limits::MAX_BYTES;
use crate::span::Span;

/// Returns the bytes of a document as a string.
///
/// # Errors
///
/// Returns an error with [`Code::Limit`] if `bytes` is longer than [`MAX_BYTES`], or with [`Code::Encoding`] if it is
/// not UTF-8 or contains a NUL byte.
pub fn decode_utf8(bytes: &[u8]) -> Result<&str, ValidationError> {
    if bytes.len() > MAX_BYTES {
        let message = format!("the document is larger than the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Diagnostic::error(Code::Limit, message).into());
    }
    match std::str::from_utf8(bytes) {
        Ok(text) => match text.find('\0') {
            None => Ok(text),
            Some(offset) => Err(create_encoding_error(&text[..offset], "it contains NUL bytes, as UTF-16 does")),
        },
        Err(error) => {
            let valid_prefix = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let cause = match error.error_len() {
                None => "it is truncated inside a character",
                Some(_) => "it may be GBK, Latin-1 or UTF-16",
            };
            Err(create_encoding_error(valid_prefix, cause))
        }
    }
}

fn create_encoding_error(valid_prefix: &str, cause: &str) -> ValidationError {
    let error = Diagnostic::error(Code::Encoding, format!("the text is not UTF-8: {cause}"))
        .with_help("save it as UTF-8")
        .with_span(Span::empty_at(valid_prefix.len()));
    ValidationError::with_positions(vec![error], valid_prefix)
}
