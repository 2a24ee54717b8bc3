//! Parameter flow rules, which limit each value of an argument.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::float::serialize_float;
use crate::model::flow::{ClusterConfig, ControlBehavior, Grade};

/// A limit for each value of one argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ParamFlowRule {
    /// The name of the resource, or a regular expression if `regex` is set.
    pub resource: String,
    /// Whether `resource` is a regular expression that must match the whole name.
    pub regex: bool,
    /// The index of the argument. A negative index counts from the end.
    pub param_idx: i32,
    /// Whether `count` limits the rate or the concurrency.
    pub grade: Grade,
    /// The limit for each value, truncated to an integer.
    #[serde(serialize_with = "serialize_float")]
    pub count: f64,
    /// The period that `count` applies to, in seconds.
    pub duration_in_sec: u32,
    /// The capacity of each value's token bucket in addition to `count`.
    pub burst_count: u32,
    /// [`Queue`](ControlBehavior::Queue) selects a queue. Any other value selects a token bucket.
    pub control_behavior: ControlBehavior,
    /// The exclusive upper bound on the time that a call waits in the queue, in milliseconds.
    pub max_queueing_time_ms: u32,
    /// The limits for specific values. If two items have the same value, the later item applies.
    pub param_flow_item_list: Vec<ParamFlowItem>,
    /// Whether the limit is intended for the whole cluster.
    pub cluster_mode: bool,
    /// The cluster settings. In a valid rule they are present if and only if `cluster_mode` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_config: Option<ClusterConfig>,
}

impl ParamFlowRule {
    /// Creates a rule that admits `count` calls per second for each value of the argument at `param_idx`.
    pub fn qps(resource: impl Into<String>, param_idx: i32, count: u32) -> Self {
        Self { resource: resource.into(), param_idx, count: count.into(), ..Self::default() }
    }
}

impl Default for ParamFlowRule {
    fn default() -> Self {
        Self {
            resource: String::new(),
            regex: false,
            param_idx: 0,
            grade: Grade::Qps,
            count: 0.0,
            duration_in_sec: 1,
            burst_count: 0,
            control_behavior: ControlBehavior::Reject,
            max_queueing_time_ms: 0,
            param_flow_item_list: Vec::new(),
            cluster_mode: false,
            cluster_config: None,
        }
    }
}

/// A limit for one specific argument value, which overrides the `count` of its [`ParamFlowRule`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ParamFlowItem {
    /// The argument value, as a string.
    pub object: String,
    /// The Java type of `object`, such as `long` or `java.lang.String`.
    pub class_type: String,
    /// The limit for this value.
    pub count: u32,
}

impl ParamFlowItem {
    /// Returns the canonical string that arguments are compared with, or `None` if `object` does not parse as
    /// `class_type`.
    ///
    /// ```
    /// let item = tidegate_rules::ParamFlowItem { object: "+007".into(), class_type: "long".into(), count: 1 };
    /// assert_eq!(item.value().as_deref(), Some("7"));
    /// ```
    pub fn value(&self) -> Option<String> {
        canonicalize_value(&self.object, &self.class_type)
    }
}

/// Returns the canonical string of `object`, or `None` if it does not parse as the Java type `class_type`.
pub(crate) fn canonicalize_value(object: &str, class_type: &str) -> Option<String> {
    fn canonicalize_as<T: FromStr + std::fmt::Debug>(text: &str) -> Option<String> {
        text.trim().parse::<T>().ok().map(|value| format!("{value:?}"))
    }
    match class_type.trim() {
        "byte" | "java.lang.Byte" => canonicalize_as::<i8>(object),
        "short" | "java.lang.Short" => canonicalize_as::<i16>(object),
        "int" | "java.lang.Integer" => canonicalize_as::<i32>(object),
        "long" | "java.lang.Long" => canonicalize_as::<i64>(object),
        "float" | "java.lang.Float" => canonicalize_as::<f32>(object),
        "double" | "java.lang.Double" => canonicalize_as::<f64>(object),
        "boolean" | "java.lang.Boolean" => canonicalize_as::<bool>(&object.to_ascii_lowercase()),
        "char" | "java.lang.Character" => object.chars().next().map(String::from),
        _ => Some(object.to_owned()),
    }
}
