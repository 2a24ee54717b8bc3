//! Lints for Sentinel rules.

use foldhash::HashSet;

use crate::decode::collector::DiagnosticCollector;
use crate::decode::lints::context::LintContext;
use crate::model::authority::AuthorityRule;
use crate::model::degrade::{DegradeGrade, DegradeRule};
use crate::model::flow::{ClusterConfig, ControlBehavior, FlowRule, FlowStrategy, Grade};
use crate::model::gateway::{ApiGroup, PathMatch, PathPredicate};
use crate::model::rule::Rule;
use crate::model::system::SystemRule;
use crate::syntax::tree::Node;

/// Lints the Sentinel rules of one document.
pub(in crate::decode) struct RuleLinter {
    /// Whether the services that load the rules have a store for cluster quotas.
    pub(in crate::decode) has_cluster: bool,
    /// The `flowId` values of the rules that were already linted.
    pub(in crate::decode) seen_flow_ids: HashSet<u64>,
}

impl RuleLinter {
    /// Lints `rule`, which was deserialized from `node`.
    pub(in crate::decode) fn lint_rule(&mut self, rule: &Rule, node: &Node<'_>, collector: &mut DiagnosticCollector) {
        let context = &mut LintContext { node, collector };
        if let Some(resource) = rule.resource()
            && !rule.is_regex()
            && !matches!(rule, Rule::GwApiGroup(_) | Rule::Servicecomb(_))
        {
            lint_resource_name(resource, context);
        }
        match rule {
            Rule::Flow(rule) => {
                lint_flow_rule(rule, context);
                self.lint_cluster_mode(rule, context);
            }
            Rule::Degrade(rule) => lint_degrade_rule(rule, context),
            Rule::ParamFlow(rule) => {
                lint_token_bucket(rule.count, rule.control_behavior, context);
                let values = rule.param_flow_item_list.iter().map(|item| (item.value(), item.object.as_str()));
                context.warn_repeated_item("paramFlowItemList", values, "only the later limit applies, so keep one");
                if rule.cluster_mode {
                    warn_unsupported_cluster_mode(context);
                }
            }
            Rule::GwFlow(rule) => lint_token_bucket(rule.count, rule.control_behavior, context),
            Rule::System(rule) => lint_system_rule(rule, context),
            Rule::Authority(rule) => lint_authority_rule(rule, context),
            Rule::GwApiGroup(group) => lint_api_group(group, context),
            // ServiceComb entries are not in lists. `lint_policy` lints them.
            Rule::Servicecomb(_) => {}
        }
    }

    fn lint_cluster_mode(&mut self, rule: &FlowRule, context: &mut LintContext<'_, '_>) {
        if rule.grade != Grade::Qps {
            if rule.cluster_mode {
                warn_unsupported_cluster_mode(context);
            }
            return;
        }
        if let Some(config) = &rule.cluster_config {
            self.lint_cluster_config(config, context);
        }
        if rule.cluster_mode && rule.strategy == FlowStrategy::Relate {
            context.add_warning(
                "strategy",
                "the cluster counts the calls of this resource; the related resource applies only in the fallback",
                "set `strategy` to 0",
            );
        }
        if let Some(config) = &rule.cluster_config
            && !self.seen_flow_ids.insert(config.flow_id)
        {
            context.add_warning(
                "clusterConfig",
                "an earlier rule has this `flowId`, so the cluster counts their calls together",
                "give each rule a unique `flowId`",
            );
        }
    }

    fn lint_cluster_config(&self, config: &ClusterConfig, context: &mut LintContext<'_, '_>) {
        if !self.has_cluster {
            let message = if config.fallback_to_local_when_fail {
                "without a cluster store, each instance enforces the whole `count` by itself"
            } else {
                "without a cluster store, this rule admits every call"
            };
            context.add_warning("clusterMode", message, "set `cluster.redis` in the service's settings");
        }
        if !config.window_interval_ms.is_multiple_of(1000) {
            context.add_warning(
                "clusterConfig",
                "the cluster's window is an integer number of seconds, so `windowIntervalMs` is rounded up",
                "write a multiple of 1000 for `windowIntervalMs`",
            );
        }
    }
}

fn warn_unsupported_cluster_mode(context: &mut LintContext<'_, '_>) {
    context.add_warning(
        "clusterMode",
        "only QPS flow rules are shared by the cluster; each instance enforces this `count` by itself",
        "write the count for one instance",
    );
}

fn lint_resource_name(resource: &str, context: &mut LintContext<'_, '_>) {
    if resource.contains("**") {
        context.add_warning(
            "resource",
            "`**` in a resource is literal text, not a wildcard",
            "to match many names, set `regex` and write `.*`",
        );
    }
    if resource.trim() != resource {
        context.add_warning("resource", "`resource` starts or ends with white space", "it is part of the name");
    }
}

fn lint_count_below_one(count: f64, help: &str, context: &mut LintContext<'_, '_>) {
    if count > 0.0 && count < 1.0 {
        context.add_warning("count", "a `count` below 1 blocks every call", help);
    }
}

fn lint_flow_rule(rule: &FlowRule, context: &mut LintContext<'_, '_>) {
    let limits_concurrency = rule.grade == Grade::Concurrency;
    if limits_concurrency && rule.control_behavior != ControlBehavior::Reject {
        context.add_warning(
            "controlBehavior",
            "a concurrency rule neither warms up nor queues",
            "set `grade` to 1 to limit the rate",
        );
    }
    let has_queue = matches!(rule.control_behavior, ControlBehavior::Queue | ControlBehavior::WarmUpQueue);
    if limits_concurrency || !has_queue {
        lint_count_below_one(rule.count, "only a queueing rule can admit less than one call per second", context);
    }
    let origin = rule.limit_app.as_str();
    let is_miscased_keyword =
        ["default", "other"].iter().any(|keyword| origin != *keyword && origin.eq_ignore_ascii_case(keyword));
    if is_miscased_keyword || origin.trim() != origin || origin.contains([',', '，']) {
        context.add_warning(
            "limitApp",
            "this rule applies only to the one origin with exactly this name",
            "write `default` or `other` in lower case, and one rule for each origin",
        );
    }
}

fn lint_token_bucket(count: f64, behavior: ControlBehavior, context: &mut LintContext<'_, '_>) {
    lint_count_below_one(count, "lengthen the period instead", context);
    if matches!(behavior, ControlBehavior::WarmUp | ControlBehavior::WarmUpQueue) {
        context.add_warning(
            "controlBehavior",
            "only flow rules warm up; this rule blocks calls above its limit",
            "use `controlBehavior` 0 to block, or `controlBehavior` 2 to wait",
        );
    }
}

fn lint_degrade_rule(rule: &DegradeRule, context: &mut LintContext<'_, '_>) {
    match rule.grade {
        DegradeGrade::SlowRatio => {
            if rule.count < 1.0 {
                context.add_warning(
                    "count",
                    "`count` is in milliseconds here, so nearly every call is slow",
                    "the ratio of slow calls goes in `slowRatioThreshold`",
                );
            }
            let message = "at low traffic, one slow call opens this circuit breaker";
            lint_min_request_amount(rule.min_request_amount, rule.slow_ratio_threshold, message, context);
        }
        DegradeGrade::ErrorRatio => {
            let message = "at low traffic, one error opens this circuit breaker";
            lint_min_request_amount(rule.min_request_amount, rule.count, message, context);
        }
        DegradeGrade::ErrorCount => {
            if rule.count.fract() != 0.0 {
                context.add_warning(
                    "count",
                    "`count` is a number of errors, but has a fraction",
                    "for a ratio, set `grade` to 1",
                );
            }
        }
    }
}

/// Warns with `message` if a single call can exceed `ratio_threshold` and open the circuit breaker.
fn lint_min_request_amount(amount: u32, ratio_threshold: f64, message: &str, context: &mut LintContext<'_, '_>) {
    // At the default of 5 calls or more, opening on one call is the ratio that the author configured.
    if amount == 1 || (amount < 5 && 1.0 / f64::from(amount) > ratio_threshold) {
        context.add_warning("minRequestAmount", message, "raise `minRequestAmount`");
    }
}

fn lint_system_rule(rule: &SystemRule, context: &mut LintContext<'_, '_>) {
    let members = context.node.members();
    if *rule != SystemRule::default() {
        let is_unusual_negative = |limit: f64| limit < 0.0 && limit != -1.0;
        for member in members.iter().filter(|member| member.node.as_f64().is_some_and(is_unusual_negative)) {
            let message = format!("`{}` is negative, which means not set", member.key);
            context.add_warning(&member.key, &message, "write a limit of at least 0, or -1 to leave it unset");
        }
    } else if let Some(first_member) = members.first()
        && members.iter().all(|member| member.node.as_f64() == Some(-1.0))
    {
        let message = "-1 means not set, so this rule limits nothing";
        context.add_warning(&first_member.key, message, "set a limit, or remove the rule");
    }
    for (field_name, is_zero) in [
        ("qps", rule.qps == Some(0.0)),
        ("maxThread", rule.max_thread == Some(0)),
        ("avgRt", rule.avg_rt == Some(0)),
        ("highestSystemLoad", rule.highest_system_load == Some(0.0)),
        ("highestCpuUsage", rule.highest_cpu_usage == Some(0.0)),
    ] {
        if is_zero {
            context.add_warning(
                field_name,
                "0 is a real limit, which blocks most inbound calls",
                "write -1 to leave it unset",
            );
        }
    }
}

fn lint_authority_rule(rule: &AuthorityRule, context: &mut LintContext<'_, '_>) {
    if rule.limit_app.contains(['，', ';', '；', '、']) {
        context.add_warning(
            "limitApp",
            "only `,` separates origins, so any other separator is part of an origin's name",
            "use ASCII commas",
        );
    }
    context.warn_repeated_item("limitApp", rule.origins().map(|origin| (origin, origin)), "keep one");
    if rule.origins().any(|origin| origin == "default") {
        context.add_warning(
            "limitApp",
            "in an authority rule `default` is an ordinary origin, not a wildcard",
            "list the real origins",
        );
    }
    if rule.limit_app.split(',').any(|origin| origin.trim() != origin) {
        let span = context.get_field_span("limitApp");
        let outcome = "reads them as part of the name";
        context.collector.warn_alibaba_incompatibility(span, "spaces around an origin", outcome);
    }
}

fn lint_api_group(group: &ApiGroup, context: &mut LintContext<'_, '_>) {
    let predicates = group.predicate_items.iter().map(|predicate| (predicate, predicate.pattern.as_str()));
    context.warn_repeated_item("predicateItems", predicates, "keep one");
    let has_literal_wildcard =
        |predicate: &PathPredicate| predicate.match_strategy == PathMatch::Exact && predicate.pattern.contains("**");
    if group.predicate_items.iter().any(has_literal_wildcard) {
        context.add_warning(
            "predicateItems",
            "`**` in an exact pattern is literal text, not a wildcard",
            "set `matchStrategy` to 1",
        );
    }
}
