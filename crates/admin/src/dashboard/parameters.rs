//! The parameters of a command.

use std::collections::HashMap;

pub(super) struct Parameters(HashMap<String, String>);

impl Parameters {
    /// Decodes the URL-encoded `query` and `body`. If a name is repeated, its last value applies.
    ///
    /// Values are decoded once. Java Sentinel decodes them twice, which turns a `+` in a rule into a space.
    pub(super) fn decode(query: &str, body: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(body));
        Self(pairs.map(|(name, value)| (name.into_owned(), value.into_owned())).collect())
    }

    pub(super) fn get_text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Returns `None` if the parameter is missing or is not an unsigned integer.
    pub(super) fn get_number(&self, name: &str) -> Option<u64> {
        self.get_text(name)?.parse().ok()
    }

    /// Removes a parameter and returns its value, which avoids copying a large value.
    pub(super) fn take_text(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }
}
