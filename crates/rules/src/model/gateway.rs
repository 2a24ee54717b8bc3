//! Gateway flow rules and API groups.

use serde::{Deserialize, Serialize};
use serde_repr::{Deserialize_repr, Serialize_repr};

use crate::model::float::serialize_float;
use crate::model::flow::{ControlBehavior, Grade};

/// A token bucket for a route or an API group, or one bucket for each value of a request part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewayFlowRule {
    /// The name of the route or API group.
    pub resource: String,
    /// Whether `resource` names a route or an API group.
    pub resource_mode: ResourceMode,
    /// Whether `count` limits the rate or the concurrency.
    pub grade: Grade,
    /// The limit, truncated to an integer.
    #[serde(serialize_with = "serialize_float")]
    pub count: f64,
    /// The period that `count` applies to, in seconds.
    pub interval_sec: u32,
    /// [`Queue`](ControlBehavior::Queue) selects a queue. Any other value selects a token bucket.
    pub control_behavior: ControlBehavior,
    /// The capacity of a bucket in addition to `count`.
    pub burst: u32,
    /// The exclusive upper bound on the time that a request waits in the queue, in milliseconds.
    pub max_queueing_timeout_ms: u32,
    /// The request part that has a separate bucket for each value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub param_item: Option<GatewayParam>,
}

impl Default for GatewayFlowRule {
    fn default() -> Self {
        Self {
            resource: String::new(),
            resource_mode: ResourceMode::Route,
            grade: Grade::Qps,
            count: 0.0,
            interval_sec: 1,
            control_behavior: ControlBehavior::Reject,
            burst: 0,
            max_queueing_timeout_ms: 500,
            param_item: None,
        }
    }
}

/// The kind of resource that a [`GatewayFlowRule`] names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum ResourceMode {
    /// The resource is a route.
    #[default]
    Route = 0,
    /// The resource is an [`ApiGroup`].
    ApiGroup = 1,
}

/// The request part whose values a [`GatewayFlowRule`] limits separately.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewayParam {
    /// The request part that provides the value.
    pub parse_strategy: RequestPart,
    /// The name of the header, query parameter or cookie.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_name: Option<String>,
    /// If set, only the values that match this pattern are limited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// How `pattern` is compared with a value.
    pub match_strategy: ValueMatch,
}

/// A part of an HTTP request that provides a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum RequestPart {
    /// The client's IP address.
    #[default]
    ClientIp = 0,
    /// The host, with its port.
    Host = 1,
    /// A header.
    Header = 2,
    /// A query parameter.
    Query = 3,
    /// A cookie.
    Cookie = 4,
}

/// How the pattern of a [`GatewayParam`] matches a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum ValueMatch {
    /// The value equals the pattern.
    #[default]
    Exact = 0,
    /// The value starts with the pattern.
    Prefix = 1,
    /// The pattern is a regular expression that must match the whole value.
    Regex = 2,
    /// The value contains the pattern.
    Contains = 3,
}

/// A named set of paths, which other rules can use as a resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiGroup {
    /// The name of the group.
    pub api_name: String,
    /// A request belongs to the group if any of these predicates matches its path.
    pub predicate_items: Vec<PathPredicate>,
}

/// A condition under which a path belongs to an [`ApiGroup`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PathPredicate {
    /// A path, an Ant pattern or a regular expression.
    pub pattern: String,
    /// How `pattern` is compared with a path.
    pub match_strategy: PathMatch,
}

/// How a [`PathPredicate`] matches a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize_repr, Deserialize_repr)]
#[repr(u8)]
pub enum PathMatch {
    /// The path equals the pattern.
    #[default]
    Exact = 0,
    /// The pattern is an Ant pattern or, if it has no wildcard, a prefix of whole path segments.
    Prefix = 1,
    /// The pattern is a regular expression that must match the whole path.
    Regex = 2,
}
