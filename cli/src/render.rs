//! Human-readable output: diagnostics with a source line and carets, coloured on a terminal, and counts.

use std::io::{BufWriter, Write};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anyhow::Result;
use tidegate_rules::{Decoded, Diagnostic, RuleSet, Severity, ValidationError};

use crate::error::AlreadyReported;

/// The most bytes shown on each side of a diagnostic's position. Java writes a whole document on one line.
const MAX_CONTEXT_BYTES: usize = 400;

/// The part of a source line that a diagnostic shows.
struct LineExcerpt<'a> {
    text: &'a str,
    /// The bytes of `text` to underline.
    highlight: Range<usize>,
}

impl<'a> LineExcerpt<'a> {
    /// Returns the part of the line at `span` that is within `quotable_span`. The rest of the line may be a password.
    fn from_span(document: &'a str, span: &Range<usize>, quotable_span: &Range<usize>) -> Self {
        let span_start = document.floor_char_boundary(span.start);
        let before_rule = &document[..document.floor_char_boundary(quotable_span.start)];
        let indentation_start = before_rule.trim_end_matches([' ', '\t', '-', '[']).len();
        let context_start =
            document.floor_char_boundary(span_start.saturating_sub(MAX_CONTEXT_BYTES).max(indentation_start));
        let context_end = document.floor_char_boundary(quotable_span.end.min(span_start + MAX_CONTEXT_BYTES));
        let prefix = document[context_start..span_start].rsplit(['\n', '\r', '\u{feff}']).next().unwrap_or_default();
        let suffix = document[span_start..context_end].split(['\n', '\r']).next().unwrap_or_default();
        Self {
            text: &document[span_start - prefix.len()..span_start + suffix.len()],
            highlight: prefix.len()..prefix.len() + suffix.floor_char_boundary(span.len()),
        }
    }

    /// The one-based column of the highlight within the excerpt.
    fn highlight_column(&self) -> usize {
        self.text[..self.highlight.start].chars().count() + 1
    }
}

/// Formats `error` and its chain of causes.
pub(crate) fn format_error(error: &anyhow::Error) -> String {
    Renderer::styled().render(&[Group::with_title(Level::ERROR.primary_title(describe_error_chain(error)))])
}

/// Joins the messages of `error` and its causes, up to the first that already quotes its root cause.
pub(crate) fn describe_error_chain(error: &anyhow::Error) -> String {
    let root_message = error.root_cause().to_string();
    let mut messages = Vec::new();
    for cause in error.chain() {
        if messages.push_mut(cause.to_string()).contains(&root_message) {
            break;
        }
    }
    messages.join(": ")
}

/// Prints the warnings of a valid document and returns it, or prints the errors of an invalid document and returns
/// [`AlreadyReported`].
pub(crate) fn report_decode_result(
    name: &str,
    document: &[u8],
    result: Result<Decoded, ValidationError>,
) -> Result<Decoded> {
    match result {
        Ok(decoded) => {
            print_diagnostics(name, document, &decoded.warnings)?;
            Ok(decoded)
        }
        Err(error) => {
            print_diagnostics(name, document, error.errors())?;
            Err(AlreadyReported.into())
        }
    }
}

/// Prints `diagnostics` to standard error. `name` is the path or address of `document`.
pub(crate) fn print_diagnostics(name: &str, document: &[u8], diagnostics: &[Diagnostic]) -> Result<()> {
    let valid_prefix = document.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let mut stderr = BufWriter::new(anstream::stderr().lock());
    for diagnostic in diagnostics {
        writeln!(stderr, "{}\n", format_diagnostic(name, valid_prefix, diagnostic))?;
    }
    Ok(stderr.flush()?)
}

fn format_diagnostic(name: &str, document: &str, diagnostic: &Diagnostic) -> String {
    let level = if diagnostic.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let title = match &diagnostic.rule {
        Some(rule) => format!("{rule}: {}", diagnostic.message),
        None => diagnostic.message.to_string(),
    };
    let mut group = add_location(Group::with_title(level.primary_title(title)), name, document, diagnostic);
    if let Some(help) = &diagnostic.help {
        group = group.element(Level::HELP.message(help));
    }
    Renderer::styled().render(&[group])
}

/// Adds `name` to `group`, with the position if `diagnostic` has one, and the source line if that is in a rule.
fn add_location<'a>(group: Group<'a>, name: &'a str, document: &'a str, diagnostic: &Diagnostic) -> Group<'a> {
    let Some((span, position)) = diagnostic.span.as_ref().zip(diagnostic.position) else {
        return group.element(Origin::path(name));
    };
    let origin = Origin::path(name).line(position.line).char_column(position.column);
    let Some(quotable_span) = &diagnostic.quotable_span else { return group.element(origin) };
    let excerpt = LineExcerpt::from_span(document, span, quotable_span);
    let includes_line_start = excerpt.highlight_column() == position.column;
    let snippet = Snippet::source(excerpt.text)
        .line_start(position.line)
        .annotation(AnnotationKind::Primary.span(excerpt.highlight));
    if includes_line_start {
        group.element(snippet.path(name))
    } else {
        // A snippet computes its column from the truncated line, so a separate origin shows the real column.
        group.element(origin).element(snippet.path("(part of the line)"))
    }
}

/// Formats `count` with the singular or plural of `noun`: `1 rule`, `2 rules`.
pub(crate) fn format_count(count: usize, noun: &str) -> String {
    let plural_suffix = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural_suffix}")
}

/// Formats the number of rules of each type: `3 flow rules`, or `5 rules (3 flow, 2 degrade)`.
pub(crate) fn format_rule_counts(rules: &RuleSet) -> String {
    match rules.types().as_slice() {
        [] => "no rules".to_owned(),
        [rule_type] => format_count(rules.len(), &format!("{rule_type} rule")),
        rule_types => {
            let mut type_counts = Vec::new();
            for rule_type in rule_types {
                let rule_count = rules.iter().filter(|rule| rule.rule_type() == *rule_type).count();
                type_counts.push(format!("{rule_count} {rule_type}"));
            }
            format!("{} ({})", format_count(rules.len(), "rule"), type_counts.join(", "))
        }
    }
}
