//! Typed access to the keys below one dotted path.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use tidegate_rules::IpRange;

use crate::candidates::{Candidate, SENTINEL_PREFIX, select_by_prefix, select_tidegate_properties};
use crate::error::SettingsError;
use crate::key::{is_misspelling, parse_key};
use crate::key_tree::{Coverage, KeySource, KeyTree};
use crate::properties::{Properties, trim_nonblank};
use crate::property::create_key_error;
use crate::unknown_keys::reject_unknown_keys;
use crate::values::{parse_duration, parse_flag, parse_path, split_list};

/// The keys below one dotted path.
///
/// A `name` parameter is relative to the section, may contain dots, and matches any relaxed spelling. Each getter
/// records the key that it reads, so that [`reject_unknown_keys`](Self::reject_unknown_keys) can report the others.
pub struct Section<'p> {
    tree: Rc<KeyTree<'p>>,
    /// The dotted path, which is empty for a root section.
    path: String,
}

/// Omits the values, which may be secrets.
impl fmt::Debug for Section<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Section").field("path", &self.path).finish_non_exhaustive()
    }
}

/// Root sections and subsections.
impl<'p> Section<'p> {
    /// Creates the root section of Tidegate's keys in a settings file, which are at the top level or under
    /// `spring.cloud.sentinel`. `store_kinds` lists the values of `KIND` that identify a binding
    /// `datasource.NAME.KIND`.
    ///
    /// # Errors
    ///
    /// Fails if a binding is under any other prefix, which indicates a typo or wrong indentation.
    pub fn from_settings_file(properties: &'p Properties<'p>, store_kinds: &[&str]) -> Result<Self, SettingsError> {
        let candidates = select_tidegate_properties(properties, store_kinds)?;
        Ok(Self::from_tree(KeyTree::new(properties, KeySource::SettingsFile, candidates)))
    }

    /// Creates a root section of all `properties`, which are the parts of a source URL.
    pub fn from_url(properties: &'p Properties<'p>) -> Self {
        let candidates = properties.entries.iter().map(Candidate::from_top_level).collect();
        Self::from_tree(KeyTree::new(properties, KeySource::Url, candidates))
    }

    /// Creates a separate root section of the keys under the absolute `prefixes`, such as those of another library.
    /// A later prefix overrides an earlier one.
    pub fn select_prefixes(&self, prefixes: &'static [&'static str]) -> Self {
        let properties = self.tree.properties;
        let candidates = prefixes.iter().flat_map(|prefix| select_by_prefix(properties, prefix)).collect();
        Self::from_tree(KeyTree::new(properties, KeySource::Prefixes(prefixes), candidates))
    }

    /// Returns the subsection `name`, which may have no keys.
    pub fn get_section(&self, name: &str) -> Self {
        let section = self.create_subsection(name);
        self.tree.record_request(&section.path, Coverage::Key);
        section
    }

    /// Returns the name and the section of each direct subsection. A name has the spelling of its first occurrence.
    pub fn list_subsections(&self) -> Vec<(String, Self)> {
        let section_key = parse_key(&self.path);
        let mut seen_segments = HashSet::new();
        let mut subsections = Vec::new();
        for candidate in &self.tree.candidates {
            if let Some([segment, nested_key @ ..]) = candidate.relative_key.strip_prefix(&section_key[..])
                && !nested_key.is_empty()
                && seen_segments.insert(segment)
            {
                let name = candidate.property.name.rsplit('.').nth(nested_key.len()).unwrap_or_default();
                subsections.push((name.to_owned(), self.create_subsection(name)));
            }
        }
        subsections
    }

    /// Returns whether the settings have any key below this section.
    pub fn has_any_key(&self) -> bool {
        let section_key = parse_key(&self.path);
        self.tree.candidates.iter().any(|candidate| {
            candidate.relative_key.len() > section_key.len() && candidate.relative_key.starts_with(&section_key)
        })
    }

    fn from_tree(tree: KeyTree<'p>) -> Self {
        Self { tree: Rc::new(tree), path: String::new() }
    }

    fn create_subsection(&self, name: &str) -> Self {
        Self { tree: Rc::clone(&self.tree), path: self.qualify_name(name) }
    }

    /// Returns the dotted name of the key `name`, relative to the root section.
    fn qualify_name(&self, name: &str) -> String {
        if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) }
    }
}

/// Values. A getter that returns an `Option` returns `None` for a key that is unset or blank.
impl Section<'_> {
    /// Returns the value of the key `name`, with its placeholders expanded and without surrounding whitespace. Except in
    /// a URL, an environment variable such as `SPRING_CLOUD_SENTINEL_ENABLED` overrides the value.
    ///
    /// # Errors
    ///
    /// Fails if one YAML document sets the key twice, or if the value is not UTF-8, has a placeholder that cannot be
    /// resolved, or is a Maven token.
    pub fn get_text(&self, name: &str) -> Result<Option<String>, SettingsError> {
        Ok(self.get_untrimmed_text(name)?.and_then(trim_nonblank))
    }

    /// Returns the value of a key that must be set.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does, or if the key is unset or blank. If another key looks like a
    /// misspelling of `name`, the error names that key, because it is the more probable cause.
    pub fn get_required_text(&self, name: &str) -> Result<String, SettingsError> {
        if let Some(text) = self.get_text(name)? {
            return Ok(text);
        }
        let expected_key = parse_key(&self.qualify_name(name));
        let misspelled_candidate = self.tree.candidates.iter().find(|candidate| {
            candidate.relative_key != expected_key && is_misspelling(candidate.relative_key, &expected_key)
        });
        Err(match misspelled_candidate {
            Some(candidate) => candidate.property.create_error(format!("is not a setting; did you mean `{name}`?")),
            None => self.create_error(name, "is missing"),
        })
    }

    /// Returns the value of a key outside this section, such as one of another library. `absolute_name` is the
    /// complete dotted name. An environment variable overrides the value, and the key is not recorded.
    ///
    /// # Errors
    ///
    /// Fails if the value is not UTF-8, has a placeholder that cannot be resolved, or is a Maven token.
    pub fn get_absolute_text(&self, absolute_name: &str) -> Result<Option<String>, SettingsError> {
        self.tree.properties.get_text(absolute_name)
    }

    /// Returns the credential in the key `name`, or else in the environment variable `TIDEGATE_<STORE_KIND>_<NAME>`.
    /// Whitespace is significant, so only an empty value counts as unset.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does.
    pub fn get_credential(&self, store_kind: &str, name: &str) -> Result<Option<String>, SettingsError> {
        if let Some(credential) = self.get_untrimmed_text(name)? {
            return Ok(Some(credential));
        }
        let variable = self.tree.properties.get_variable(&format!("tidegate.{store_kind}.{name}"));
        Ok(variable.filter(|value| !value.is_empty()))
    }

    /// Returns the value of the key `name`, converted by `parse`.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does, or if `parse` fails. The message includes the error of `parse`,
    /// without the value if that error quotes it: a placeholder or wrong indentation can put a password in any value.
    pub fn parse_value<T, E: Display>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, SettingsError> {
        let Some(text) = self.get_text(name)? else { return Ok(None) };
        parse(&text).map(Some).map_err(|cause| {
            self.create_invalid_value_error(name, cause.to_string().replace(&format!("{text:?}"), "the value"))
        })
    }

    /// Returns an integer.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does, or if the value is not an integer in the range of `T`.
    pub fn get_integer<T: FromStr>(&self, name: &str) -> Result<Option<T>, SettingsError> {
        self.parse_value(name, |text| text.parse().map_err(|_| "the value is not an integer in range"))
    }

    /// Returns a boolean: `true`, `yes`, `on` or `1`, or `false`, `no`, `off` or `0`, in any case.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does, or if the value is none of these.
    pub fn get_flag(&self, name: &str) -> Result<Option<bool>, SettingsError> {
        self.parse_value(name, parse_flag)
    }

    /// Returns a duration in one of Spring's formats: `500ms`, `5s`, `2m`, `PT5S`, or a number of milliseconds.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does, or if the value is not a duration from 10 ms to 24 h.
    pub fn get_duration(&self, name: &str) -> Result<Option<Duration>, SettingsError> {
        self.parse_value(name, parse_duration)
    }

    /// Returns the trimmed, nonblank items of a list or of a comma-separated value.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does.
    pub fn get_list(&self, name: &str) -> Result<Option<Vec<String>>, SettingsError> {
        Ok(self.get_text(name)?.as_deref().map(split_list))
    }

    /// Returns a list of IP addresses and CIDR ranges, which is empty if the key is unset.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does, or if an item is neither an address nor a range.
    pub fn get_networks(&self, name: &str) -> Result<Vec<IpRange>, SettingsError> {
        let items = self.get_list(name)?.unwrap_or_default();
        let networks: Option<Vec<_>> = items.iter().map(|item| item.parse().ok()).collect();
        networks.ok_or_else(|| self.create_error(name, "must be addresses or ranges, such as 10.0.0.7 or 10.0.0.0/24"))
    }

    /// Returns a path, which may be written as a `file:` URL or a `classpath:` name. Relative paths and `classpath:`
    /// names are resolved against `base_directory`.
    ///
    /// # Errors
    ///
    /// Fails as [`get_text`](Self::get_text) does.
    pub fn get_path(&self, name: &str, base_directory: &Path) -> Result<Option<PathBuf>, SettingsError> {
        Ok(self.get_text(name)?.map(|text| base_directory.join(parse_path(&text))))
    }

    /// Records the key `name`, and returns its value with any surrounding whitespace, or `None` if it is empty.
    fn get_untrimmed_text(&self, name: &str) -> Result<Option<String>, SettingsError> {
        let properties = self.tree.properties;
        let qualified_name = self.qualify_name(name);
        self.tree.record_request(&qualified_name, Coverage::Key);
        let property = self.tree.find_property(&qualified_name);
        if let Some(property) = property
            && property.is_duplicate
        {
            return Err(property.create_error("is given twice; keep one"));
        }
        let value = match self.find_overriding_variable(&qualified_name) {
            Some(value) => Some(value),
            None => property.map(|property| properties.resolve_value(property)).transpose()?,
        };
        Ok(value.filter(|value| !value.is_empty()))
    }

    /// Returns the value of the environment variable that overrides the key `qualified_name`.
    fn find_overriding_variable(&self, qualified_name: &str) -> Option<String> {
        let prefixes = match self.tree.source {
            KeySource::SettingsFile => &[SENTINEL_PREFIX],
            KeySource::Url => return None,
            KeySource::Prefixes(prefixes) => prefixes,
        };
        for prefix in prefixes.iter().rev() {
            let absolute_name = format!("{prefix}.{qualified_name}");
            let variable = self.tree.properties.get_variable(&absolute_name);
            // A key of the file also overrides a variable for an earlier prefix.
            if variable.is_some()
                || (prefixes.len() > 1 && self.tree.properties.find_property(&absolute_name).is_some())
            {
                return variable;
            }
        }
        None
    }
}

/// Validation and errors.
impl Section<'_> {
    /// Accepts the keys `names` and all keys below them without reading their values.
    pub fn ignore_keys(&self, names: &[&str]) {
        for name in names {
            self.tree.record_request(&self.qualify_name(name), Coverage::Subtree);
        }
    }

    /// Checks that every key under the root section was read or ignored. Call it after all getters. Returns a warning
    /// for each key under `spring.cloud.sentinel` that resembles no known key, because Spring ignores such a key.
    ///
    /// # Errors
    ///
    /// Fails at the first unknown key, and suggests a requested key with a similar name. It also fails if a section
    /// has a value. A top-level section of a file that resembles none of the requested keys is not an error.
    pub fn reject_unknown_keys(&self) -> Result<Vec<SettingsError>, SettingsError> {
        reject_unknown_keys(&self.tree)
    }

    /// Creates an error whose text is the dotted name of the key `name` followed by `message`. Its location is the
    /// key's line or, if the key is unset, the first line of this section.
    pub fn create_error(&self, name: &str, message: impl Display) -> SettingsError {
        let qualified_name = self.qualify_name(name);
        if let Some(property) = self.tree.find_property(&qualified_name) {
            return property.create_error(message);
        }
        let section_key = parse_key(&self.path);
        let first_candidate =
            self.tree.candidates.iter().find(|candidate| candidate.relative_key.starts_with(&section_key));
        let location = first_candidate.and_then(|candidate| candidate.property.location.as_ref());
        create_key_error(qualified_name.trim_end_matches('.'), location, message)
    }

    /// Creates an error whose text is this section's dotted path followed by `message`.
    pub fn create_section_error(&self, message: impl Display) -> SettingsError {
        self.create_error("", message)
    }

    /// Creates an error that says that the value of the key `name` is not valid because of `cause`.
    pub fn create_invalid_value_error(&self, name: &str, cause: impl Display) -> SettingsError {
        self.create_error(name, format!("is not valid: {cause}"))
    }
}
