//! Reads a YAML or `.properties` file as documents of flat properties.

use std::path::Path;

use tidegate_rules::{ValidationError, syntax};

use crate::error::SettingsError;
use crate::properties_file::parse_properties;
use crate::property::Document;
use crate::yaml_file::{flatten_documents, quote_maven_tokens};

pub(crate) fn read_documents(path: &Path) -> Result<Vec<Document>, SettingsError> {
    let bytes = std::fs::read(path)
        .map_err(|error| SettingsError::new(format!("cannot read the settings: {error}")).with_location(path, None))?;
    // Comments and the application's values may be in any encoding. Tidegate's values are checked when they are read.
    let text = String::from_utf8_lossy(&bytes);
    let text = syntax::decode_utf8(text.as_bytes()).map_err(|error| convert_syntax_error(&error, path))?;
    let text = text.trim_start_matches('\u{feff}');
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("properties")) {
        return parse_properties(text, path);
    }
    let text = quote_maven_tokens(text);
    let roots = syntax::parse_yaml_documents(&text).map_err(|error| convert_syntax_error(&error, path))?;
    flatten_documents(&roots, &text, path)
}

fn convert_syntax_error(error: &ValidationError, path: &Path) -> SettingsError {
    let diagnostic = &error.errors()[0];
    let message = match &diagnostic.help {
        Some(help) => format!("{}; {help}", diagnostic.message),
        None => diagnostic.message.clone(),
    };
    SettingsError::new(message).with_location(path, diagnostic.position.map(|position| position.line))
}
