//! Errors and warnings about a document, with their positions.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use crate::model::rule_type::RuleType;
use crate::span::Span;

/// Whether a [`Diagnostic`] causes its document to be rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The document is rejected.
    Error,
    /// The document is valid, but may not behave as its author expects.
    Warning,
}

/// The machine-readable category of a [`Diagnostic`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The document contains only white space and comments.
    Empty,
    /// The document is not UTF-8.
    Encoding,
    /// The document is not well-formed JSON, YAML or XML.
    Syntax,
    /// The document exceeds one of the [`limits`](crate::limits).
    Limit,
    /// A key occurs twice, or two keys contradict each other.
    Duplicate,
    /// A key is probably a misspelled field name.
    Misspelt,
    /// The type of a rule differs from the type of the document.
    OtherType,
    /// A rule uses the field names of Sentinel's Go or Rust port.
    Dialect,
    /// A value is missing or not allowed.
    Invalid,
    /// No call or request can match a name or a condition of a rule. Earlier releases accepted such a rule: see
    /// [`Decoder::allow_unmatchable`](crate::Decoder::allow_unmatchable).
    Unmatchable,
    /// A rule is valid, but probably does not behave as its author expects.
    Surprising,
    /// Java services that share the document would load it differently from Tidegate.
    Java,
}

/// A line and column in a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Position {
    /// The line number, starting at 1.
    pub line: usize,
    /// The column number in characters, starting at 1.
    pub column: usize,
}

/// Identifies the rule that a [`Diagnostic`] refers to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RuleRef {
    /// The type that the rule was decoded as.
    #[serde(rename = "type")]
    pub rule_type: RuleType,
    /// The 1-based index of the rule among the document's rules of that type.
    pub number: usize,
    /// The resource or API name of the rule, if it has one.
    pub name: Option<String>,
}

impl fmt::Display for RuleRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rule {}", self.rule_type, self.number)?;
        if let Some(name) = &self.name {
            write!(f, " ({name:?})")?;
        }
        Ok(())
    }
}

/// One error or warning. It displays as a single line.
///
/// A document may also contain an application's passwords, so a diagnostic quotes only text of the rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether the diagnostic is an error or a warning.
    pub severity: Severity,
    /// The machine-readable category.
    pub code: Code,
    /// A description of the cause.
    pub message: String,
    /// A suggested fix, if `message` does not imply one.
    pub help: Option<String>,
    /// The affected rule.
    pub rule: Option<RuleRef>,
    /// The path of the affected field, such as `count` or `paramFlowItemList[0].object`.
    pub field: Option<String>,
    /// The position at which `span` starts. Rules built in code have no positions.
    #[serde(flatten)]
    pub position: Option<Position>,
    /// The affected byte range of the document.
    #[serde(skip)]
    pub span: Option<Range<usize>>,
    /// The byte range of the rule in which `span` starts. A source excerpt must not exceed it. It is `None` if the
    /// text at `span` is not known to be a rule, as after a syntax error.
    #[serde(skip)]
    pub quotable_span: Option<Range<usize>>,
}

impl Diagnostic {
    /// Creates an error that refers to the whole document.
    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code,
            message: message.into(),
            help: None,
            rule: None,
            field: None,
            position: None,
            span: None,
            quotable_span: None,
        }
    }

    /// Creates a warning that refers to the whole document.
    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::error(code, message).into_warning()
    }

    /// Returns a copy without `position` and the spans, for a document whose text the user cannot see.
    #[must_use]
    pub fn without_position(&self) -> Self {
        Self { position: None, span: None, quotable_span: None, ..self.clone() }
    }

    pub(crate) fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub(crate) fn with_span(self, span: Span) -> Self {
        Self { span: Some(span.range()), ..self }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn with_field(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        if let Some(rule) = &self.rule {
            write!(f, "{rule}: ")?;
        }
        f.write_str(&self.message)?;
        if let Some(help) = &self.help {
            write!(f, "; {help}")?;
        }
        Ok(())
    }
}

/// The reason that a document is rejected: all of its errors, in document order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct ValidationError {
    errors: Arc<[Diagnostic]>,
}

impl ValidationError {
    pub(crate) fn new(errors: Vec<Diagnostic>) -> Self {
        Self { errors: errors.into() }
    }

    /// Creates a validation error from `errors`, and computes their positions in `text`.
    pub(crate) fn with_positions(mut errors: Vec<Diagnostic>, text: &str) -> Self {
        assign_positions(&mut errors, text);
        Self::new(errors)
    }

    /// Returns the errors, in document order. There is at least one.
    pub fn errors(&self) -> &[Diagnostic] {
        &self.errors
    }

    /// Returns whether the document has no content, like a file that is read while it is being saved.
    pub fn is_empty_document(&self) -> bool {
        self.errors.iter().all(|error| error.code == Code::Empty)
    }
}

impl From<Diagnostic> for ValidationError {
    fn from(error: Diagnostic) -> Self {
        Self::new(vec![error])
    }
}

/// Writes one error per line.
impl fmt::Display for ValidationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, error) in self.errors.iter().enumerate() {
            let separator = if index == 0 { "" } else { "\n" };
            write!(f, "{separator}{error}")?;
        }
        Ok(())
    }
}

impl std::error::Error for ValidationError {}

/// Sorts `diagnostics` into document order and computes their positions, in one pass over `text`.
pub(crate) fn assign_positions(diagnostics: &mut [Diagnostic], text: &str) {
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.as_ref().map_or(usize::MAX, |span| span.start));
    let mut position = Position { line: 1, column: 1 };
    let mut characters = text.char_indices().peekable();
    for diagnostic in diagnostics {
        let Some(span) = &diagnostic.span else { break };
        while let Some((offset, character)) = characters.next_if(|(offset, _)| *offset < span.start) {
            match character {
                '\u{feff}' if offset == 0 => {}
                '\r' if text[offset..].starts_with("\r\n") => {}
                '\n' | '\r' => position = Position { line: position.line + 1, column: 1 },
                _ => position.column += 1,
            }
        }
        diagnostic.position = Some(position);
    }
}

/// Truncates `text` and replaces its control characters, so that a message can quote it.
pub(crate) fn format_excerpt(text: &str) -> String {
    const MAX_CHARACTERS: usize = 80;
    let mut characters = text.chars().map(|character| if character.is_control() { '\u{fffd}' } else { character });
    let mut excerpt: String = characters.by_ref().take(MAX_CHARACTERS).collect();
    if characters.next().is_some() {
        excerpt.push('…');
    }
    excerpt
}
