//! Edits JSON. Fields are changed through jsonc-parser's concrete syntax tree. Whole rules are inserted and removed
//! by byte offset, because that tree would reformat the white space of the enclosing list.

use std::ops::Range;

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseOptions, Scanner, ScannerOptions};

use crate::edit::operation::{ListEditor, ListOperation};
use crate::edit::patch::Patch;
use crate::edit::text::{detect_newline, find_list, parse_root, render_inline, replace_range, strip_zero_fraction};
use crate::span::Span;
use crate::syntax::format::Format;
use crate::syntax::tree::{Node, Value};

pub(super) struct JsonEditor;

impl ListEditor for JsonEditor {
    fn wrap_in_list(&self, text: &str, rule_range: Range<usize>) -> String {
        replace_range(text, rule_range.clone(), &format!("[{}]", &text[rule_range]))
    }

    fn apply_operation(&self, text: &str, list_key: Option<&str>, operation: ListOperation<'_>) -> Option<String> {
        let root = parse_root(text, Format::Json)?;
        let list = find_list(&root, list_key)?;
        match operation {
            ListOperation::Create { rule_type, rule } => {
                let last_span = root.members().last().map(|member| member.key_span.extend_to(member.node.span));
                let rule_text = render_rule(rule, RuleStyle::MultiLine).replace('\n', "\n  ");
                Some(append_element(text, root.span, last_span, &format!("\"{rule_type}\": [\n  {rule_text}\n]")))
            }
            ListOperation::Append { rule } => {
                let last_span = list.items().last().map(|item| item.span);
                let style = match last_span {
                    Some(span) if !text[span.range()].contains('\n') => RuleStyle::SingleLine,
                    _ => RuleStyle::MultiLine,
                };
                Some(append_element(text, list.span, last_span, &render_rule(rule, style)))
            }
            ListOperation::Remove { index } => remove_item(text, list.items(), index),
            ListOperation::Patch { index, patch } => {
                let rule_span = list.items().get(index)?.span;
                let patched_text = apply_patch(&text[rule_span.range()], &patch)?;
                Some(replace_range(text, rule_span.range(), &patched_text))
            }
        }
    }
}

fn apply_patch(rule_text: &str, patch: &Patch<'_>) -> Option<String> {
    // The decoder's stricter parser has accepted the text, so the lenient default options accept nothing more.
    let root = CstRootNode::parse(rule_text, &ParseOptions::default()).ok()?;
    let object = root.object_value()?;
    for (key, value) in &patch.assignments {
        if let Some(property) = object.get(key) {
            property.set_value(convert_to_cst(value));
        } else {
            object.append(key, convert_to_cst(value));
        }
    }
    for key in &patch.removed_keys {
        if let Some(property) = object.get(key) {
            property.remove();
        }
    }
    Some(root.to_string())
}

/// Inserts `element` on a new line at the end of the array or object at `container_span`. `last_span` is the span of
/// its current last element.
fn append_element(text: &str, container_span: Span, last_span: Option<Span>, element: &str) -> String {
    let newline = detect_newline(text);
    let container_indent = get_indentation(text, container_span.start());
    let element_indent = match last_span {
        Some(span) if text[container_span.start()..span.start()].contains('\n') => {
            get_indentation(text, span.start()).to_owned()
        }
        _ => format!("{container_indent}  "),
    };
    // Insert after any comment that follows the last element, so that the comment stays next to that element.
    let insert_offset = text[..container_span.end() - 1].trim_end().len();
    let mut insertion = format!("\n{element}").replace('\n', &format!("{newline}{element_indent}"));
    if !text[insert_offset..container_span.end()].contains('\n') {
        insertion.extend([newline, container_indent]);
    }
    let mut edited_text = replace_range(text, insert_offset..insert_offset, &insertion);
    if let Some(span) = last_span
        && find_next_comma(text, span.end()).is_none()
    {
        edited_text.insert(span.end(), ',');
    }
    edited_text
}

/// Removes `items[index]` and one adjacent comma. Also removes the item's line if it becomes blank.
fn remove_item(text: &str, items: &[Node<'_>], index: usize) -> Option<String> {
    let mut item_range = items.get(index)?.span.range();
    let mut text = text.to_owned();
    if let Some(comma_offset) = find_next_comma(&text, item_range.end) {
        text.remove(comma_offset);
    } else if let Some(previous_index) = index.checked_sub(1) {
        text.remove(find_next_comma(&text, items[previous_index].span.end())?);
        item_range = item_range.start - 1..item_range.end - 1;
    }
    let prefix = text[..item_range.start].trim_end_matches([' ', '\t']);
    let suffix = text[item_range.end..].trim_start_matches([' ', '\t', '\r']);
    Some(match suffix.strip_prefix('\n') {
        Some(following_lines) if prefix.ends_with('\n') => [prefix, following_lines].concat(),
        _ => replace_range(&text, item_range, ""),
    })
}

/// Returns the offset of the first token after `start_offset` that is not a comment, if that token is a comma.
fn find_next_comma(text: &str, start_offset: usize) -> Option<usize> {
    let mut scanner = Scanner::new(&text[start_offset..], &ScannerOptions::default());
    loop {
        match scanner.scan().ok()?? {
            Token::CommentLine(_) | Token::CommentBlock(_) => {}
            Token::Comma => return Some(start_offset + scanner.token_start()),
            _ => return None,
        }
    }
}

/// Returns the leading white space of the line that contains `offset`.
fn get_indentation(text: &str, offset: usize) -> &str {
    let line = text[..offset].rsplit('\n').next().unwrap_or_default();
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

#[derive(Clone, Copy)]
enum RuleStyle {
    SingleLine,
    /// One line for each field.
    MultiLine,
}

fn render_rule(rule: &Node<'_>, style: RuleStyle) -> String {
    let fields: Vec<_> =
        rule.members().iter().map(|member| format!("\"{}\": {}", member.key, render_inline(&member.node))).collect();
    match style {
        RuleStyle::SingleLine => format!("{{{}}}", fields.join(", ")),
        RuleStyle::MultiLine => format!("{{\n  {}\n}}", fields.join(",\n  ")),
    }
}

fn convert_to_cst(node: &Node<'_>) -> CstInputValue {
    match &node.value {
        Value::Null => CstInputValue::Null,
        // `CstInputValue::Number` writes its text verbatim, so it works for boolean literals too.
        Value::Bare(literal) => CstInputValue::Number(strip_zero_fraction(literal).to_owned()),
        Value::Bool(_) | Value::Number(_) => CstInputValue::Number(node.to_json().to_string()),
        Value::Text(text) => CstInputValue::String(text.to_string()),
        Value::List(items) => CstInputValue::Array(items.iter().map(convert_to_cst).collect()),
        Value::Map(members) => CstInputValue::Object(
            members.iter().map(|member| (member.key.to_string(), convert_to_cst(&member.node))).collect(),
        ),
    }
}
