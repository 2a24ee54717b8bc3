//! The rule types and their names.

use std::fmt;
use std::str::FromStr;

use crate::keys::normalize_key;

/// The type of a rule. It parses from its name, ignoring case, `-` and `_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RuleType {
    /// The type of [`FlowRule`](crate::FlowRule).
    Flow,
    /// The type of [`DegradeRule`](crate::DegradeRule).
    Degrade,
    /// The type of [`ParamFlowRule`](crate::ParamFlowRule).
    ParamFlow,
    /// The type of [`SystemRule`](crate::SystemRule).
    System,
    /// The type of [`AuthorityRule`](crate::AuthorityRule).
    Authority,
    /// The type of [`GatewayFlowRule`](crate::GatewayFlowRule).
    GwFlow,
    /// The type of [`ApiGroup`](crate::ApiGroup).
    GwApiGroup,
    /// The type of [`GovernanceRule`](crate::GovernanceRule).
    Servicecomb,
}

impl RuleType {
    /// All rule types, in declaration order.
    pub const ALL: &[Self] = &[
        Self::Flow,
        Self::Degrade,
        Self::ParamFlow,
        Self::System,
        Self::Authority,
        Self::GwFlow,
        Self::GwApiGroup,
        Self::Servicecomb,
    ];

    /// Returns the name that settings and bundles use, such as `param-flow`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Degrade => "degrade",
            Self::ParamFlow => "param-flow",
            Self::System => "system",
            Self::Authority => "authority",
            Self::GwFlow => "gw-flow",
            Self::GwApiGroup => "gw-api-group",
            Self::Servicecomb => "servicecomb",
        }
    }
}

impl fmt::Display for RuleType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The error for a name that does not parse as a [`RuleType`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a rule type; use one of {names}", names = format_type_names())]
pub struct UnknownRuleType(String);

fn format_type_names() -> String {
    RuleType::ALL.iter().map(|rule_type| rule_type.name()).collect::<Vec<_>>().join(", ")
}

impl FromStr for RuleType {
    type Err = UnknownRuleType;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let normalized_name = normalize_key(name);
        let matching_type =
            Self::ALL.iter().copied().find(|rule_type| normalize_key(rule_type.name()) == normalized_name);
        matching_type.ok_or_else(|| UnknownRuleType(name.to_owned()))
    }
}
