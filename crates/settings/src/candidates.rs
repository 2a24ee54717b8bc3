//! Selects the properties that may be Tidegate's from a file that also configures the application.

use std::collections::HashSet;

use tidegate_rules::syntax::is_probable_typo;

use crate::error::SettingsError;
use crate::key::parse_key;
use crate::properties::Properties;
use crate::property::Property;

/// Spring Cloud Alibaba's prefix for Sentinel's keys.
pub(crate) const SENTINEL_PREFIX: &str = "spring.cloud.sentinel";

/// The normalized last key segments that only a binding has, unlike an application's database settings.
const BINDING_ONLY_KEYS: &[&str] = &["file", "dataid", "rulekey", "flowruleskey", "ruletype"];

/// A property that a section can read.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'p> {
    /// The property's key without the prefix that selected it.
    pub(crate) relative_key: &'p [String],
    pub(crate) property: &'p Property,
}

impl<'p> Candidate<'p> {
    pub(crate) fn from_top_level(property: &'p Property) -> Self {
        Self { relative_key: &property.key, property }
    }

    pub(crate) fn is_top_level(&self) -> bool {
        self.relative_key.len() == self.property.key.len()
    }
}

/// Selects the properties whose keys start with `dotted_prefix`.
pub(crate) fn select_by_prefix<'p>(properties: &'p Properties<'_>, dotted_prefix: &str) -> Vec<Candidate<'p>> {
    let prefix = parse_key(dotted_prefix);
    let create_candidate =
        |property: &'p Property| Some(Candidate { relative_key: property.key.strip_prefix(&prefix[..])?, property });
    properties.entries.iter().filter_map(create_candidate).collect()
}

/// Selects Tidegate's top-level properties, followed by the properties under [`SENTINEL_PREFIX`], which override them.
pub(crate) fn select_tidegate_properties<'p>(
    properties: &'p Properties<'_>,
    store_kinds: &[&str],
) -> Result<Vec<Candidate<'p>>, SettingsError> {
    let prefix = parse_key(SENTINEL_PREFIX);
    let prefixed_candidates = select_by_prefix(properties, SENTINEL_PREFIX);
    let is_spring_file = properties.entries.iter().any(|property| property.key[0] == "spring");
    let top_level_properties: Vec<_> =
        properties.entries.iter().filter(|property| !property.key.starts_with(&prefix)).collect();
    // Each prefix is `datasource.NAME`.
    let binding_prefixes: HashSet<_> = top_level_properties
        .iter()
        .filter(|property| is_binding_key(&property.key, store_kinds))
        .map(|property| &property.key[..2])
        .collect();

    let mut candidates = Vec::new();
    for &property in &top_level_properties {
        let key = &property.key;
        if (1..key.len()).any(|start| is_binding_key(&key[start..], store_kinds)) {
            let message = format!("is not under `{SENTINEL_PREFIX}`; check the spelling and the indentation");
            return Err(property.create_error(message));
        }
        let segments: Vec<&str> = key.iter().map(String::as_str).collect();
        let is_in_binding = key.get(..2).is_some_and(|key_prefix| binding_prefixes.contains(key_prefix));
        // In a file that uses the prefix, the top level belongs to the application, except for the keys that only
        // Tidegate defines.
        let belongs_to_application =
            !prefixed_candidates.is_empty() || (is_spring_file && is_common_application_key(&segments));
        if is_tidegate_only_key(&segments) || is_in_binding || !belongs_to_application {
            candidates.push(Candidate::from_top_level(property));
        }
    }
    candidates.extend(prefixed_candidates);
    Ok(candidates)
}

fn is_tidegate_only_key(segments: &[&str]) -> bool {
    matches!(
        segments,
        ["app" | "appversion" | "statedir"]
            | ["cluster", "redis" | "namespace" | "timeout", ..]
            | ["discovery", "fixed" | "nacos" | "zk", ..]
    )
}

/// Returns whether a key resembles Tidegate's but is common in Spring applications, as `app.id` and `datasource.url` are.
fn is_common_application_key(segments: &[&str]) -> bool {
    matches!(segments, ["app", _, ..] | ["datasource", _])
}

/// Returns whether `key` is `datasource.NAME.KIND.KEY`, where `KEY` is one of [`BINDING_ONLY_KEYS`].
fn is_binding_key(key: &[String], store_kinds: &[&str]) -> bool {
    let [section, _, kind, last_segment] = key else { return false };
    is_probable_typo(section, "datasource")
        && store_kinds.contains(&kind.as_str())
        && BINDING_ONLY_KEYS.contains(&last_segment.as_str())
}
