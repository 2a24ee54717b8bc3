//! The syntax of Spring's `${name:default}` placeholders and of Maven's `@name@` tokens.

/// The first placeholder in a text.
pub(crate) struct Placeholder<'t> {
    /// The text before `${`.
    pub(crate) prefix: &'t str,
    /// The name, which may contain placeholders itself.
    pub(crate) name: &'t str,
    pub(crate) default: Option<&'t str>,
    /// The text after the closing brace.
    pub(crate) suffix: &'t str,
}

pub(crate) fn find_placeholder(text: &str) -> Option<Placeholder<'_>> {
    let (prefix, remainder) = text.split_once("${")?;
    let (content, suffix) = split_outside_braces(remainder, '}')?;
    Some(match split_outside_braces(content, ':') {
        Some((name, default)) => Placeholder { prefix, name, default: Some(default), suffix },
        None => Placeholder { prefix, name: content, default: None, suffix },
    })
}

/// Returns whether `value` is a token for Maven's resource filtering, such as `@project.version@`.
pub(crate) fn is_maven_token(value: &str) -> bool {
    let is_valid_in_name = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    value.trim().strip_circumfix('@', '@').is_some_and(|name| !name.is_empty() && name.chars().all(is_valid_in_name))
}

/// Splits `text` at the first `separator` that is not nested in braces.
fn split_outside_braces(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut depth = 0;
    for (index, character) in text.char_indices() {
        if depth == 0 && character == separator {
            return Some((&text[..index], &text[index + 1..]));
        }
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
    }
    None
}
