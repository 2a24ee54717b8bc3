//! The state of the connection to Redis, and where each rule in cluster mode is currently enforced.

use serde::{Serialize, Serializer};
use tidegate_engine::Engine;
use tidegate_rules::{FlowRule, Grade, ParamFlowRule, Rule};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ConnectionState {
    NotConfigured,
    Unreachable,
    Connected,
}

/// Where the limit of a rule in cluster mode is enforced.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EnforcementScope {
    /// All instances share the limit.
    Cluster,
    /// Each instance enforces the whole limit locally.
    Instance,
    /// The rule admits every call.
    Unenforced,
}

impl EnforcementScope {
    pub(crate) const ALL: &[Self] = &[Self::Cluster, Self::Instance, Self::Unenforced];

    /// The value of `enforced` in the status and in the metrics.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cluster => "fleet",
            Self::Instance => "instance",
            Self::Unenforced => "nowhere",
        }
    }
}

impl Serialize for EnforcementScope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Serialize)]
pub(crate) struct ClusterStatus {
    pub(crate) state: ConnectionState,
    error: Option<String>,
    #[serde(rename = "instances")]
    pub(crate) instance_count: u64,
    #[serde(rename = "requests")]
    pub(crate) request_count: u64,
    pub(crate) rules: Vec<ClusterRuleStatus>,
}

#[derive(Serialize)]
pub(crate) struct ClusterRuleStatus {
    resource: String,
    flow_id: u64,
    #[serde(rename = "enforced")]
    pub(crate) scope: EnforcementScope,
}

impl ClusterStatus {
    /// Returns `None` if `engine` has neither a quota provider nor a rule in cluster mode.
    pub(crate) fn from_engine(engine: &Engine) -> Option<Self> {
        let quota_status = engine.quota_provider().map(|provider| provider.status());
        let state = match &quota_status {
            None => ConnectionState::NotConfigured,
            Some(status) if status.error.is_some() => ConnectionState::Unreachable,
            Some(_) => ConnectionState::Connected,
        };
        let rules: Vec<_> =
            engine.rules().iter().filter_map(|rule| ClusterRuleStatus::from_rule(rule, state)).collect();
        if quota_status.is_none() && rules.is_empty() {
            return None;
        }
        let quota_status = quota_status.unwrap_or_default();
        Some(Self {
            state,
            error: quota_status.error,
            instance_count: quota_status.instances,
            request_count: quota_status.requests,
            rules,
        })
    }
}

impl ClusterRuleStatus {
    /// Returns `None` if `rule` is not in cluster mode.
    fn from_rule(rule: &Rule, state: ConnectionState) -> Option<Self> {
        let (Rule::Flow(FlowRule { resource, cluster_config: Some(config), .. })
        | Rule::ParamFlow(ParamFlowRule { resource, cluster_config: Some(config), .. })) = rule
        else {
            return None;
        };
        // Only QPS flow rules lease tokens.
        let scope = if !matches!(rule, Rule::Flow(FlowRule { grade: Grade::Qps, .. })) {
            EnforcementScope::Instance
        } else if state == ConnectionState::Connected {
            EnforcementScope::Cluster
        } else if config.fallback_to_local_when_fail {
            EnforcementScope::Instance
        } else {
            EnforcementScope::Unenforced
        };
        Some(Self { resource: resource.clone(), flow_id: config.flow_id, scope })
    }
}
