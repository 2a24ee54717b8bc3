//! Changes the innermost values that differ between two versions of a map or a list, and preserves all other text.

use std::ops::Range;

use serde_json::Value as JsonValue;

use crate::decode::aliases::has_fastjson_reference;
use crate::edit::list_text::{ListItem, get_item_range, rebuild_list};
use crate::edit::map_editor::{MapEditor, find_node, render_json_value};
use crate::edit::text::parse_root;
use crate::item_pairs::pair_items;
use crate::syntax::format::Format;
use crate::syntax::tree::Node;

/// An assignment to one member of a map.
pub(super) struct ValueUpdate<'v> {
    /// The keys from the outermost map to the member.
    pub(super) path: Vec<String>,
    pub(super) old_value: Option<&'v JsonValue>,
    /// The new value, or `None` to delete the member.
    pub(super) new_value: Option<&'v JsonValue>,
}

impl ValueUpdate<'_> {
    /// Returns the updates of the innermost members that differ. Together they have the effect of this update.
    pub(super) fn split_by_member(&self) -> Vec<Self> {
        let (Some(JsonValue::Object(old_members)), Some(JsonValue::Object(new_members))) =
            (self.old_value, self.new_value)
        else {
            return vec![Self { path: self.path.clone(), ..*self }];
        };
        let removed_keys = old_members.keys().filter(|key| !new_members.contains_key(*key));
        let mut updates = Vec::new();
        for key in new_members.keys().chain(removed_keys) {
            let path = self.path.iter().chain([key]).cloned().collect();
            let update = Self { path, old_value: old_members.get(key), new_value: new_members.get(key) };
            if update.old_value != update.new_value {
                updates.extend(update.split_by_member());
            }
        }
        updates
    }

    /// Returns the text of `editor` with this update applied to `map`, or `None` if the member has no parent map.
    pub(super) fn apply_to_map(&self, editor: &MapEditor<'_>, map: &Node<'_>, format: Format) -> Option<String> {
        if let (Some(JsonValue::Array(old_items)), Some(JsonValue::Array(new_items))) = (self.old_value, self.new_value)
            && let Some(list) = find_node(map, &self.path)
            && let Some(text) = update_list(editor, list, old_items, new_items, format)
        {
            return Some(text);
        }
        editor.set_member(map, &self.path, self.new_value)
    }
}

/// Returns the text of `editor` with `new_items` in `list`, which decodes to `old_items`. Returns `None` if the list
/// must be replaced as a whole.
pub(super) fn update_list(
    editor: &MapEditor<'_>,
    list: &Node<'_>,
    old_items: &[JsonValue],
    new_items: &[JsonValue],
    format: Format,
) -> Option<String> {
    if list.items().len() != old_items.len() || has_fastjson_reference(list) {
        return None;
    }
    let mut items = Vec::new();
    for (new_item, old_index) in new_items.iter().zip(pair_items(old_items, new_items)) {
        let updated_text = old_index.and_then(|index| {
            let item_range = get_item_range(editor, list, &list.items()[index]);
            update_item(editor, item_range, &old_items[index], new_item, format)
        });
        items.push(ListItem { old_index, text: updated_text.or_else(|| render_json_value(new_item))? });
    }
    rebuild_list(editor, list, &items)
}

/// Returns the text at `item_range`, which decodes to `old_value`, with the members of `new_value`.
fn update_item(
    editor: &MapEditor<'_>,
    item_range: Range<usize>,
    old_value: &JsonValue,
    new_value: &JsonValue,
    format: Format,
) -> Option<String> {
    if old_value == new_value {
        return Some(editor.text[item_range].to_owned());
    }
    // The item is edited as a separate document. It keeps its column, which its other lines depend on in YAML.
    let indentation = " ".repeat(editor.get_column(item_range.start));
    let mut text = format!("{indentation}{}", &editor.text[item_range]);
    let item_update = ValueUpdate { path: Vec::new(), old_value: Some(old_value), new_value: Some(new_value) };
    for update in item_update.split_by_member() {
        let item_editor = MapEditor { text: &text, newline: editor.newline };
        text = update.apply_to_map(&item_editor, &parse_root(&text, format)?, format)?;
    }
    Some(text.trim().to_owned())
}
