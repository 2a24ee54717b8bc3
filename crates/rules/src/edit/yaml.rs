//! Edits YAML through yaml-edit's concrete syntax tree.

use std::ops::Range;

use yaml_edit::{Document, YamlFile, YamlNode};

use crate::edit::operation::{ListEditor, ListOperation};
use crate::edit::text::{render_inline, replace_range};
use crate::syntax::tree::Node;

pub(super) struct YamlEditor;

impl ListEditor for YamlEditor {
    fn wrap_in_list(&self, text: &str, rule_range: Range<usize>) -> String {
        let rule_start = rule_range.start;
        let rule_text = text[rule_range].trim_end();
        let list_text = if rule_text.starts_with('{') {
            format!("[{rule_text}]")
        } else {
            format!("- {}", rule_text.replace('\n', "\n  "))
        };
        replace_range(text, rule_start..rule_start + rule_text.len(), &list_text)
    }

    fn apply_operation(&self, text: &str, list_key: Option<&str>, operation: ListOperation<'_>) -> Option<String> {
        let file: YamlFile = text.parse().ok()?;
        let root = file.documents().find(|root| root.as_mapping().is_some() || root.as_sequence().is_some())?;
        let get_list = || match list_key {
            Some(key) => root.get_sequence(key),
            None => root.as_sequence(),
        };
        match operation {
            ListOperation::Create { rule_type, rule } => {
                let bundle = root.as_mapping()?;
                let rule_text = render_inline(rule);
                let list_text =
                    if bundle.is_flow_style() { format!("[{rule_text}]") } else { format!("- {rule_text}") };
                bundle.set(rule_type.name(), parse_fragment(&list_text)?);
            }
            ListOperation::Append { rule } => {
                let list = get_list()?;
                let rule_text = if list.is_flow_style() { render_inline(rule) } else { render_block(rule) };
                list.push(parse_fragment(&rule_text)?);
            }
            ListOperation::Remove { index } => {
                get_list()?.remove(index)?;
            }
            ListOperation::Patch { index, patch } => {
                let item = get_list()?.get(index)?;
                let mapping = item.as_mapping()?;
                for (key, value) in &patch.assignments {
                    mapping.set(*key, parse_fragment(&render_inline(value))?);
                }
                for key in &patch.removed_keys {
                    mapping.remove(*key);
                }
            }
        }
        Some(file.to_string())
    }
}

fn parse_fragment(text: &str) -> Option<YamlNode> {
    let document: Document = text.parse().ok()?;
    document
        .as_mapping()
        .map(YamlNode::Mapping)
        .or_else(|| document.as_sequence().map(YamlNode::Sequence))
        .or_else(|| document.as_scalar().map(YamlNode::Scalar))
}

/// Renders `rule` in block style, with one field on each line.
fn render_block(rule: &Node<'_>) -> String {
    rule.members().iter().map(|member| format!("{}: {}\n", member.key, render_inline(&member.node))).collect()
}
