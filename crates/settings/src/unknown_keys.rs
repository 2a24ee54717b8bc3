//! Finds the keys that were never requested, and suggests a requested key as the correction.

use std::collections::{HashMap, HashSet};

use crate::candidates::Candidate;
use crate::error::SettingsError;
use crate::key::{is_misspelling, is_secret_key};
use crate::key_tree::{Coverage, KeySource, KeyTree, RequestedKey};
use crate::property::create_key_error;

pub(crate) fn reject_unknown_keys(tree: &KeyTree<'_>) -> Result<Vec<SettingsError>, SettingsError> {
    let mut warnings = Vec::new();
    let requested_keys = tree.requested_keys.borrow();
    let known_keys = KnownKeys::new(&requested_keys);
    for (index, candidate) in tree.candidates.iter().enumerate() {
        let Candidate { relative_key, property } = *candidate;
        if let Some(example) = known_keys.example_by_section.get(relative_key) {
            if property.value.is_empty() {
                continue;
            }
            return Err(property.create_error(format!(
                "is a section, with keys such as `{example}`, and cannot have a value; is a space missing after a colon?"
            )));
        }
        if known_keys.contains(relative_key) {
            continue;
        }
        let suggestion = find_suggestion(&requested_keys, candidate);
        // A top-level section of a file that resembles none of Tidegate's belongs to the application.
        let is_unrelated = suggestion.is_none()
            && tree.source == KeySource::SettingsFile
            && candidate.is_top_level()
            && !requested_keys.iter().any(|requested| requested.key[0] == relative_key[0]);
        if is_unrelated {
            continue;
        }
        // YAML parses the end of the password in `{password: a,b}` as the key `b`, so the error must not show that key.
        let previous_segment = tree.candidates[..index].last().and_then(|previous| previous.relative_key.last());
        if property.value.is_empty() && previous_segment.is_some_and(|segment| is_secret_key(segment)) {
            let message = "is followed by unexpected text; put it in quotes";
            return Err(create_key_error("password", property.location.as_ref(), message));
        }
        let is_spring_key = tree.source == KeySource::SettingsFile && !candidate.is_top_level();
        match suggestion {
            Some(name) => return Err(property.create_error(format!("is not a setting; did you mean `{name}`?"))),
            None if !is_spring_key || is_malformed_setting(candidate) => {
                return Err(property.create_error("is not a setting"));
            }
            None => warnings.push(property.create_error("is not a setting, and is ignored")),
        }
    }
    Ok(warnings)
}

/// Returns whether `candidate` is a binding with the wrong indentation, or a key that lacks a space after its colon.
fn is_malformed_setting(candidate: &Candidate<'_>) -> bool {
    candidate.property.name.contains(':')
        || candidate.relative_key.iter().skip(1).any(|segment| segment == "datasource")
}

/// An index of the requested keys.
#[derive(Default)]
struct KnownKeys<'r> {
    keys: HashSet<&'r [String]>,
    subtrees: HashSet<&'r [String]>,
    /// For each proper prefix of a requested key, the name of one key below that prefix.
    example_by_section: HashMap<&'r [String], &'r str>,
}

impl<'r> KnownKeys<'r> {
    fn new(requested_keys: &'r [RequestedKey]) -> Self {
        let mut known_keys = Self::default();
        for RequestedKey { name, key, coverage } in requested_keys {
            known_keys.keys.insert(key);
            if *coverage == Coverage::Subtree {
                known_keys.subtrees.insert(key);
            }
            for length in 0..key.len() {
                known_keys.example_by_section.insert(&key[..length], name);
            }
        }
        known_keys
    }

    fn contains(&self, key: &[String]) -> bool {
        self.keys.contains(key) || (1..key.len()).any(|length| self.subtrees.contains(&key[..length]))
    }
}

/// Returns the name of the longest requested key that `candidate` misspells.
fn find_suggestion<'r>(requested_keys: &'r [RequestedKey], candidate: &Candidate<'_>) -> Option<&'r str> {
    let unknown_key = candidate.relative_key;
    requested_keys
        .iter()
        // Misspelling a key that is ignored has no effect, and `server` resembles `servlet`.
        .filter(|requested| requested.coverage == Coverage::Key)
        .filter(|requested| is_misspelling(unknown_key, &requested.key) && !unknown_key.starts_with(&requested.key))
        .max_by_key(|requested| requested.key.len())
        .map(|requested| requested.name.as_str())
}
