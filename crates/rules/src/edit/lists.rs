//! Translates an edit of a Sentinel rule to an operation on its list.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::change::Change;
use crate::decode::decoder::Decoded;
use crate::edit::error::EditError;
use crate::edit::map_editor::MapEditor;
use crate::edit::operation::{ListEditor, ListOperation};
use crate::edit::patch::Patch;
use crate::edit::text::{detect_newline, find_list, parse_root};
use crate::edit::value_update::update_list;
use crate::encode::{encode_fields, encode_json};
use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;
use crate::syntax::format::Format;

/// Applies `change` to `text`, which decodes to `decoded`. `old_rule_index` is the index of the old rule in its list.
pub(super) fn edit_list(
    editor: &dyn ListEditor,
    text: &str,
    decoded: &Decoded,
    old_rule_index: Option<usize>,
    change: &Change,
) -> Result<String, EditError> {
    let layout = &decoded.layout;
    let rule_type = change.rule().rule_type();
    // An empty plain list has no type yet, so it accepts a rule of any type.
    let list =
        layout.lists.iter().find(|list| list.rule_type == rule_type || (list.rule_count == 0 && !layout.is_bundle));
    let text = match list.and_then(|list| list.unwrapped_rule_span) {
        Some(span) => Cow::Owned(editor.wrap_in_list(text, span.range())),
        None => Cow::Borrowed(text),
    };
    let key = list.and_then(|list| list.key.as_deref());
    let target = TargetList { editor, text: &text, format: decoded.format, key };
    let edited_text = match (old_rule_index.zip(change.before()), change.after()) {
        (Some((index, old_rule)), Some(new_rule)) => target.replace_rule(index, old_rule, new_rule),
        (Some((index, _)), None) => target.apply_operation(ListOperation::Remove { index }),
        (None, _) if list.is_none() && !layout.is_bundle => {
            let document_type = layout.lists.first().map_or(RuleType::Servicecomb, |list| list.rule_type);
            return Err(EditError::OtherType { document_type, rule_type });
        }
        (None, new_rule) => {
            let json = new_rule.map(encode_json).unwrap_or_default();
            let rule = &parse_root(&json, Format::Json).ok_or(EditError::Mismatch)?;
            target.apply_operation(match list {
                Some(_) => ListOperation::Append { rule },
                None => ListOperation::Create { rule_type, rule },
            })
        }
    };
    edited_text.ok_or(EditError::Mismatch)
}

/// The list to edit, in the text of its document.
struct TargetList<'t> {
    editor: &'t dyn ListEditor,
    text: &'t str,
    format: Format,
    /// The top-level key of the list, or `None` to edit the root.
    key: Option<&'t str>,
}

impl TargetList<'_> {
    fn apply_operation(&self, operation: ListOperation<'_>) -> Option<String> {
        self.editor.apply_operation(self.text, self.key, operation)
    }

    fn replace_rule(&self, index: usize, old_rule: &Rule, new_rule: &Rule) -> Option<String> {
        let mut old_fields = encode_fields(old_rule);
        let updated_text = self.update_list_field(index, &mut old_fields, new_rule);
        let target = TargetList { text: updated_text.as_deref().unwrap_or(self.text), ..*self };
        let root = parse_root(target.text, self.format)?;
        let source_node = find_list(&root, self.key)?.items().get(index)?;
        let json = encode_json(new_rule);
        let new_node = parse_root(&json, Format::Json)?;
        let patch = Patch::new(source_node, old_fields, new_rule, &new_node);
        target.apply_operation(ListOperation::Patch { index, patch })
    }

    /// Edits the list field of the rule at `index` item by item, and gives it the new value in `old_fields`. Returns
    /// `None` if the rule has no changed list, or if the list must be replaced as a whole.
    fn update_list_field(&self, index: usize, old_fields: &mut Map<String, Value>, new_rule: &Rule) -> Option<String> {
        // No type of Sentinel rule has more than one list.
        let (name, new_value) = encode_fields(new_rule).into_iter().find(|(_, value)| value.is_array())?;
        let old_value = old_fields.get_mut(&name).filter(|old_value| **old_value != new_value)?;
        let root = parse_root(self.text, self.format)?;
        let list = find_list(&root, self.key)?.items().get(index)?.get(&name)?;
        let editor = MapEditor { text: self.text, newline: detect_newline(self.text) };
        let text = update_list(&editor, list, old_value.as_array()?, new_value.as_array()?, self.format)?;
        *old_value = new_value;
        Some(text)
    }
}
