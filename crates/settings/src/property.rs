//! One key with its value and its location.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use crate::error::SettingsError;
use crate::key::{Key, is_secret_key, parse_key};

/// The properties of one YAML document, or of the lines between two `#---` separators in a `.properties` file.
pub(crate) type Document = Vec<Property>;

#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) file: Arc<Path>,
    pub(crate) line: usize,
}

#[derive(Clone)]
pub(crate) struct Property {
    /// The dotted name in its original spelling.
    pub(crate) name: String,
    pub(crate) key: Key,
    /// The value with its placeholders unexpanded. A list is one comma-separated value.
    pub(crate) value: String,
    /// `None` if the property comes from a URL.
    pub(crate) location: Option<Location>,
    /// Whether an earlier property of the same document has the same key.
    pub(crate) is_duplicate: bool,
}

impl Property {
    pub(crate) fn new(name: String, value: String, location: Option<Location>) -> Self {
        Self { key: parse_key(&name), name, value, location, is_duplicate: false }
    }

    /// Creates an error at this property's location, whose text is the property's name followed by `message`.
    pub(crate) fn create_error(&self, message: impl Display) -> SettingsError {
        create_key_error(&self.name, self.location.as_ref(), message)
    }
}

/// Creates an error whose text is `name` followed by `message`.
pub(crate) fn create_key_error(name: &str, location: Option<&Location>, message: impl Display) -> SettingsError {
    let visible_name = truncate_name(name);
    let ellipsis = if visible_name.len() < name.len() { "…" } else { "" };
    let error = SettingsError::new(format!("`{visible_name}{ellipsis}` {message}"));
    match location {
        Some(location) => error.with_location(&location.file, Some(location.line)),
        None => error,
    }
}

/// Returns the prefix of the dotted `name` that cannot be part of a password.
fn truncate_name(name: &str) -> &str {
    // If the space after the colon is missing, YAML parses the value as part of the key.
    let is_invalid_in_key = |character: char| !character.is_alphanumeric() && !"-_.[]".contains(character);
    let name = name.split(is_invalid_in_key).next().unwrap_or_default();
    // YAML parses an unquoted password in braces as keys below `password`. A binding or a user can have any name.
    let mut segment_start = 0;
    let mut parent_segment = "";
    for segment in name.split(['.', '[']) {
        if is_secret_key(segment) && !matches!(parent_segment, "datasource" | "users") {
            return &name[..segment_start + segment.len()];
        }
        segment_start += segment.len() + 1;
        parent_segment = segment;
    }
    name
}
