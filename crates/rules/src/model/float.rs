//! Serialization of floating-point fields.

use serde::Serializer;

/// Serializes NaN and the infinities as strings, so that the schema rejects them. JSON cannot represent them, and
/// serde_json would write `null`, which decodes as an unset field.
pub(super) fn serialize_float<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.is_finite() { serializer.serialize_f64(*value) } else { serializer.collect_str(value) }
}
