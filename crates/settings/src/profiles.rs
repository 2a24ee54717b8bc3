//! Spring's profiles, and the conditions under which a document is active.

use crate::error::SettingsError;
use crate::key::parse_key;
use crate::profile_expression::evaluate_expression;
use crate::properties::{Environment, Properties};
use crate::property::{Document, Property};

/// Returns whether `document` is active. Before the profiles are known, only a document without a profile condition is.
pub(crate) fn is_document_active(
    document: &Document,
    active_profiles: Option<&[String]>,
    environment: Environment<'_>,
) -> Result<bool, SettingsError> {
    let matches_profiles = match (find_profile_condition(document), active_profiles) {
        (None, _) => true,
        (Some(_), None) => false,
        (Some(condition), Some(active_profiles)) => evaluate_expression(&condition.value, active_profiles)
            .ok_or_else(|| condition.create_error("is not a profile expression"))?,
    };
    Ok(matches_profiles && matches_platform(document, environment))
}

fn find_profile_condition(document: &Document) -> Option<&Property> {
    // `spring.profiles` is the key that Spring Boot used before version 2.4.
    let keys = ["spring.config.activate.on-profile", "spring.profiles"].map(parse_key);
    document.iter().find(|property| keys.contains(&property.key) && !property.value.trim().is_empty())
}

/// Evaluates `on-cloud-platform`. Kubernetes is the only one of Spring's cloud platforms that is detected.
fn matches_platform(document: &Document, environment: Environment<'_>) -> bool {
    let key = parse_key("spring.config.activate.on-cloud-platform");
    let current_platform = if environment("KUBERNETES_SERVICE_HOST").is_some() { "kubernetes" } else { "none" };
    document
        .iter()
        .filter(|property| property.key == key)
        .all(|property| property.value.trim().eq_ignore_ascii_case(current_platform))
}

/// Returns the active profiles in order of precedence, lowest first. A group is followed by its members.
pub(crate) fn resolve_active_profiles(properties: &Properties<'_>) -> Result<Vec<String>, SettingsError> {
    let explicit_profiles = [get_profiles(properties, "include")?, get_profiles(properties, "active")?].concat();
    let default_profiles = get_profiles(properties, "default")?;
    let mut stack = if !explicit_profiles.is_empty() {
        explicit_profiles
    } else if !default_profiles.is_empty() {
        default_profiles
    } else {
        vec!["default".to_owned()]
    };
    stack.reverse();
    let mut active_profiles = Vec::new();
    while let Some(profile) = stack.pop() {
        if !active_profiles.contains(&profile) {
            stack.extend(get_profiles(properties, &format!("group.{profile}"))?.into_iter().rev());
            active_profiles.push(profile);
        }
    }
    Ok(active_profiles)
}

/// Returns the comma-separated profile names in `spring.profiles.{name}`.
fn get_profiles(properties: &Properties<'_>, name: &str) -> Result<Vec<String>, SettingsError> {
    let Some(list) = properties.get_text(&format!("spring.profiles.{name}"))? else { return Ok(Vec::new()) };
    Ok(list.split(',').map(|profile| profile.trim().to_owned()).collect())
}
