//! The parameters that hot-parameter rules and gateway rules have in common.

use tidegate_rules::{ControlBehavior, Grade, ParamFlowItem, Rule, RuleSet};

use crate::checks::part_selector::PartSelector;
use crate::types::clock::MILLISECOND;

pub(super) struct ParamConfig<'a> {
    pub(super) value_source: ValueSource,
    pub(super) grade: Grade,
    pub(super) limit: f64,
    pub(super) period_seconds: u32,
    burst: u32,
    /// The maximum wait, if the rule queues calls.
    max_wait_millis: Option<u32>,
    /// The values that have their own limit.
    pub(super) overrides: &'a [ParamFlowItem],
}

/// The source of the values that a rule limits separately.
#[derive(PartialEq)]
pub(super) enum ValueSource {
    /// The argument at this index. A negative index counts from the end.
    Argument(i32),
    RequestPart(PartSelector),
    /// All calls have the same value, and so share one limit.
    Constant,
}

/// The algorithm that limits the calls for each value.
#[derive(Clone, Copy)]
pub(super) enum Algorithm {
    TokenBucket {
        period_millis: u64,
        burst: u64,
    },
    Queue {
        period_seconds: u32,
        max_wait_nanos: u64,
    },
    /// The concurrency limits with the same value source share their in-flight counts. The first of those
    /// checks, at `owner_index`, updates the counts.
    Concurrency {
        owner_index: u32,
    },
}

impl<'a> ParamConfig<'a> {
    /// Returns `None` unless `rule` is a hot-parameter rule or a gateway flow rule.
    pub(super) fn from_rule(rule: &'a Rule, rule_set: &RuleSet) -> Option<Self> {
        match rule {
            Rule::ParamFlow(rule) => Some(Self {
                value_source: ValueSource::Argument(rule.param_idx),
                grade: rule.grade,
                limit: rule.count,
                period_seconds: rule.duration_in_sec,
                burst: rule.burst_count,
                max_wait_millis: (rule.control_behavior == ControlBehavior::Queue).then_some(rule.max_queueing_time_ms),
                overrides: &rule.param_flow_item_list,
            }),
            Rule::GwFlow(rule) => Some(Self {
                value_source: match &rule.param_item {
                    Some(param) => ValueSource::RequestPart(PartSelector::new(param, rule_set)),
                    None => ValueSource::Constant,
                },
                grade: rule.grade,
                limit: rule.count,
                period_seconds: rule.interval_sec,
                burst: rule.burst,
                max_wait_millis: (rule.control_behavior == ControlBehavior::Queue)
                    .then_some(rule.max_queueing_timeout_ms),
                overrides: &[],
            }),
            _ => None,
        }
    }

    /// Returns the algorithm of the check at `check_index`.
    pub(super) fn select_algorithm(&self, check_index: u32) -> Algorithm {
        match (self.grade, self.max_wait_millis) {
            (Grade::Concurrency, _) => Algorithm::Concurrency { owner_index: check_index },
            (_, Some(max_wait_millis)) => Algorithm::Queue {
                period_seconds: self.period_seconds,
                // Unlike a flow rule, this rule blocks a call whose wait equals the maximum.
                max_wait_nanos: (u64::from(max_wait_millis) * MILLISECOND).saturating_sub(1),
            },
            (_, None) => Algorithm::TokenBucket {
                period_millis: u64::from(self.period_seconds) * 1000,
                burst: self.burst.into(),
            },
        }
    }
}
