//! Degrade rules, which configure circuit breakers.

use serde::{Deserialize, Serialize};
use serde_repr::{Deserialize_repr, Serialize_repr};

use crate::model::float::serialize_float;

/// A circuit breaker for a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct DegradeRule {
    /// The name of the resource, or a regular expression if `regex` is set.
    pub resource: String,
    /// Whether `resource` is a regular expression that must match the whole name.
    pub regex: bool,
    /// The metric that opens the circuit breaker.
    pub grade: DegradeGrade,
    /// Depending on `grade`: the maximum response time in milliseconds, the error ratio, or the number of errors.
    #[serde(serialize_with = "serialize_float")]
    pub count: f64,
    /// The time that the circuit breaker stays open, in seconds.
    pub time_window: u32,
    /// The number of calls that must complete in one interval before the circuit breaker can open.
    pub min_request_amount: u32,
    /// The length of the statistics interval, in milliseconds.
    pub stat_interval_ms: u32,
    /// The ratio of slow calls above which the circuit breaker opens.
    #[serde(serialize_with = "serialize_float")]
    pub slow_ratio_threshold: f64,
}

impl DegradeRule {
    /// Creates a circuit breaker that opens for `time_window` seconds when the metric `grade` exceeds `count`.
    pub fn new(resource: impl Into<String>, grade: DegradeGrade, count: f64, time_window: u32) -> Self {
        Self { resource: resource.into(), grade, count, time_window, ..Self::default() }
    }
}

impl Default for DegradeRule {
    fn default() -> Self {
        Self {
            resource: String::new(),
            regex: false,
            grade: DegradeGrade::SlowRatio,
            count: 0.0,
            time_window: 0,
            min_request_amount: 5,
            stat_interval_ms: 1000,
            slow_ratio_threshold: 1.0,
        }
    }
}

/// The metric that opens the circuit breaker of a [`DegradeRule`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum DegradeGrade {
    /// The ratio of calls slower than `count` milliseconds.
    #[default]
    SlowRatio = 0,
    /// The ratio of failed calls.
    ErrorRatio = 1,
    /// The number of failed calls.
    ErrorCount = 2,
}
