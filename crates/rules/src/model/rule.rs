//! A rule of any type.

use std::hash::{Hash, Hasher};

use crate::model::authority::AuthorityRule;
use crate::model::degrade::DegradeRule;
use crate::model::flow::FlowRule;
use crate::model::gateway::{ApiGroup, GatewayFlowRule};
use crate::model::key::{KeyScope, RuleKey};
use crate::model::param_flow::ParamFlowRule;
use crate::model::rule_type::RuleType;
use crate::model::servicecomb::GovernanceRule;
use crate::model::system::SystemRule;

/// A rule of any type. It serializes to Sentinel's flat JSON form.
///
/// Equality is semantic: `id` and other metadata in a document are not part of a rule.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Rule {
    /// A limit on rate or concurrency.
    Flow(FlowRule),
    /// A circuit breaker.
    Degrade(DegradeRule),
    /// A limit for each value of an argument.
    ParamFlow(ParamFlowRule),
    /// A limit on all inbound calls.
    System(SystemRule),
    /// An allowlist or denylist of origins.
    Authority(AuthorityRule),
    /// A gateway's token bucket.
    GwFlow(GatewayFlowRule),
    /// A named set of paths.
    GwApiGroup(ApiGroup),
    /// A ServiceComb policy or match group.
    Servicecomb(GovernanceRule),
}

/// Implements the conversions that are the same for every variant of `Rule`.
macro_rules! impl_rule_conversions {
    ($($variant:ident($rule:ty)),*) => {
        $(impl From<$rule> for Rule {
            fn from(rule: $rule) -> Self {
                Self::$variant(rule)
            }
        })*

        impl Rule {
            /// Returns the type of the rule.
            pub fn rule_type(&self) -> RuleType {
                match self {
                    $(Self::$variant(_) => RuleType::$variant),*
                }
            }

            pub(crate) fn deserialize_as<'de, D>(rule_type: RuleType, deserializer: D) -> Result<Self, D::Error>
            where
                D: serde::Deserializer<'de>,
            {
                match rule_type {
                    $(RuleType::$variant => serde::Deserialize::deserialize(deserializer).map(Self::$variant)),*
                }
            }
        }
    };
}

impl_rule_conversions!(
    Flow(FlowRule),
    Degrade(DegradeRule),
    ParamFlow(ParamFlowRule),
    System(SystemRule),
    Authority(AuthorityRule),
    GwFlow(GatewayFlowRule),
    GwApiGroup(ApiGroup),
    Servicecomb(GovernanceRule)
);

impl Rule {
    /// Returns the resource name, the resource pattern, or the name of an API group or a policy. Returns `None` for a
    /// system rule.
    pub fn resource(&self) -> Option<&str> {
        match self {
            Self::Flow(FlowRule { resource, .. })
            | Self::Degrade(DegradeRule { resource, .. })
            | Self::ParamFlow(ParamFlowRule { resource, .. })
            | Self::Authority(AuthorityRule { resource, .. })
            | Self::GwFlow(GatewayFlowRule { resource, .. })
            | Self::GwApiGroup(ApiGroup { api_name: resource, .. })
            | Self::Servicecomb(GovernanceRule { name: resource, .. }) => Some(resource),
            Self::System(_) => None,
        }
    }

    /// Returns whether [`resource`](Self::resource) is a regular expression.
    pub fn is_regex(&self) -> bool {
        match self {
            Self::Flow(FlowRule { regex, .. })
            | Self::Degrade(DegradeRule { regex, .. })
            | Self::ParamFlow(ParamFlowRule { regex, .. })
            | Self::Authority(AuthorityRule { regex, .. }) => *regex,
            Self::System(_) | Self::GwFlow(_) | Self::GwApiGroup(_) | Self::Servicecomb(_) => false,
        }
    }

    /// Returns the identity of the rule. Two rules that can sensibly coexist have different keys, and a change of
    /// thresholds or of behaviour keeps the key. It consists of the type, the resource, `regex`, and these fields:
    ///
    /// | Type | Fields |
    /// |---|---|
    /// | flow | `limitApp`, `grade`, `strategy`, `refResource`, `clusterMode` with its `windowIntervalMs` |
    /// | degrade | `grade`, `statIntervalMs` |
    /// | param-flow | `paramIdx`, `grade`, `durationInSec`, `clusterMode` with its `windowIntervalMs` |
    /// | authority | `strategy` |
    /// | gw-flow | `resourceMode`, `grade`, `intervalSec`, `paramItem` |
    /// | system | Which thresholds are set |
    /// | servicecomb | The kind |
    pub fn key(&self) -> RuleKey<'_> {
        let scope = match self {
            Self::Flow(rule) => KeyScope::from_flow_rule(rule),
            Self::Degrade(rule) => KeyScope::Degrade { grade: rule.grade, period_ms: rule.stat_interval_ms },
            Self::ParamFlow(rule) => KeyScope::from_param_flow_rule(rule),
            Self::System(rule) => KeyScope::System { has_thresholds: rule.thresholds().map(|limit| limit.is_some()) },
            Self::Authority(rule) => KeyScope::Authority(rule.strategy),
            Self::GwFlow(rule) => KeyScope::from_gateway_rule(rule),
            Self::GwApiGroup(_) => KeyScope::ApiGroup,
            Self::Servicecomb(rule) => KeyScope::Servicecomb { kind: rule.policy.kind() },
        };
        RuleKey { resource: self.resource(), is_regex: self.is_regex(), scope }
    }

    /// Returns the name of the rule type or, for a ServiceComb entry, of the policy kind.
    pub fn kind(&self) -> &'static str {
        if let Self::Servicecomb(rule) = self { rule.policy.kind() } else { self.rule_type().name() }
    }

    /// Returns the kind and the quoted resource, such as `flow "search"`.
    pub(crate) fn format_title(&self) -> String {
        match self.resource() {
            Some(resource) => format!("{} {resource:?}", self.kind()),
            None => self.kind().to_owned(),
        }
    }
}

/// Equality is reflexive for every valid rule, because a valid rule contains no NaN.
impl Eq for Rule {}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
        match self {
            Self::Flow(FlowRule { count, .. })
            | Self::Degrade(DegradeRule { count, .. })
            | Self::ParamFlow(ParamFlowRule { count, .. })
            | Self::GwFlow(GatewayFlowRule { count, .. }) => (*count as u64).hash(state),
            Self::System(rule) => rule.thresholds().map(|limit| limit.map(|limit| limit as u64)).hash(state),
            Self::Authority(rule) => rule.limit_app.hash(state),
            Self::GwApiGroup(group) => group.predicate_items.hash(state),
            Self::Servicecomb(rule) => rule.order.hash(state),
        }
    }
}
