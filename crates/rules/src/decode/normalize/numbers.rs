//! Parses numbers and durations.

use serde_json::Number;

/// Parses a finite number. A float without a fraction becomes an integer if `f64` represents it exactly.
pub(super) fn parse_number(text: &str) -> Option<Number> {
    const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;
    if let Ok(integer) = text.parse::<i64>() {
        return Some(integer.into());
    }
    let float: f64 = text.parse().ok()?;
    if float.fract() == 0.0 && float.abs() <= MAX_EXACT_INTEGER {
        Some((float as i64).into())
    } else {
        Number::from_f64(float)
    }
}

pub(super) struct ParsedDuration {
    /// The duration, rounded to milliseconds.
    pub(super) millis: f64,
    /// Whether ServiceComb's Java parser also accepts the text.
    pub(super) is_java_compatible: bool,
}

/// Parses a duration with units, such as `1H30M`. The units must be in descending order.
pub(super) fn parse_duration(text: &str) -> Option<ParsedDuration> {
    const MILLIS_BY_UNIT: [(&str, f64); 5] = [("d", 86_400e3), ("h", 3_600e3), ("m", 60e3), ("s", 1e3), ("ms", 1.0)];
    let lowercase_text = text.to_ascii_lowercase();
    let mut remaining_text = lowercase_text.strip_prefix("pt").unwrap_or(&lowercase_text);
    if remaining_text.is_empty() {
        return None;
    }
    let mut remaining_units = MILLIS_BY_UNIT.iter();
    let mut is_java_compatible = !lowercase_text.starts_with("pt");
    let mut total_millis = 0.0;
    while !remaining_text.is_empty() {
        let unit_start = remaining_text.find(|character: char| character.is_ascii_alphabetic())?;
        let (amount_text, after_amount) = remaining_text.split_at(unit_start);
        let unit_length = after_amount.bytes().take_while(u8::is_ascii_alphabetic).count();
        let (unit, after_unit) = after_amount.split_at(unit_length);
        let amount = amount_text.trim().parse::<f64>().ok().filter(|amount| *amount >= 0.0)?;
        let (_, unit_millis) = remaining_units.find(|(name, _)| *name == unit)?;
        total_millis += amount * unit_millis;
        is_java_compatible &= matches!(unit, "h" | "m" | "s")
            && !amount_text.contains(' ')
            && (unit == "s" || !amount_text.contains('.'));
        remaining_text = after_unit;
    }
    Some(ParsedDuration { millis: total_millis.round(), is_java_compatible })
}
