//! Edits ServiceComb entries by byte offset, which also works for the fields inside their embedded YAML strings.

use crate::change::Change;
use crate::decode::servicecomb_layout::{SECTION_KEY, SectionMember, list_section_members, parse_rule_document};
use crate::edit::map_editor::{MapEditor, RenderedMember, render_block_key, render_json_value};
use crate::edit::text::{detect_newline, quote_string, replace_range};
use crate::edit::value_update::ValueUpdate;
use crate::encode::encode_fields;
use crate::model::rule::Rule;
use crate::model::servicecomb::Policy;
use crate::rule_set::RuleSet;
use crate::schema;
use crate::syntax::embedded::EmbeddedYamlParser;
use crate::syntax::format::Format;
use crate::syntax::tree::{Node, Value};

/// Applies `change` to `text`. Returns `None` if `text` does not have the expected structure.
pub(super) fn edit_entry(text: &str, format: Format, change: &Change) -> Option<String> {
    let editor = EntryEditor { format, newline: detect_newline(text) };
    match change {
        Change::Add(rule) => editor.add_entry(text, rule),
        Change::Remove(rule) => editor.remove_entry(text, rule),
        Change::Replace { old, new } if old.key() == new.key() => editor.update_entry(text, old, new),
        Change::Replace { old, new } => editor.add_entry(&editor.remove_entry(text, old)?, new),
    }
}

/// Creates a document that contains only the entry `rule`, in the form that Spring Cloud Huawei reads.
pub(super) fn create_document(rule: &Rule, format: Option<Format>) -> Option<String> {
    let section = render_entry(&get_entry_path(rule)?, &render_fields(rule));
    Some(if format == Some(Format::Json) { format!("{{{}}}\n", section.flow) } else { section.block + "\n" })
}

/// Renders `rules`, which are one or more entries, as a YAML section, in the form that Spring Cloud Huawei reads.
pub(super) fn render_section(rules: &RuleSet) -> String {
    let mut yaml = String::new();
    for kind in Policy::KINDS {
        let entries = rules.iter().filter(|rule| rule.kind() == *kind);
        let blocks: Vec<_> = entries
            .map(|rule| render_entry(&[rule.resource().unwrap_or_default()], &render_fields(rule)).block)
            .collect();
        if !blocks.is_empty() {
            yaml += &format!("\n  {kind}:\n    {}", blocks.join("\n").replace('\n', "\n    "));
        }
    }
    format!("{SECTION_KEY}:{yaml}\n")
}

/// Returns `text` with a section that has no entry, valid or not. Returns `None` if `text` is not a well-formed map.
pub(super) fn clear_section(text: &str, format: Format) -> Option<String> {
    let editor = EntryEditor { format, newline: detect_newline(text) };
    let mut text = text.to_owned();
    loop {
        let root = parse_rule_root(&text, format)?;
        let section_members = list_section_members(&root);
        if section_members.is_empty() {
            let section =
                RenderedMember { flow: format!("\"{SECTION_KEY}\": {{}}"), block: format!("{SECTION_KEY}: {{}}") };
            return (!root.members().is_empty())
                .then(|| editor.create_map_editor(&text).append_member(&root, &section));
        }
        let Some(member) = section_members.iter().find(|member| member.resolve_kind().is_some()) else {
            return Some(text);
        };
        // A member that a YAML alias supplies cannot be deleted, so the text would not change.
        text = editor.remove_member(&text, &root, member).filter(|edited_text| *edited_text != text)?;
    }
}

struct EntryEditor {
    format: Format,
    /// The line terminator of the document before the edit.
    newline: &'static str,
}

impl EntryEditor {
    fn create_map_editor<'t>(&self, text: &'t str) -> MapEditor<'t> {
        MapEditor { text, newline: self.newline }
    }

    fn add_entry(&self, text: &str, rule: &Rule) -> Option<String> {
        let editor = self.create_map_editor(text);
        let root = parse_rule_root(text, self.format)?;
        let path = get_entry_path(rule)?;
        let fields_yaml = render_fields(rule);
        let section_members = list_section_members(&root);
        // Insert the entry under its kind if that key exists, or else under the section, or else under the root.
        let ancestor = section_members
            .iter()
            .find(|candidate| candidate.path.len() == 1 && candidate.resolve_kind() == Some(rule.kind()))
            .or_else(|| section_members.iter().find(|candidate| candidate.path.is_empty()));
        let Some(ancestor) = ancestor else {
            return Some(editor.append_member(&root, &render_entry(&path, &fields_yaml)));
        };
        let new_member = render_entry(&path[ancestor.path.len() + 1..], &fields_yaml);
        if ancestor.member.node.members().is_empty() && !editor.is_flow_style(ancestor.parent) {
            let ancestor_range = editor.get_member_range(ancestor.member);
            let nested_lines = format!(":\n{}", new_member.block).replace('\n', "\n  ");
            let replacement = editor.indent_to_column(&nested_lines, ancestor_range.start);
            return Some(replace_range(text, ancestor.member.key_span.end()..ancestor_range.end, &replacement));
        }
        Some(editor.append_member(&ancestor.member.node, &new_member))
    }

    fn remove_entry(&self, text: &str, rule: &Rule) -> Option<String> {
        let root = parse_rule_root(text, self.format)?;
        self.remove_member(text, &root, &find_entry(&root, rule)?)
    }

    fn remove_member<'a>(&self, text: &str, root: &Node<'a>, entry: &SectionMember<'_, 'a>) -> Option<String> {
        let editor = self.create_map_editor(text);
        // The section must remain. If it consists of one dotted key, replace that key with an empty section.
        let top_level_count =
            list_section_members(root).iter().filter(|other| std::ptr::eq(other.parent, root)).count();
        if std::ptr::eq(entry.parent, root) && top_level_count == 1 {
            let key = if editor.is_flow_style(root) { quote_string(SECTION_KEY) } else { SECTION_KEY.to_owned() };
            return Some(replace_range(text, editor.get_member_range(entry.member), &format!("{key}: {{}}")));
        }
        editor.delete_member(entry.parent, entry.member)
    }

    /// Changes the fields that differ between two entries of the same kind and name.
    fn update_entry(&self, text: &str, old_rule: &Rule, new_rule: &Rule) -> Option<String> {
        let old_fields = encode_fields(old_rule);
        let new_fields = encode_fields(new_rule);
        let mut text = text.to_owned();
        for field in &schema::get_schema_for_rule(new_rule).fields {
            let old_value = old_fields.get(field.name);
            let new_value = new_fields.get(field.name);
            if old_value == new_value {
                continue;
            }
            // Set only the nested values that differ, to preserve the text around them. If that fails, set the whole
            // field.
            let field_update = ValueUpdate { path: vec![field.name.to_owned()], old_value, new_value };
            text = self
                .apply_updates(&text, old_rule, &field_update.split_by_member())
                .or_else(|| self.apply_update(&text, old_rule, &field_update))?;
        }
        Some(text)
    }

    fn apply_updates(&self, text: &str, rule: &Rule, updates: &[ValueUpdate<'_>]) -> Option<String> {
        let mut text = text.to_owned();
        for update in updates {
            text = self.apply_update(&text, rule, update)?;
        }
        Some(text)
    }

    /// Applies `update` to the entry with the kind and name of `rule`.
    fn apply_update(&self, text: &str, rule: &Rule, update: &ValueUpdate<'_>) -> Option<String> {
        let editor = self.create_map_editor(text);
        let root = parse_rule_root(text, self.format)?;
        let member = find_entry(&root, rule)?.member;
        let Some(embedded_yaml) = member.node.text() else {
            return update.apply_to_map(&editor, &member.node, self.format);
        };
        let key_end = member.key_span.end();
        let is_block_scalar = text[key_end..].trim_start_matches([':', ' ']).starts_with('|');
        if is_block_scalar {
            let fields = EmbeddedYamlParser::new(text).parse_string(embedded_yaml, member.node.span).ok()?;
            return update.apply_to_map(&editor, &fields, Format::Yaml);
        }
        // A quoted string is edited as a separate document, and then quoted again.
        let fields = parse_rule_root(embedded_yaml, Format::Yaml)?;
        let embedded_editor = MapEditor { text: embedded_yaml, newline: "\n" };
        let edited_yaml = update.apply_to_map(&embedded_editor, &fields, Format::Yaml)?;
        let value_range = key_end..editor.get_member_range(member).end;
        Some(replace_range(text, value_range, &format!(": {}", quote_string(&edited_yaml))))
    }
}

fn parse_rule_root(text: &str, format: Format) -> Option<Node<'_>> {
    parse_rule_document(text, format).ok()?.root
}

/// Returns the keys from the root to the entry: the section, the kind and the name. Returns `None` if `rule` is not a
/// ServiceComb entry.
fn get_entry_path(rule: &Rule) -> Option<[&str; 3]> {
    let Rule::Servicecomb(entry) = rule else { return None };
    Some([SECTION_KEY, entry.policy.kind(), &entry.name])
}

fn find_entry<'n, 'a>(root: &'n Node<'a>, rule: &Rule) -> Option<SectionMember<'n, 'a>> {
    let [_, kind, name] = get_entry_path(rule)?;
    list_section_members(root).into_iter().find(|candidate| {
        candidate.path.get(1) == Some(&name)
            && candidate.resolve_kind() == Some(kind)
            && candidate.member.node.value != Value::Null
    })
}

/// Renders the fields of `rule` that differ from their defaults, as a YAML document.
fn render_fields(rule: &Rule) -> String {
    let values = encode_fields(rule);
    let mut yaml = String::new();
    for field in &schema::get_schema_for_rule(rule).fields {
        if let Some(value) = values.get(field.name)
            && !field.is_default(value)
            && let Some(value_text) = render_json_value(value)
        {
            yaml.push_str(&format!("{}: {value_text}\n", field.name));
        }
    }
    if yaml.is_empty() { "{}\n".to_owned() } else { yaml }
}

/// Renders one nested map for each key in `path`, with the string `fields_yaml` as the innermost value. `path` must
/// not be empty.
fn render_entry(path: &[&str], fields_yaml: &str) -> RenderedMember {
    if path.len() == 1 {
        return render_keyed_value(path[0], &quote_string(fields_yaml), &format!(" |\n{}", fields_yaml.trim_end()));
    }
    let child = render_entry(&path[1..], fields_yaml);
    render_keyed_value(path[0], &format!("{{{}}}", child.flow), &format!("\n{}", child.block))
}

/// Renders a member from its value in each style, and indents the lines of `block_value` by one level.
fn render_keyed_value(key: &str, flow_value: &str, block_value: &str) -> RenderedMember {
    RenderedMember {
        flow: format!("{}: {flow_value}", quote_string(key)),
        block: format!("{}:{}", render_block_key(key), block_value.replace('\n', "\n  ")),
    }
}
