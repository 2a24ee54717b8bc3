//! Enforces the depth and value limits during parsing, so that a malicious document costs little time and memory.

use crate::diagnostic::{Code, Diagnostic};
use crate::limits::{MAX_DEPTH, MAX_VALUES};
use crate::span::Span;
use crate::syntax::error::ParseError;

/// Counts the values of one document.
#[derive(Default)]
pub(super) struct ValueBudget {
    value_count: usize,
}

impl ValueBudget {
    /// Counts `value_count` values at `depth`. Returns an error at `span` if a limit is exceeded.
    pub(super) fn charge_values(&mut self, value_count: usize, depth: usize, span: Span) -> Result<(), ParseError> {
        self.value_count += value_count;
        let message = if depth > MAX_DEPTH {
            format!("the nesting is deeper than the limit of {MAX_DEPTH} levels")
        } else if self.value_count > MAX_VALUES {
            format!(
                "the document contains more than the limit of {MAX_VALUES} values, \
                 with YAML aliases expanded and an XML element counted as 4"
            )
        } else {
            return Ok(());
        };
        Err(Box::new(Diagnostic::error(Code::Limit, message).with_span(span)))
    }

    pub(super) fn refund_value(&mut self) {
        self.value_count -= 1;
    }
}
