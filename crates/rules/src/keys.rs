//! Comparison of keys that differ in case or separators, or by a typo.

/// Converts `key` to ASCII lowercase and removes its separators, white space and zero-width characters, so that
/// `limitApp`, `limit_app` and `LIMIT-APP` compare equal.
pub fn normalize_key(key: &str) -> String {
    key.chars()
        .filter(|character| !matches!(character, '-' | '_' | '\u{200b}' | '\u{feff}') && !character.is_whitespace())
        .map(|character| character.to_ascii_lowercase())
        .collect()
}

/// Returns whether `actual` is within a small edit distance of `expected`: 1 if `expected` has up to 6 bytes, and
/// otherwise 2. Both keys must be [normalized](normalize_key).
pub fn is_probable_typo(actual: &str, expected: &str) -> bool {
    let max_distance = if expected.len() <= 6 { 1 } else { 2 };
    actual.len().abs_diff(expected.len()) <= max_distance && strsim::osa_distance(actual, expected) <= max_distance
}
