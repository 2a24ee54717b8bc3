//! Spring's model of settings: one flat list of dotted keys, with environment overrides and placeholders.

use std::fmt;

use crate::error::SettingsError;
use crate::key::{is_secret_key, parse_key};
use crate::placeholders::{find_placeholder, is_maven_token};
use crate::property::Property;

/// The maximum number of placeholders that one value may expand, including nested ones.
const MAX_EXPANSIONS: usize = 256;

/// Looks up an environment variable by name.
pub type Environment<'e> = &'e dyn Fn(&str) -> Option<String>;

/// A flat list of dotted keys with their values, and the environment that can override them.
#[derive(Clone)]
pub struct Properties<'e> {
    /// A later property overrides an earlier one with the same key.
    pub(crate) entries: Vec<Property>,
    pub(crate) environment: Environment<'e>,
    /// The imports that were not followed.
    pub warnings: Vec<SettingsError>,
}

/// Omits the values, which may be secrets.
impl fmt::Debug for Properties<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Properties").finish_non_exhaustive()
    }
}

impl<'e> Properties<'e> {
    /// Creates properties from name-value pairs, such as the parts of a URL. The values are literal: placeholders in
    /// them are not expanded.
    pub fn from_pairs(pairs: &[(&str, &str)], environment: Environment<'e>) -> Self {
        let entries = pairs.iter().map(|&(name, value)| Property::new(name.to_owned(), value.to_owned(), None));
        Self { entries: entries.collect(), environment, warnings: Vec::new() }
    }

    /// Returns the trimmed value of the key `dotted_name`, or `None` if it is unset or blank. An environment variable
    /// takes precedence over the file.
    pub(crate) fn get_text(&self, dotted_name: &str) -> Result<Option<String>, SettingsError> {
        let value = match self.get_variable(dotted_name) {
            Some(value) => Some(value),
            None => self.find_property(dotted_name).map(|property| self.resolve_value(property)).transpose()?,
        };
        Ok(value.and_then(trim_nonblank))
    }

    /// Returns the environment variable that overrides a key. For `a.b-c`, its name is `a.b-c`, `A_B_C` or `A_BC`.
    pub(crate) fn get_variable(&self, dotted_name: &str) -> Option<String> {
        let uppercase_name = dotted_name.to_uppercase().replace('.', "_");
        [dotted_name.to_owned(), uppercase_name.replace('-', "_"), uppercase_name.replace('-', "")]
            .iter()
            .find_map(|name| (self.environment)(name))
    }

    /// Returns the value of `property` with its placeholders expanded.
    pub(crate) fn resolve_value(&self, property: &Property) -> Result<String, SettingsError> {
        if property.location.is_none() {
            return Ok(property.value.clone());
        }
        let mut remaining_expansions = MAX_EXPANSIONS;
        let value = self
            .expand_placeholders(&property.value, &mut remaining_expansions)
            .map_err(|error| property.create_error(error.describe_for(property)))?;
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(property.create_error("is not UTF-8; save the file as UTF-8"));
        }
        if is_maven_token(&value) {
            return Err(property.create_error(
                "is an unresolved Maven token; use the built file, or override the key from the environment",
            ));
        }
        Ok(value)
    }

    pub(crate) fn find_property(&self, dotted_name: &str) -> Option<&Property> {
        let key = parse_key(dotted_name);
        self.entries.iter().rfind(|property| property.key == key)
    }

    fn expand_placeholders(&self, mut text: &str, remaining_expansions: &mut usize) -> Result<String, ExpansionError> {
        let mut expanded = String::new();
        while let Some(placeholder) = find_placeholder(text) {
            *remaining_expansions = remaining_expansions.checked_sub(1).ok_or(ExpansionError::Cycle)?;
            let name = self.expand_placeholders(placeholder.name.trim(), remaining_expansions)?;
            expanded += placeholder.prefix;
            expanded += &self.resolve_placeholder(&name, placeholder.default, remaining_expansions)?;
            text = placeholder.suffix;
        }
        Ok(expanded + text)
    }

    /// Looks up `name` in the environment, then in the JVM's system properties, then in the file.
    fn resolve_placeholder(
        &self,
        name: &str,
        default: Option<&str>,
        remaining_expansions: &mut usize,
    ) -> Result<String, ExpansionError> {
        if let Some(value) = self.get_variable(name).or_else(|| get_jvm_property(name)) {
            return Ok(value);
        }
        match self.find_property(name).map(|property| property.value.as_str()).or(default) {
            Some(value) => self.expand_placeholders(value, remaining_expansions),
            None => Err(ExpansionError::Unset { name: name.to_owned() }),
        }
    }
}

/// The reason that the placeholders of a value cannot be expanded.
enum ExpansionError {
    Cycle,
    Unset { name: String },
}

impl ExpansionError {
    /// Returns the part of the message that follows the name of `property`.
    fn describe_for(&self, property: &Property) -> String {
        let Self::Unset { name } = self else {
            return "has placeholders that refer to each other in a cycle".to_owned();
        };
        let placeholder = format!("${{{name}}}");
        // A password may contain `${...}` by chance, and so may the value of an application's key.
        let is_secret = property.key.last().is_some_and(|last_segment| is_secret_key(last_segment));
        let is_quotable =
            if is_secret { property.value.trim() == placeholder } else { property.value.contains(&placeholder) };
        if is_quotable {
            format!("needs `{placeholder}`, which is not set; set it, or give a default as in `${{{name}:default}}`")
        } else {
            "depends on a placeholder that is not set; set it, or give a default as in `${name:default}`".to_owned()
        }
    }
}

/// Returns `value` without surrounding whitespace, or `None` if it is blank.
pub(crate) fn trim_nonblank(value: String) -> Option<String> {
    let trimmed = value.trim();
    (!trimmed.is_empty()).then(|| trimmed.to_owned())
}

/// Emulates the system properties that every JVM defines and that settings use in paths.
fn get_jvm_property(name: &str) -> Option<String> {
    let directory = match name {
        "user.home" => dirs::home_dir()?,
        "user.dir" => std::env::current_dir().ok()?,
        "java.io.tmpdir" => std::env::temp_dir(),
        _ => return None,
    };
    Some(directory.display().to_string())
}
