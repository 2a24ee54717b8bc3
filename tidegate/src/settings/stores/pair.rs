//! Validates two keys that must be set together.

use tidegate_settings::{Section, SettingsError};

/// Returns both values, or `None` if both are unset. Each argument is the name of a key and its value.
pub(super) fn require_pair(
    section: &Section<'_>,
    (first_name, first_value): (&str, Option<String>),
    (second_name, second_value): (&str, Option<String>),
) -> Result<Option<(String, String)>, SettingsError> {
    let create_missing_error = |missing_name, present_name| {
        section.create_error(missing_name, format!("is missing, though `{present_name}` is set"))
    };
    match (first_value, second_value) {
        (Some(first_value), Some(second_value)) => Ok(Some((first_value, second_value))),
        (None, None) => Ok(None),
        (None, Some(_)) => Err(create_missing_error(first_name, second_name)),
        (Some(_), None) => Err(create_missing_error(second_name, first_name)),
    }
}
