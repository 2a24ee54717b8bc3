//! The limits on a document. A document that exceeds one is rejected, in bounded time and memory.

/// The maximum size of a document, in bytes.
pub const MAX_BYTES: usize = 16 << 20;
/// The maximum number of rules in a document, and of items in any list of a rule.
pub const MAX_RULES: usize = 100_000;
/// The maximum nesting depth.
pub const MAX_DEPTH: usize = 32;
/// The maximum number of values of any type, including every copy that a YAML alias creates.
pub const MAX_VALUES: usize = 1_500_000;
/// The maximum number of distinct regular expressions in a document.
pub const MAX_PATTERNS: usize = 1_000;
/// The maximum size of the source of a regular expression, in bytes.
pub const MAX_PATTERN_BYTES: usize = 1_024;
/// The maximum size of a compiled regular expression, in bytes.
pub const MAX_COMPILED_PATTERN_BYTES: usize = 128 << 10;
/// The maximum number of backtracking steps for one input. An input that needs more counts as a match.
pub const MAX_BACKTRACKS: usize = 100_000;
/// The maximum number of errors reported for one document. Warnings have a separate limit of the same size.
pub const MAX_DIAGNOSTICS: usize = 1_000;
