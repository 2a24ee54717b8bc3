//! Validates namespaces, groups and data-ids.

use std::ops::RangeInclusive;

/// An address or a name that Nacos does not accept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidName {
    /// A server address. The message omits the text, which may hold a password.
    #[error("a Nacos server is `host` or `host:port`, with its HTTP port and without credentials")]
    Server,
    /// A namespace, group or data-id.
    #[error("the Nacos {kind} {name:?} must have 1 to {max_length} letters, digits, `_`, `-`, `.` or `:`")]
    #[non_exhaustive]
    Name {
        /// `namespace`, `group` or `data-id`.
        kind: &'static str,
        /// The invalid name.
        name: String,
        /// The maximum length, in characters.
        max_length: usize,
    },
}

pub(crate) fn validate_namespace(name: &str) -> Result<(), InvalidName> {
    validate_name("namespace", name, 0..=128)
}

pub(crate) fn validate_group(name: &str) -> Result<(), InvalidName> {
    validate_name("group", name, 1..=128)
}

pub(crate) fn validate_data_id(name: &str) -> Result<(), InvalidName> {
    validate_name("data-id", name, 1..=256)
}

/// Applies the checks that all servers share. Nacos 2.3 and later have stricter ones, and report those themselves.
fn validate_name(kind: &'static str, name: &str, length: RangeInclusive<usize>) -> Result<(), InvalidName> {
    let has_valid_characters = name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c));
    if has_valid_characters && length.contains(&name.chars().count()) {
        Ok(())
    } else {
        Err(InvalidName::Name { kind, name: name.to_owned(), max_length: *length.end() })
    }
}
