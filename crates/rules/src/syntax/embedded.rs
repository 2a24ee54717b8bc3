//! Parses YAML that is embedded in a string, and maps its spans to the enclosing document.

use crate::span::Span;
use crate::syntax::budget::ValueBudget;
use crate::syntax::error::ParseError;
use crate::syntax::tree::{Node, Value};
use crate::syntax::yaml;

/// Parses the strings of one document. All of them share one value budget.
pub(crate) struct EmbeddedYamlParser<'t> {
    document_text: &'t str,
    budget: ValueBudget,
}

impl<'t> EmbeddedYamlParser<'t> {
    pub(crate) fn new(document_text: &'t str) -> Self {
        Self { document_text, budget: ValueBudget::default() }
    }

    /// Parses `string`, which is the value of the scalar at `scalar_span` in the document.
    pub(crate) fn parse_string<'a>(&mut self, string: &'a str, scalar_span: Span) -> Result<Node<'a>, ParseError> {
        let source_map = SourceMap::new(self.document_text, string, scalar_span);
        match yaml::parse_stream_with_budget(string, &mut self.budget).and_then(yaml::take_single_document) {
            Ok(Some(mut root)) => {
                source_map.remap_node(&mut root);
                Ok(root)
            }
            Ok(None) => Ok(Node { value: Value::Null, span: scalar_span }),
            Err(error) => {
                let span = error.span.clone().map_or(scalar_span, |range| source_map.map_span(Span::new(range)));
                Err(Box::new(error.with_span(span)))
            }
        }
    }
}

/// Maps offsets in a string to offsets in the document. It covers the lines before the first line that the document
/// writes with escapes.
struct SourceMap {
    /// The non-blank lines, in order.
    lines: Vec<LineMapping>,
    /// The length of the prefix of the string that the map covers.
    mapped_length: usize,
    /// The span of the whole scalar, which is the fallback for offsets that the map does not cover.
    scalar_span: Span,
}

struct LineMapping {
    string_offset: usize,
    document_offset: usize,
    /// The length of the line without trailing white space.
    length: usize,
}

impl SourceMap {
    fn new(document_text: &str, string: &str, scalar_span: Span) -> Self {
        let mut lines = Vec::new();
        let mut mapped_length = 0;
        let mut search_start = scalar_span.start();
        for line in string.split_inclusive('\n') {
            let content = line.trim_end();
            let remaining_source = document_text.get(search_start..scalar_span.end());
            let Some(distance) = remaining_source.and_then(|source| source.find(content)) else { break };
            let document_offset = search_start + distance;
            if !content.is_empty() {
                lines.push(LineMapping { string_offset: mapped_length, document_offset, length: content.len() });
            }
            mapped_length += line.len();
            search_start = document_offset + content.len();
        }
        Self { lines, mapped_length, scalar_span }
    }

    fn map_offset(&self, string_offset: usize) -> Option<usize> {
        if string_offset > self.mapped_length {
            return None;
        }
        let line_index = self.lines.partition_point(|line| line.string_offset <= string_offset).checked_sub(1)?;
        let line = &self.lines[line_index];
        Some(line.document_offset + (string_offset - line.string_offset).min(line.length))
    }

    fn map_span(&self, span: Span) -> Span {
        match (self.map_offset(span.start()), self.map_offset(span.end())) {
            (Some(start), Some(end)) => Span::new(start..end),
            _ => self.scalar_span,
        }
    }

    fn remap_node(&self, node: &mut Node<'_>) {
        node.span = self.map_span(node.span);
        match &mut node.value {
            Value::List(items) => {
                for item in items {
                    self.remap_node(item);
                }
            }
            Value::Map(members) => {
                for member in members {
                    member.key_span = self.map_span(member.key_span);
                    self.remap_node(&mut member.node);
                }
            }
            _ => {}
        }
    }
}
