//! Inserts, replaces and deletes the members of JSON and YAML maps by byte offset.
//!
//! "Flow" and "block" are YAML's names for the two styles of a map: in braces, which includes JSON, or on indented
//! lines.

use std::ops::Range;

use serde_json::Value as JsonValue;

use crate::edit::text::{parse_root, quote_string, render_inline, replace_range};
use crate::keys::normalize_key;
use crate::syntax::format::Format;
use crate::syntax::tree::{Member, Node, Value};

/// A member rendered in both styles.
pub(super) struct RenderedMember {
    pub(super) flow: String,
    pub(super) block: String,
}

/// The text of a document. Each method takes nodes that were parsed from `text`, and returns the edited text.
pub(super) struct MapEditor<'t> {
    pub(super) text: &'t str,
    /// The line terminator for inserted lines.
    pub(super) newline: &'static str,
}

impl MapEditor<'_> {
    pub(super) fn is_flow_style(&self, map: &Node<'_>) -> bool {
        self.text[map.span.start()..].starts_with('{')
    }

    /// Returns the range from the key of `member` to the last character of its value, without trailing comments.
    pub(super) fn get_member_range(&self, member: &Member<'_>) -> Range<usize> {
        let colon_end = member.key_span.end() + 1;
        member.key_span.start()..self.find_value_end(&member.node).max(colon_end)
    }

    /// Returns the range of `node`, without trailing comments.
    pub(super) fn get_value_range(&self, node: &Node<'_>) -> Range<usize> {
        node.span.start()..self.find_value_end(node).max(node.span.start())
    }

    fn find_value_end(&self, node: &Node<'_>) -> usize {
        let last_child = node.members().last().map(|member| &member.node).or(node.items().last());
        match last_child {
            Some(child) if !self.text[node.span.start()..].starts_with(['{', '[']) => self.find_value_end(child),
            _ => self.text[..node.span.end()].trim_end().len(),
        }
    }

    /// Returns the number of characters before `offset` on its line.
    pub(super) fn get_column(&self, offset: usize) -> usize {
        self.text[..offset].rsplit(['\n', '\u{feff}']).next().unwrap_or_default().chars().count()
    }

    /// Indents every line of `lines` after the first to the column of `offset`.
    pub(super) fn indent_to_column(&self, lines: &str, offset: usize) -> String {
        let column = self.get_column(offset);
        lines.replace('\n', &format!("{}{:column$}", self.newline, ""))
    }

    /// Appends `member` to `map`, in the style of `map`.
    pub(super) fn append_member(&self, map: &Node<'_>, member: &RenderedMember) -> String {
        let text = self.text;
        let Some(last_member) = map.members().last() else {
            return replace_range(text, map.span.range(), &format!("{{{}}}", member.flow));
        };
        let last_range = self.get_member_range(last_member);
        if self.is_flow_style(map) {
            return replace_range(text, last_range.end..last_range.end, &format!(", {}", member.flow));
        }
        let line_end =
            text[last_range.end..].find(['\r', '\n']).map_or(text.len(), |distance| last_range.end + distance);
        let new_lines = self.indent_to_column(&format!("\n{}", member.block), last_range.start);
        replace_range(text, line_end..line_end, &new_lines)
    }

    /// Deletes `member` from `map`. Returns `None` if `member` is not an element of `map`.
    pub(super) fn delete_member(&self, map: &Node<'_>, member: &Member<'_>) -> Option<String> {
        let text = self.text;
        let members = map.members();
        let index = members.element_offset(member)?;
        let member_range = self.get_member_range(member);
        let is_flow_style = self.is_flow_style(map);
        if members.len() == 1 {
            let map_range = if is_flow_style { map.span.range() } else { member_range };
            return Some(replace_range(text, map_range, "{}"));
        }
        let deleted_range = if !is_flow_style {
            let line_start = text[..member_range.start].trim_end_matches(' ').len();
            let next_line_start =
                text[member_range.end..].find('\n').map_or(text.len(), |distance| member_range.end + distance + 1);
            line_start..next_line_start
        } else if let Some(next_member) = members.get(index + 1) {
            member_range.start..next_member.key_span.start()
        } else {
            self.get_member_range(&members[index - 1]).end..member_range.end
        };
        Some(replace_range(text, deleted_range, ""))
    }

    /// Sets the member at `path` below `root` to `value`, or deletes it if `value` is `None`. Returns `None` if
    /// the parent of the member does not exist or is not a map.
    pub(super) fn set_member(&self, root: &Node<'_>, path: &[String], value: Option<&JsonValue>) -> Option<String> {
        let (key, parent_path) = path.split_last()?;
        let map = find_node(root, parent_path).filter(|node| matches!(node.value, Value::Map(_)))?;
        match (find_member(map, key), value) {
            (None, None) => Some(self.text.to_owned()),
            (Some(existing_member), None) => self.delete_member(map, existing_member),
            (None, Some(value)) => Some(self.append_member(map, &render_member(key, value)?)),
            (Some(existing_member), Some(value)) => {
                let rendered = render_member(key, value)?;
                let replacement = if self.is_flow_style(map) { rendered.flow } else { rendered.block };
                Some(replace_range(self.text, self.get_member_range(existing_member), &replacement))
            }
        }
    }
}

/// Returns the value that the keys in `path` lead to from `root`.
pub(super) fn find_node<'n, 'a>(root: &'n Node<'a>, path: &[String]) -> Option<&'n Node<'a>> {
    path.iter().try_fold(root, |node, key| Some(&find_member(node, key)?.node))
}

/// Returns the member with exactly `key`, or else the first member with another spelling of `key`.
fn find_member<'n, 'a>(map: &'n Node<'a>, key: &str) -> Option<&'n Member<'a>> {
    let members = map.members();
    let exact_match = members.iter().find(|member| member.key == key);
    exact_match.or_else(|| members.iter().find(|member| normalize_key(&member.key) == normalize_key(key)))
}

fn render_member(key: &str, value: &JsonValue) -> Option<RenderedMember> {
    let value_text = render_json_value(value)?;
    Some(RenderedMember {
        flow: format!("{}: {value_text}", quote_string(key)),
        block: format!("{}: {value_text}", render_block_key(key)),
    })
}

/// Renders `value` on one line, as text that is valid in both JSON and YAML.
pub(super) fn render_json_value(value: &JsonValue) -> Option<String> {
    Some(render_inline(&parse_root(&value.to_string(), Format::Json)?))
}

/// Renders a key of a block-style map, with quotes only if it is not an identifier.
pub(super) fn render_block_key(key: &str) -> String {
    let is_identifier = key.starts_with(char::is_alphabetic)
        && key.chars().all(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
    if is_identifier { key.to_owned() } else { quote_string(key) }
}
