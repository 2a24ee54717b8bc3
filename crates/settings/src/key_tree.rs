//! The state that a root section shares with its subsections: the properties, and the keys requested so far.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::candidates::Candidate;
use crate::key::{Key, parse_key};
use crate::properties::Properties;
use crate::property::Property;

/// Where the keys of a tree come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeySource {
    /// Tidegate's part of a settings file. Environment variables override these keys, and unrelated top-level
    /// sections are ignored.
    SettingsFile,
    /// The parts of a source URL.
    Url,
    /// The keys under these prefixes, such as those of another library. A later prefix overrides an earlier one, and
    /// environment variables override the keys of each.
    Prefixes(&'static [&'static str]),
}

/// Which keys a request marks as known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// Only the requested key.
    Key,
    /// The requested key and all keys below it.
    Subtree,
}

pub(crate) struct RequestedKey {
    /// The dotted name in the spelling that error messages suggest.
    pub(crate) name: String,
    pub(crate) key: Key,
    pub(crate) coverage: Coverage,
}

pub(crate) struct KeyTree<'p> {
    pub(crate) properties: &'p Properties<'p>,
    pub(crate) source: KeySource,
    /// In order of precedence, lowest first.
    pub(crate) candidates: Vec<Candidate<'p>>,
    /// The last candidate for each relative key.
    property_by_key: HashMap<&'p [String], &'p Property>,
    pub(crate) requested_keys: RefCell<Vec<RequestedKey>>,
}

impl<'p> KeyTree<'p> {
    pub(crate) fn new(properties: &'p Properties<'p>, source: KeySource, candidates: Vec<Candidate<'p>>) -> Self {
        let property_by_key = candidates.iter().map(|candidate| (candidate.relative_key, candidate.property)).collect();
        Self { properties, source, candidates, property_by_key, requested_keys: RefCell::default() }
    }

    pub(crate) fn find_property(&self, dotted_name: &str) -> Option<&'p Property> {
        self.property_by_key.get(&parse_key(dotted_name)[..]).copied()
    }

    pub(crate) fn record_request(&self, dotted_name: &str, coverage: Coverage) {
        let requested_key = RequestedKey { name: dotted_name.to_owned(), key: parse_key(dotted_name), coverage };
        self.requested_keys.borrow_mut().push(requested_key);
    }
}
