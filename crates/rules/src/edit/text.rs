//! Parsing, rendering and splicing functions that the editors share.

use std::ops::Range;

use crate::syntax::document::parse_document;
use crate::syntax::format::Format;
use crate::syntax::tree::{Node, Value};

/// Returns the root of `text`, which is null for an empty document, or `None` if `text` is malformed.
pub(super) fn parse_root(text: &str, format: Format) -> Option<Node<'_>> {
    Some(parse_document(text, format).ok()?.root.unwrap_or_default())
}

/// Returns the list under the top-level `list_key`, or `root` itself if `list_key` is `None`.
pub(super) fn find_list<'n, 'a>(root: &'n Node<'a>, list_key: Option<&str>) -> Option<&'n Node<'a>> {
    match list_key {
        Some(key) => root.get(key),
        None => Some(root),
    }
}

pub(super) fn replace_range(text: &str, range: Range<usize>, replacement: &str) -> String {
    [&text[..range.start], replacement, &text[range.end..]].concat()
}

pub(super) fn detect_newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Converts a number such as `50.0` to `50`.
pub(super) fn strip_zero_fraction(number: &str) -> &str {
    number.strip_suffix(".0").unwrap_or(number)
}

/// Renders `text` as a JSON string, which is also a valid YAML scalar.
pub(super) fn quote_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Renders `node` as JSON on one line, which is also valid YAML.
pub(super) fn render_inline(node: &Node<'_>) -> String {
    match &node.value {
        Value::Bare(literal) if literal.parse::<f64>().is_ok() => strip_zero_fraction(literal).to_owned(),
        Value::List(items) => {
            let rendered_items: Vec<_> = items.iter().map(render_inline).collect();
            format!("[{}]", rendered_items.join(", "))
        }
        Value::Map(members) => {
            let rendered_members: Vec<_> = members
                .iter()
                .map(|member| format!("{}: {}", quote_string(&member.key), render_inline(&member.node)))
                .collect();
            format!("{{{}}}", rendered_members.join(", "))
        }
        _ => node.to_json().to_string(),
    }
}
