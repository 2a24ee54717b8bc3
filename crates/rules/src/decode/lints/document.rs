//! Lints that compare the Sentinel rules of one document with each other.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use crate::decode::collector::{DiagnosticCollector, RuleLocation};
use crate::diagnostic::{Code, Diagnostic};
use crate::model::degrade::DegradeGrade;
use crate::model::flow::{ControlBehavior, FlowStrategy, Grade};
use crate::model::gateway::{GatewayParam, ResourceMode};
use crate::model::rule::Rule;

/// A valid rule and its location in the document.
#[derive(Clone, Copy)]
pub(in crate::decode) struct LocatedRule<'r> {
    pub(in crate::decode) rule: &'r Rule,
    pub(in crate::decode) location: RuleLocation,
}

impl LocatedRule<'_> {
    fn add_warning(self, field_name: &str, message: String, help: &str, collector: &mut DiagnosticCollector) {
        let checkpoint = collector.checkpoint();
        let warning = Diagnostic::warning(Code::Surprising, message).with_help(help).with_field(field_name);
        collector.push(warning.with_span(self.location.span.collapse_to_start()));
        collector.attribute_to_rule(checkpoint, self.location, || self.rule.resource().map(str::to_owned));
    }
}

/// Warns about an API group whose name occurs twice. If `is_bundle` is set, the document can contain both gateway
/// rule types, so this also warns about a gateway rule whose group is missing.
pub(in crate::decode) fn lint_api_groups(
    rules: &[LocatedRule<'_>],
    is_bundle: bool,
    collector: &mut DiagnosticCollector,
) {
    let mut group_names = HashSet::default();
    for located in rules {
        if let Rule::GwApiGroup(group) = located.rule
            && !group_names.insert(&group.api_name)
        {
            let message = "an earlier API group has this name, so the two are one group".to_owned();
            located.add_warning("apiName", message, "list all paths in one group", collector);
        }
    }
    if !is_bundle {
        return;
    }
    for located in rules {
        if let Rule::GwFlow(rule) = located.rule
            && rule.resource_mode == ResourceMode::ApiGroup
            && !group_names.contains(&rule.resource)
        {
            let message = "this document has no API group of that name, and without one the rule applies to no request";
            located.add_warning("resource", message.to_owned(), "add the group, or remove the rule", collector);
        }
    }
}

/// Warns about each limit that has no effect, because another rule has a lower or equal limit in the same scope.
pub(in crate::decode) fn lint_redundant_limits(rules: &[LocatedRule<'_>], collector: &mut DiagnosticCollector) {
    let mut lowest_by_scope = HashMap::with_capacity_and_hasher(rules.len(), Default::default());
    for located in rules {
        for_each_limit(located.rule, |measure, limit| {
            let field_name = if let Measure::System { field_name } = measure { field_name } else { "count" };
            let scope = LimitScope { resource: located.rule.resource(), is_regex: located.rule.is_regex(), measure };
            let (lowest_limit, lowest_rule) = match lowest_by_scope.entry(scope) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    entry.insert((limit, located));
                    return;
                }
            };
            let (redundant_limit, redundant_rule) = if limit < *lowest_limit {
                (std::mem::replace(lowest_limit, limit), std::mem::replace(lowest_rule, located))
            } else {
                (limit, located)
            };
            let message = format!(
                "`{field_name}` {redundant_limit} has no effect, because another rule limits the same calls to \
                 {lowest_limit}"
            );
            redundant_rule.add_warning(field_name, message, "every rule applies, so keep one of the two", collector);
        });
    }
}

/// The calls that a limit applies to, and how they are measured. Only limits of equal scopes are comparable.
#[derive(PartialEq, Eq, Hash)]
struct LimitScope<'r> {
    resource: Option<&'r str>,
    is_regex: bool,
    measure: Measure<'r>,
}

#[derive(PartialEq, Eq, Hash)]
enum Measure<'r> {
    Flow { origin: &'r str, grade: Grade, strategy: FlowStrategy, related_resource: Option<&'r str> },
    Degrade { grade: DegradeGrade, open_seconds: u32, min_calls: u32, interval_millis: u32, slow_ratio_bits: u64 },
    ParamFlow { argument_index: i32, grade: Grade, period_seconds: u32, burst: u32 },
    GwFlow { param: Option<&'r GatewayParam>, grade: Grade, period_seconds: u32, burst: u32 },
    System { field_name: &'static str },
}

/// Calls `visit_limit` with each limit of `rule` that one number describes. That excludes a rule that warms up,
/// queues, is in cluster mode, or lists values with their own limits.
fn for_each_limit<'r>(rule: &'r Rule, mut visit_limit: impl FnMut(Measure<'r>, f64)) {
    match rule {
        Rule::Flow(rule) if !rule.cluster_mode && rule.control_behavior == ControlBehavior::Reject => {
            let measure = Measure::Flow {
                origin: &rule.limit_app,
                grade: rule.grade,
                strategy: rule.strategy,
                related_resource: rule.ref_resource.as_deref().filter(|_| rule.strategy != FlowStrategy::Direct),
            };
            visit_limit(measure, rule.count);
        }
        Rule::Degrade(rule) => {
            let measure = Measure::Degrade {
                grade: rule.grade,
                open_seconds: rule.time_window,
                min_calls: rule.min_request_amount,
                interval_millis: rule.stat_interval_ms,
                slow_ratio_bits: rule.slow_ratio_threshold.to_bits(),
            };
            visit_limit(measure, rule.count);
        }
        Rule::ParamFlow(rule)
            if !rule.cluster_mode
                && rule.control_behavior != ControlBehavior::Queue
                && rule.param_flow_item_list.is_empty() =>
        {
            let measure = Measure::ParamFlow {
                argument_index: rule.param_idx,
                grade: rule.grade,
                period_seconds: rule.duration_in_sec,
                burst: rule.burst_count,
            };
            visit_limit(measure, rule.count);
        }
        Rule::GwFlow(rule) if rule.control_behavior != ControlBehavior::Queue => {
            let measure = Measure::GwFlow {
                param: rule.param_item.as_ref(),
                grade: rule.grade,
                period_seconds: rule.interval_sec,
                burst: rule.burst,
            };
            visit_limit(measure, rule.count);
        }
        Rule::System(rule) => {
            for (field_name, limit) in [
                ("qps", rule.qps),
                ("maxThread", rule.max_thread.map(|limit| limit as f64)),
                ("avgRt", rule.avg_rt.map(|limit| limit as f64)),
                ("highestSystemLoad", rule.highest_system_load),
                ("highestCpuUsage", rule.highest_cpu_usage),
            ] {
                if let Some(limit) = limit {
                    visit_limit(Measure::System { field_name }, limit);
                }
            }
        }
        _ => {}
    }
}
