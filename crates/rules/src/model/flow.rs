//! Flow rules, and the settings that other rule types share with them.

use serde::{Deserialize, Serialize};
use serde_repr::{Deserialize_repr, Serialize_repr};

use crate::model::float::serialize_float;

/// A limit on a resource's calls per second, or on its concurrent calls.
///
/// ```
/// use tidegate_rules::{ControlBehavior, FlowRule};
///
/// let mut rule = FlowRule::qps("export", 5.0);
/// rule.control_behavior = ControlBehavior::Queue;
/// assert_eq!(rule.max_queueing_time_ms, 500);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FlowRule {
    /// The name of the resource, or a regular expression if `regex` is set.
    pub resource: String,
    /// Whether `resource` is a regular expression that must match the whole name.
    pub regex: bool,
    /// The origins to limit: `default` for all, one origin's name, or `other` for each origin that no rule names.
    pub limit_app: String,
    /// Whether `count` limits the rate or the concurrency.
    pub grade: Grade,
    /// The maximum number of calls per second, or of concurrent calls.
    #[serde(serialize_with = "serialize_float")]
    pub count: f64,
    /// Selects the calls that count against the limit.
    pub strategy: FlowStrategy,
    /// The related resource for [`FlowStrategy::Relate`], or the entrance for [`FlowStrategy::Chain`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ref_resource: Option<String>,
    /// The traffic shaping that applies at the limit.
    pub control_behavior: ControlBehavior,
    /// The time to warm up from the cold rate to the full rate, in seconds.
    pub warm_up_period_sec: u32,
    /// The maximum time that a call waits in the queue, in milliseconds.
    pub max_queueing_time_ms: u32,
    /// Whether the instances of a cluster share the limit.
    pub cluster_mode: bool,
    /// The cluster settings. In a valid rule they are present if and only if `cluster_mode` is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_config: Option<ClusterConfig>,
}

impl FlowRule {
    /// Creates a rule that blocks calls above `count` per second.
    pub fn qps(resource: impl Into<String>, count: f64) -> Self {
        Self { resource: resource.into(), count, ..Self::default() }
    }

    /// Creates a rule that blocks calls above `count` concurrent calls.
    pub fn concurrency(resource: impl Into<String>, count: u32) -> Self {
        Self { grade: Grade::Concurrency, ..Self::qps(resource, count.into()) }
    }
}

impl Default for FlowRule {
    fn default() -> Self {
        Self {
            resource: String::new(),
            regex: false,
            limit_app: "default".to_owned(),
            grade: Grade::Qps,
            count: 0.0,
            strategy: FlowStrategy::Direct,
            ref_resource: None,
            control_behavior: ControlBehavior::Reject,
            warm_up_period_sec: 10,
            max_queueing_time_ms: 500,
            cluster_mode: false,
            cluster_config: None,
        }
    }
}

/// The metric that the `count` of a rule limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum Grade {
    /// The number of concurrent calls.
    Concurrency = 0,
    /// The number of calls per period.
    #[default]
    Qps = 1,
}

/// Selects the calls that count against the limit of a [`FlowRule`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum FlowStrategy {
    /// The calls of the rule's resource.
    #[default]
    Direct = 0,
    /// The calls of the resource `ref_resource`.
    Relate = 1,
    /// The calls of the rule's resource that have the entrance `ref_resource`.
    Chain = 2,
}

/// The traffic shaping that applies at a rate limit. Only flow rules support warm-up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum ControlBehavior {
    /// Calls above the limit are blocked.
    #[default]
    Reject = 0,
    /// After a period of low traffic, the limit starts low and increases.
    WarmUp = 1,
    /// Calls are queued, and admitted at equal intervals.
    Queue = 2,
    /// Calls are queued, and admitted at a rate that starts low and increases.
    WarmUpQueue = 3,
}

/// The settings of a rule in cluster mode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterConfig {
    /// The ID of the rule in the cluster.
    pub flow_id: u64,
    /// Whether `count` applies to each instance or to the whole cluster.
    pub threshold_type: ThresholdType,
    /// Whether each instance enforces `count` locally while the cluster's store is unavailable. If `false`, it admits
    /// every call.
    pub fallback_to_local_when_fail: bool,
    /// The number of buckets in the cluster's sliding window.
    pub sample_count: u32,
    /// The length of the cluster's sliding window, in milliseconds.
    pub window_interval_ms: u32,
}

/// The scope of the `count` of a rule in cluster mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum ThresholdType {
    /// `count` applies to each instance.
    #[default]
    PerInstance = 0,
    /// `count` applies to the whole cluster.
    Total = 1,
}
