//! System rules.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::float::serialize_float;

/// Limits on the total of all inbound calls. A limit that is `None` is written as -1 in a document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SystemRule {
    /// The maximum number of calls per second.
    #[serde(serialize_with = "serialize_float_limit", deserialize_with = "deserialize_float_limit")]
    pub qps: Option<f64>,
    /// The maximum number of concurrent calls, excluding the call that is being checked.
    #[serde(serialize_with = "serialize_integer_limit", deserialize_with = "deserialize_integer_limit")]
    pub max_thread: Option<u64>,
    /// The maximum mean response time over the last second, in milliseconds.
    #[serde(serialize_with = "serialize_integer_limit", deserialize_with = "deserialize_integer_limit")]
    pub avg_rt: Option<u64>,
    /// The one-minute load average above which calls that exceed the estimated capacity are blocked.
    #[serde(serialize_with = "serialize_float_limit", deserialize_with = "deserialize_float_limit")]
    pub highest_system_load: Option<f64>,
    /// The maximum CPU usage, from 0 to 1.
    #[serde(serialize_with = "serialize_float_limit", deserialize_with = "deserialize_float_limit")]
    pub highest_cpu_usage: Option<f64>,
}

impl SystemRule {
    pub(super) fn thresholds(&self) -> [Option<f64>; 5] {
        let to_float = |limit: Option<u64>| limit.map(|limit| limit as f64);
        [self.qps, to_float(self.max_thread), to_float(self.avg_rt), self.highest_system_load, self.highest_cpu_usage]
    }
}

fn serialize_float_limit<S: Serializer>(limit: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    serialize_float(&limit.unwrap_or(-1.0), serializer)
}

fn serialize_integer_limit<S: Serializer>(limit: &Option<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    match limit {
        Some(limit) => serializer.serialize_u64(*limit),
        None => serializer.serialize_i64(-1),
    }
}

fn deserialize_float_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let limit = f64::deserialize(deserializer)?;
    Ok((limit >= 0.0).then_some(limit))
}

fn deserialize_integer_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Ok(i64::deserialize(deserializer)?.try_into().ok())
}

impl SystemRule {
    /// Creates a rule that limits all inbound calls together to `qps` a second.
    pub fn qps(qps: f64) -> Self {
        Self { qps: Some(qps), ..Self::default() }
    }
}
