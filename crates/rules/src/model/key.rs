//! The identity of a rule across revisions of its document.

use crate::model::authority::AuthorityStrategy;
use crate::model::degrade::DegradeGrade;
use crate::model::flow::{FlowRule, FlowStrategy, Grade};
use crate::model::gateway::{GatewayFlowRule, GatewayParam, RequestPart, ResourceMode, ValueMatch};
use crate::model::param_flow::ParamFlowRule;

/// The identity of a rule, which excludes the values of its thresholds. See [`Rule::key`](crate::Rule::key).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RuleKey<'a> {
    pub(super) resource: Option<&'a str>,
    pub(super) is_regex: bool,
    pub(super) scope: KeyScope<'a>,
}

/// The type of a rule, and the fields that distinguish it from other rules of that type on its resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum KeyScope<'a> {
    Flow {
        origin: &'a str,
        grade: Grade,
        strategy: FlowStrategy,
        ref_resource: Option<&'a str>,
        cluster_period_ms: Option<u32>,
    },
    Degrade {
        grade: DegradeGrade,
        period_ms: u32,
    },
    ParamFlow {
        argument_index: i32,
        grade: Grade,
        period_seconds: u32,
        cluster_period_ms: Option<u32>,
    },
    System {
        has_thresholds: [bool; 5],
    },
    Authority(AuthorityStrategy),
    Gateway {
        resource_mode: ResourceMode,
        grade: Grade,
        period_seconds: u32,
        request_part: Option<&'a GatewayParam>,
    },
    ApiGroup,
    Servicecomb {
        kind: &'static str,
    },
}

impl<'a> KeyScope<'a> {
    pub(super) fn from_flow_rule(rule: &'a FlowRule) -> Self {
        Self::Flow {
            origin: &rule.limit_app,
            grade: rule.grade,
            strategy: rule.strategy,
            // The direct strategy ignores `refResource`, which the dashboard's form leaves behind.
            ref_resource: rule.ref_resource.as_deref().filter(|_| rule.strategy != FlowStrategy::Direct),
            cluster_period_ms: rule.cluster_config.as_ref().map(|config| config.window_interval_ms),
        }
    }

    pub(super) fn from_param_flow_rule(rule: &ParamFlowRule) -> Self {
        Self::ParamFlow {
            argument_index: rule.param_idx,
            grade: rule.grade,
            period_seconds: rule.duration_in_sec,
            cluster_period_ms: rule.cluster_config.as_ref().map(|config| config.window_interval_ms),
        }
    }

    pub(super) fn from_gateway_rule(rule: &'a GatewayFlowRule) -> Self {
        Self::Gateway {
            resource_mode: rule.resource_mode,
            grade: rule.grade,
            period_seconds: rule.interval_sec,
            request_part: rule.param_item.as_ref(),
        }
    }
}

impl RuleKey<'_> {
    /// Describes each part of the key that differs from its default, such as `concurrency` or `origin "billing"`.
    pub(crate) fn list_qualifiers(&self) -> Vec<String> {
        let mut qualifiers = vec![self.is_regex.then(|| "regex".to_owned())];
        match self.scope {
            KeyScope::Flow { origin, grade, strategy, ref_resource, cluster_period_ms } => {
                let relation = if strategy == FlowStrategy::Chain { "entrance" } else { "related to" };
                qualifiers.extend([
                    describe_grade(grade),
                    (origin != "default").then(|| format!("origin {origin:?}")),
                    ref_resource.map(|name| format!("{relation} {name:?}")),
                    cluster_period_ms.map(describe_cluster_period),
                ]);
            }
            KeyScope::Degrade { grade, period_ms } => qualifiers.extend([
                (grade == DegradeGrade::ErrorRatio).then(|| "error ratio".to_owned()),
                (grade == DegradeGrade::ErrorCount).then(|| "error count".to_owned()),
                (period_ms != 1000).then(|| format!("per {period_ms} ms")),
            ]),
            KeyScope::ParamFlow { argument_index, grade, period_seconds, cluster_period_ms } => qualifiers.extend([
                Some(format!("argument {argument_index}")),
                describe_grade(grade),
                describe_period(period_seconds),
                cluster_period_ms.map(describe_cluster_period),
            ]),
            KeyScope::Authority(AuthorityStrategy::WhiteList) => qualifiers.push(Some("white list".to_owned())),
            KeyScope::Authority(AuthorityStrategy::BlackList) => qualifiers.push(Some("black list".to_owned())),
            KeyScope::Gateway { resource_mode, grade, period_seconds, request_part } => qualifiers.extend([
                (resource_mode == ResourceMode::ApiGroup).then(|| "API group".to_owned()),
                describe_grade(grade),
                describe_period(period_seconds),
                request_part.map(describe_request_part),
            ]),
            KeyScope::System { .. } | KeyScope::ApiGroup | KeyScope::Servicecomb { .. } => {}
        }
        qualifiers.into_iter().flatten().collect()
    }
}

fn describe_grade(grade: Grade) -> Option<String> {
    (grade == Grade::Concurrency).then(|| "concurrency".to_owned())
}

fn describe_period(period_seconds: u32) -> Option<String> {
    (period_seconds != 1).then(|| format!("per {period_seconds} s"))
}

fn describe_cluster_period(period_ms: u32) -> String {
    if period_ms == 1000 { "cluster".to_owned() } else { format!("cluster, per {period_ms} ms") }
}

fn describe_request_part(param: &GatewayParam) -> String {
    let mut description = match param.parse_strategy {
        RequestPart::ClientIp => "client IP",
        RequestPart::Host => "host",
        RequestPart::Header => "header",
        RequestPart::Query => "query parameter",
        RequestPart::Cookie => "cookie",
    }
    .to_owned();
    if let Some(name) = &param.field_name {
        description += &format!(" {name:?}");
    }
    if let Some(pattern) = &param.pattern {
        let comparison = match param.match_strategy {
            ValueMatch::Exact => "equal to",
            ValueMatch::Prefix => "starting with",
            ValueMatch::Regex => "matching",
            ValueMatch::Contains => "containing",
        };
        description += &format!(" {comparison} {pattern:?}");
    }
    description
}
