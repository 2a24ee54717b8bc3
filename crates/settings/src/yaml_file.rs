//! Flattens YAML documents into properties with dotted names.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use tidegate_rules::syntax::{Node, Value};

use crate::error::SettingsError;
use crate::placeholders::is_maven_token;
use crate::property::{Document, Location, Property};

/// Quotes Maven tokens, because `name: @project.name@` is valid YAML only after Maven has replaced the token.
pub(crate) fn quote_maven_tokens(text: &str) -> String {
    text.split_inclusive('\n').map(quote_maven_token).collect()
}

fn quote_maven_token(line: &str) -> Cow<'_, str> {
    match line.split_once(": ").and_then(|(_, value)| value.split_whitespace().next()) {
        Some(token) if is_maven_token(token) => line.replacen(token, &format!("'{token}'"), 1).into(),
        _ => line.into(),
    }
}

/// Flattens `roots`, which were parsed from `text`, the content of the file at `path`.
pub(crate) fn flatten_documents(roots: &[Node<'_>], text: &str, path: &Path) -> Result<Vec<Document>, SettingsError> {
    let newline_offsets = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let file = YamlFile { path: path.into(), newline_offsets };
    roots.iter().map(|root| file.flatten_document(root)).collect()
}

struct YamlFile {
    path: Arc<Path>,
    newline_offsets: Vec<usize>,
}

impl YamlFile {
    fn get_line_number(&self, offset: usize) -> usize {
        self.newline_offsets.partition_point(|newline_offset| *newline_offset < offset) + 1
    }

    fn flatten_document(&self, root: &Node<'_>) -> Result<Document, SettingsError> {
        if !matches!(root.value, Value::Map(_) | Value::Null) {
            let message =
                "settings must be a YAML mapping; the name of a file of `key=value` lines must end in .properties";
            let line = self.get_line_number(root.span.range().start);
            return Err(SettingsError::new(message).with_location(&self.path, Some(line)));
        }
        let mut document = Document::new();
        self.flatten_node(root, "", 0, &mut document);
        let mut seen_keys = HashSet::new();
        for property in &mut document {
            property.is_duplicate = !seen_keys.insert(property.key.clone());
        }
        Ok(document)
    }

    /// Appends the properties of `node`, whose dotted name is `name` and whose key starts at `key_offset`.
    fn flatten_node(&self, node: &Node<'_>, name: &str, key_offset: usize, document: &mut Document) {
        let value = match &node.value {
            Value::Map(members) => {
                let separator = if name.is_empty() { "" } else { "." };
                for member in members {
                    let member_name = format!("{name}{separator}{}", member.key);
                    self.flatten_node(&member.node, &member_name, member.key_span.range().start, document);
                }
                return;
            }
            Value::List(items) => {
                let Some(scalars) = items.iter().map(Node::text).collect::<Option<Vec<_>>>() else {
                    for (index, item) in items.iter().enumerate() {
                        self.flatten_node(item, &format!("{name}[{index}]"), key_offset, document);
                    }
                    return;
                };
                scalars.join(",")
            }
            _ => node.text().unwrap_or_default().to_owned(),
        };
        if !name.is_empty() {
            let location = Location { file: Arc::clone(&self.path), line: self.get_line_number(key_offset) };
            document.push(Property::new(name.to_owned(), value, Some(location)));
        }
    }
}
