//! Parses a Java `.properties` file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use java_properties::{LineContent, PropertiesIter};

use crate::error::SettingsError;
use crate::key::Key;
use crate::property::{Document, Location, Property};

/// Parses `text`, the content of the file at `path`. A `#---` line starts a new document.
pub(crate) fn parse_properties(text: &str, path: &Path) -> Result<Vec<Document>, SettingsError> {
    let file: Arc<Path> = path.into();
    let mut documents = Vec::new();
    let mut builder = DocumentBuilder::default();
    for result in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        let line = match result {
            Ok(line) => line,
            Err(error) if is_tidegate_line(text, error.line_number()) => {
                let message = "this line has a malformed `\\u` escape";
                return Err(SettingsError::new(message).with_location(path, error.line_number()));
            }
            // The parser rejects surrogate pairs, which the application's values may contain.
            Err(_) => continue,
        };
        let location = Location { file: Arc::clone(&file), line: line.line_number() };
        match line.consume_content() {
            LineContent::Comment(comment) if comment == "---" => documents.push(std::mem::take(&mut builder).document),
            LineContent::Comment(_) => {}
            LineContent::KVPair(name, value) => builder.add_property(&name, value, location),
        }
    }
    documents.push(builder.document);
    Ok(documents)
}

/// Returns whether a line that cannot be parsed probably sets one of Tidegate's keys.
fn is_tidegate_line(text: &str, line_number: Option<usize>) -> bool {
    let line = line_number.and_then(|number| text.lines().nth(number - 1)).unwrap_or_default();
    line.contains("sentinel") || line.contains("datasource")
}

#[derive(Default)]
struct DocumentBuilder {
    document: Document,
    /// The index in `document` of the last property with each key.
    index_by_key: HashMap<Key, usize>,
}

impl DocumentBuilder {
    /// Adds a property. The items `name[0]`, `name[1]`, ... are merged into one comma-separated list.
    fn add_property(&mut self, name: &str, value: String, location: Location) {
        let list_name = strip_list_index(name);
        let property = Property::new(list_name.unwrap_or(name).to_owned(), value, Some(location));
        if list_name.is_some()
            && let Some(&index) = self.index_by_key.get(&property.key)
        {
            let list = &mut self.document[index].value;
            list.push(',');
            list.push_str(&property.value);
        } else {
            self.index_by_key.insert(property.key.clone(), self.document.len());
            self.document.push(property);
        }
    }
}

/// Returns `list` for `list[0]`, or `None` if `name` does not end in an index.
fn strip_list_index(name: &str) -> Option<&str> {
    let (list_name, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    index.parse::<u32>().is_ok().then_some(list_name)
}
