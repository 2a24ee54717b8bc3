//! Rebuilds the text of a JSON or YAML list from the text of its items, so that each item keeps its comments.

use std::ops::Range;

use crate::edit::map_editor::MapEditor;
use crate::edit::text::replace_range;
use crate::syntax::tree::Node;

/// One item of the rebuilt list.
pub(super) struct ListItem {
    /// The index of the old item whose comments and white space surround this one, or `None` for a new item.
    pub(super) old_index: Option<usize>,
    pub(super) text: String,
}

/// The text around one item of a flow-style list.
struct Surroundings {
    /// The comments and white space before the item.
    prefix: String,
    /// The comments on the last line of the item.
    suffix: String,
}

/// Returns the text of `editor` with `items` as the content of `list`. Returns `None` if the list is empty before or
/// after the edit, or has an unexpected structure.
pub(super) fn rebuild_list(editor: &MapEditor<'_>, list: &Node<'_>, items: &[ListItem]) -> Option<String> {
    let item_ranges: Vec<_> = list.items().iter().map(|item| get_item_range(editor, list, item)).collect();
    let is_ordered = item_ranges.array_windows().all(|[left, right]| left.end <= right.start);
    // The span of a YAML alias is that of its anchor, outside the list.
    if items.is_empty() || !is_ordered || item_ranges.first()?.start < list.span.start() {
        return None;
    }
    if is_flow_style(editor, list) {
        rebuild_flow_list(editor, list.span.range(), &item_ranges, items)
    } else {
        rebuild_block_list(editor, &item_ranges, items)
    }
}

/// Returns the range of `item` in `list`. In block style, it includes the comment on the item's last line.
pub(super) fn get_item_range(editor: &MapEditor<'_>, list: &Node<'_>, item: &Node<'_>) -> Range<usize> {
    let range = editor.get_value_range(item);
    if is_flow_style(editor, list) {
        return range;
    }
    let remainder = &editor.text[range.end..];
    range.start..range.end + remainder.find(['\r', '\n']).unwrap_or(remainder.len())
}

fn is_flow_style(editor: &MapEditor<'_>, list: &Node<'_>) -> bool {
    editor.text[list.span.start()..].starts_with('[')
}

fn rebuild_flow_list(
    editor: &MapEditor<'_>,
    list_range: Range<usize>,
    item_ranges: &[Range<usize>],
    items: &[ListItem],
) -> Option<String> {
    let text = editor.text;
    let content_range = list_range.start + 1..list_range.end - 1;
    let mut surroundings = Vec::new();
    let mut next_prefix = text.get(content_range.start..item_ranges[0].start)?.to_owned();
    let mut has_trailing_comma = false;
    for (index, item_range) in item_ranges.iter().enumerate() {
        let gap_end = item_ranges.get(index + 1).map_or(content_range.end, |next_range| next_range.start);
        let gap = split_gap(text.get(item_range.end..gap_end)?);
        surroundings.push(Surroundings { prefix: next_prefix, suffix: gap.same_line });
        next_prefix = gap.remainder;
        has_trailing_comma = gap.has_comma;
    }

    let last_prefix = &surroundings.last()?.prefix;
    let new_prefix = match last_prefix.rsplit_once('\n') {
        Some((_, line)) => format!("{}{}", editor.newline, &line[..line.len() - line.trim_start().len()]),
        None => " ".to_owned(),
    };
    let new_surroundings = Surroundings { prefix: new_prefix, suffix: String::new() };
    let mut content = String::new();
    let mut needs_line_break = false;
    let mut append_part = |part: &str, ends_in_line_comment: bool| {
        if needs_line_break && !part.starts_with(['\r', '\n']) {
            content += &editor.indent_to_column("\n", item_ranges[0].start);
        }
        content += part;
        needs_line_break = ends_in_line_comment;
    };
    for (index, item) in items.iter().enumerate() {
        let Surroundings { prefix, suffix } = item.old_index.map_or(&new_surroundings, |index| &surroundings[index]);
        let comma = if has_trailing_comma || index + 1 < items.len() { "," } else { "" };
        let has_line_comment = suffix.contains("//") || suffix.contains('#');
        let ending = if has_line_comment { [comma, suffix] } else { [suffix, comma] }.concat();
        append_part(&format!("{prefix}{}{ending}", item.text), has_line_comment);
    }
    append_part(&next_prefix, false);
    Some(replace_range(text, content_range, &content))
}

/// The white space and comments after an item of a flow-style list, without the comma.
struct Gap {
    has_comma: bool,
    /// The part that belongs to the preceding item: up to the end of its line, or else up to the comma.
    same_line: String,
    remainder: String,
}

fn split_gap(gap: &str) -> Gap {
    let mut text = String::new();
    let mut comma_offset = None;
    let mut line_end = None;
    let mut remaining = gap;
    while let Some(character) = remaining.chars().next() {
        let token_length = match character {
            '/' if remaining.starts_with("/*") => remaining[2..].find("*/").map_or(remaining.len(), |end| end + 4),
            '/' | '#' => remaining.find(['\r', '\n']).unwrap_or(remaining.len()),
            _ => character.len_utf8(),
        };
        if character == ',' {
            comma_offset = Some(text.len());
        } else {
            if matches!(character, '\r' | '\n') {
                line_end.get_or_insert(text.len());
            }
            text += &remaining[..token_length];
        }
        remaining = &remaining[token_length..];
    }
    let remainder = text.split_off(line_end.or(comma_offset).unwrap_or(text.trim_end().len()));
    Gap { has_comma: comma_offset.is_some(), same_line: text, remainder }
}

fn rebuild_block_list(editor: &MapEditor<'_>, item_ranges: &[Range<usize>], items: &[ListItem]) -> Option<String> {
    let text = editor.text;
    let find_line_start = |offset: usize| text[..offset].rfind('\n').map_or(0, |index| index + 1);
    // The first item may start on a later line than its dash.
    let mut list_start = find_line_start(item_ranges[0].start);
    while !text[list_start..].trim_start_matches(' ').starts_with('-') {
        list_start = find_line_start(list_start.checked_sub(1)?);
    }
    let dash_prefix = format!("{}- ", text[list_start..].split('-').next()?);
    // The comment lines between the key and the first item belong to that item.
    while list_start > 0 && text[find_line_start(list_start - 1)..list_start].trim_start().starts_with('#') {
        list_start = find_line_start(list_start - 1);
    }

    // The comment lines and the dash before each item.
    let mut prefixes = Vec::new();
    let mut list_end = list_start;
    for item_range in item_ranges {
        let prefix = text.get(list_end..item_range.start)?;
        prefixes.push(prefix.strip_prefix(editor.newline).unwrap_or(prefix));
        list_end = item_range.end;
    }
    let mut lines = Vec::new();
    for item in items {
        lines.push(format!("{}{}", item.old_index.map_or(dash_prefix.as_str(), |index| prefixes[index]), item.text));
    }
    Some(replace_range(text, list_start..list_end, &lines.join(editor.newline)))
}
