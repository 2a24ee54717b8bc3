//! Converts a plain list of rules to a bundle, so that it can hold rules of other types.

use crate::decode::decoder::Decoded;
use crate::decode::layout::ListLayout;
use crate::edit::map_editor::MapEditor;
use crate::edit::text::{detect_newline, parse_root, quote_string, replace_range};
use crate::model::rule_type::RuleType;
use crate::syntax::format::Format;

impl Decoded {
    /// Returns whether an [`EditPlan`](crate::EditPlan) can add a rule of `rule_type` to this document, provided that
    /// the decoder accepts the type.
    pub fn can_hold(&self, rule_type: RuleType) -> bool {
        let has_list = self.layout.lists.iter().any(|list| list.rule_type == rule_type || list.rule_count == 0);
        let has_only_section = self.layout.lists.is_empty() && rule_type == RuleType::Servicecomb;
        self.format != Format::Xml
            && (self.layout.is_bundle || has_list || has_only_section || find_convertible_list(self).is_some())
    }
}

/// Returns the document's list if it is the root, or the value of the only key, `rules`.
fn find_convertible_list(decoded: &Decoded) -> Option<&ListLayout> {
    let [list] = &decoded.layout.lists[..] else { return None };
    let has_plain_key = list.key.as_ref().is_none_or(|key| key.eq_ignore_ascii_case("rules"));
    (has_plain_key && list.unwrapped_rule_span.is_none() && !decoded.layout.is_bundle).then_some(list)
}

/// Returns `text`, which decodes to `decoded`, with its list under the name of its rule type.
pub(super) fn convert_to_bundle(text: &str, decoded: &Decoded) -> Option<String> {
    let list = find_convertible_list(decoded)?;
    let root = parse_root(text, decoded.format)?;
    let editor = MapEditor { text, newline: detect_newline(text) };
    let quoted_key = quote_string(list.rule_type.name());
    if let Some(key) = &list.key {
        let member = root.members().iter().find(|member| member.key == *key)?;
        return Some(replace_range(text, member.key_span.range(), &quoted_key));
    }
    let range = editor.get_value_range(&root);
    let list_text = text[range.clone()].replace('\n', "\n  ");
    let newline = editor.newline;
    let bundle = if list_text.starts_with('[') {
        format!("{{{newline}  {quoted_key}: {list_text}{newline}}}")
    } else {
        format!("{}:{}  {list_text}", list.rule_type, editor.indent_to_column("\n", range.start))
    };
    Some(replace_range(text, range, &bundle))
}
