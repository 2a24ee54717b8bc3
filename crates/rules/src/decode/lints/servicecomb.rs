//! Lints for ServiceComb entries.

use crate::decode::collector::DiagnosticCollector;
use crate::decode::lints::context::LintContext;
use crate::decode::request_syntax::is_qualified_java_name;
use crate::model::servicecomb::{Balancer, BreakerPolicy, LoadBalance, Match, Policy, Statuses};
use crate::syntax::tree::Node;

/// Lints `policy`, which was deserialized from `node`.
pub(in crate::decode) fn lint_policy(policy: &Policy, node: &Node<'_>, collector: &mut DiagnosticCollector) {
    let context = &mut LintContext { node, collector };
    match policy {
        Policy::MatchGroup(group) => lint_matches(&group.matches, context),
        Policy::CircuitBreaker(breaker) | Policy::InstanceIsolation(breaker) => lint_breaker(breaker, context),
        Policy::Retry(retry) => lint_statuses("retryOnResponseStatus", &retry.retry_on_response_status, context),
        Policy::Loadbalance(load_balance) => lint_load_balance(load_balance, context),
        Policy::TimeLimiter(limit) if !limit.cancel_running_future => context.add_warning(
            "cancelRunningFuture",
            "Tidegate does not enforce `cancelRunningFuture: false`; the future is dropped at the timeout",
            "spawn a task for work that must finish",
        ),
        _ => {}
    }
}

fn lint_matches(matches: &[Match], context: &mut LintContext<'_, '_>) {
    if matches.iter().any(|item| item.custom_matcher.is_some()) {
        context.add_warning(
            "matches",
            "Tidegate does not enforce `customMatcher`, so that item matches no request",
            "use other conditions",
        );
    }
    for item in matches {
        context.warn_repeated_item("matches", item.method.iter().map(|method| (method, method.as_str())), "keep one");
    }
    if has_matching_path(matches, |path| path.contains(['*', '{'])) {
        context.add_warning(
            "matches",
            "`*` and `{` in `apiPath` are literal text, not wildcards",
            "use `prefix` with the fixed part",
        );
    }
    if has_matching_path(matches, is_qualified_java_name) {
        let message = "an `apiPath` that does not start with `/` matches no HTTP request";
        context.add_warning("matches", message, "add the slash");
    }
}

fn lint_statuses(field_name: &str, statuses: &Statuses, context: &mut LintContext<'_, '_>) {
    context.warn_repeated_item(field_name, statuses.0.iter().map(|status| (status, status.as_str())), "keep one");
}

/// Returns whether the `exact` or `prefix` operand of any `apiPath` in `matches` satisfies `predicate`.
fn has_matching_path(matches: &[Match], predicate: fn(&str) -> bool) -> bool {
    matches.iter().filter_map(|item| item.api_path.as_ref()).any(|operators| {
        operators.exact.as_deref().is_some_and(predicate) || operators.prefix.as_deref().is_some_and(predicate)
    })
}

fn lint_breaker(breaker: &BreakerPolicy, context: &mut LintContext<'_, '_>) {
    lint_statuses("recordFailureStatus", &breaker.record_failure_status, context);
    if breaker.force_open {
        context.add_warning("forceOpen", "`forceOpen` blocks every call", "disable it to admit calls again");
    }
    for (field_name, percentage) in [
        ("failureRateThreshold", breaker.failure_rate_threshold),
        ("slowCallRateThreshold", breaker.slow_call_rate_threshold),
    ] {
        if percentage < 1.0 {
            context.add_warning(field_name, "this is a percentage, and below 1%", "write 50% as 50");
        }
    }
}

fn lint_load_balance(load_balance: &LoadBalance, context: &mut LintContext<'_, '_>) {
    if load_balance.rule == Balancer::WeightedResponse {
        context.add_warning(
            "rule",
            "Tidegate does not enforce `WeightedResponse`; it uses `RoundRobin`",
            "`instanceIsolation` can exclude slow instances",
        );
    }
    if load_balance.hash_header.is_some() && load_balance.rule != Balancer::ConsistentHash {
        context.add_warning("hashHeader", "only `ConsistentHash` reads `hashHeader`", "set `rule`");
    }
}
