//! The trace format: one JSON object on each line.

use std::borrow::Cow;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;
use tidegate_engine::Arg;

/// Large enough for milliseconds since the Unix epoch, and within the range of the engine's clock.
const MAX_TIME_MS: u64 = 10_000_000_000_000;

/// A call or a host reading. Unknown keys are rejected, because a misspelt `error` would silently change the result.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TraceLine<'a> {
    #[serde(rename = "at")]
    pub(super) time_ms: u64,
    #[serde(borrow)]
    pub(super) resource: Option<Cow<'a, str>>,
    pub(super) origin: Option<Cow<'a, str>>,
    pub(super) entrance: Option<Cow<'a, str>>,
    #[serde(default)]
    pub(super) args: Vec<Value>,
    #[serde(rename = "count")]
    pub(super) permit_count: Option<u32>,
    #[serde(rename = "inbound")]
    pub(super) is_inbound: Option<bool>,
    #[serde(rename = "rt")]
    pub(super) response_time_ms: Option<u64>,
    #[serde(rename = "error")]
    pub(super) is_error: Option<bool>,
    pub(super) host: Option<Host>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Host {
    pub(super) cpu: Option<f64>,
    pub(super) load: Option<f64>,
}

impl<'a> TraceLine<'a> {
    /// Parses one line of a trace. Returns `None` if the line is blank.
    pub(super) fn parse(text: &'a str) -> Result<Option<Self>> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Ok(None);
        }
        ensure!(text.starts_with('{'), "a trace has one JSON object on each line, with no enclosing array");
        let line: Self = serde_json::from_str(text)
            .map_err(|error| anyhow!("{}", error.to_string().replace(" at line 1 ", " at ")))?;
        ensure!(line.time_ms <= MAX_TIME_MS, "`at` is in milliseconds, and must be at most {MAX_TIME_MS}");
        Ok(Some(line))
    }
}

/// Converts one JSON argument to its list of values. Rules treat a single value as a list with one element.
pub(super) fn convert_argument(argument: &Value) -> Vec<Arg<'_>> {
    match argument {
        Value::Array(elements) => elements.iter().map(convert_value).collect(),
        value => vec![convert_value(value)],
    }
}

fn convert_value(value: &Value) -> Arg<'_> {
    match value {
        Value::Bool(boolean) => Arg::from(*boolean),
        Value::Number(number) => match number.as_i128() {
            Some(integer) => integer.into(),
            None => number.as_f64().into(),
        },
        Value::String(text) => text.into(),
        Value::Null | Value::Array(_) | Value::Object(_) => Arg::NULL,
    }
}
