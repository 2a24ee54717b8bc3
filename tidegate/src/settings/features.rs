//! The error text for a setting that needs a disabled cargo feature.

/// Returns the text that follows the name of the key or of the binding.
pub(super) fn describe_missing_feature(feature: &str) -> String {
    format!("needs the cargo feature `{feature}`, which this program was built without")
}
