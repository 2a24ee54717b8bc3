//! Parsers for values in Spring's formats.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;

/// The valid durations in seconds: from 10 ms to 24 h.
const DURATION_RANGE: RangeInclusive<f64> = 0.01..=86_400.0;

pub(crate) fn parse_flag(text: &str) -> Result<bool, &'static str> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("the value is neither true nor false"),
    }
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    match parse_seconds(text) {
        Some(seconds) if DURATION_RANGE.contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("the value is not a duration from 10ms to 24h, such as 500ms or 5s"),
    }
}

fn parse_seconds(text: &str) -> Option<f64> {
    let lowercase_text = text.to_lowercase();
    let quantity = lowercase_text.trim_start_matches("pt");
    let (amount, unit) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let seconds_per_unit = match unit {
        "" | "ms" => 0.001,
        "s" => 1.0,
        "m" => 60.0,
        "h" => 3600.0,
        _ => return None,
    };
    Some(amount.trim().parse::<f64>().ok()? * seconds_per_unit)
}

pub(crate) fn split_list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// Parses a path, a `file:` URL or a `classpath:` name. A `classpath:` name becomes a relative path.
pub(crate) fn parse_path(text: &str) -> PathBuf {
    if let Some(name) = text.strip_prefix("classpath:") {
        return name.trim().trim_start_matches('/').into();
    }
    match text.strip_prefix("file://").or(text.strip_prefix("file:")) {
        Some(encoded_path) => percent_decode_str(encoded_path.trim()).decode_utf8_lossy().into_owned().into(),
        None => text.into(),
    }
}
