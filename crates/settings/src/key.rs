//! Relaxed key names: `data-id`, `dataId` and `DATA_ID` are the same key.

use tidegate_rules::syntax::{is_probable_typo, normalize_key};

/// The normalized names of the keys whose values are secrets.
const SECRET_KEYS: &[&str] = &["password", "sentinelpassword", "secret", "secretkey", "token", "consoletoken"];

/// The normalized segments of a dotted name.
pub(crate) type Key = Vec<String>;

pub(crate) fn parse_key(dotted_name: &str) -> Key {
    dotted_name.split('.').map(normalize_key).collect()
}

/// Returns whether `name`, one key segment in any spelling, names a password, a token or another secret.
pub fn is_secret_key(name: &str) -> bool {
    SECRET_KEYS.contains(&normalize_key(name).as_str())
}

/// Returns whether `actual` starts with `expected`, allowing for typos and for an omitted suffix such as `-id`.
pub(crate) fn is_misspelling(actual: &[String], expected: &[String]) -> bool {
    actual.len() >= expected.len()
        && actual.iter().zip(expected).all(|(actual, expected)| is_similar_segment(actual, expected))
}

fn is_similar_segment(actual: &str, expected: &str) -> bool {
    let is_abbreviation = actual.len() >= 4 && expected.starts_with(actual) && expected.len() - actual.len() <= 4;
    actual == expected || (expected.len() > 4 && is_probable_typo(actual, expected)) || is_abbreviation
}
