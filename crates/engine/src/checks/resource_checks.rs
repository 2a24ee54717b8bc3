//! All checks of one resource.

use tidegate_rules::Rule;

use crate::checks::authority::{AuthorityCheck, compile_authority_checks};
use crate::checks::compile_context::CompileContext;
use crate::checks::degrade::{DegradeCheck, compile_degrade_checks};
use crate::checks::flow::{FlowChecks, compile_counter_limits};
use crate::checks::param::{ParamCheck, compile_param_checks};
use crate::stats::counter_limits::CounterLimits;

/// The rules of a resource that need more than limits on the resource's counter.
pub(crate) struct ResourceChecks {
    pub(crate) authority: Vec<AuthorityCheck>,
    pub(crate) params: Vec<ParamCheck>,
    pub(crate) flows: Option<FlowChecks>,
    pub(crate) degrades: Vec<DegradeCheck>,
    /// Whether admission must first apply the current scope and check the leases. That is the case if a check
    /// reads the origin or the entrance of a call, or consumes permits before the cluster tokens are acquired.
    pub(crate) needs_scope: bool,
}

impl ResourceChecks {
    pub(crate) const NONE: Self =
        Self { authority: Vec::new(), params: Vec::new(), flows: None, degrades: Vec::new(), needs_scope: false };

    /// Compiles the rules of a resource, with the state of the unchanged rules in `previous`.
    ///
    /// Returns the limits on the resource's counter, and the checks for whatever those limits cannot enforce.
    pub(crate) fn compile(context: &CompileContext<'_>, previous: Option<&Self>) -> (CounterLimits, Option<Self>) {
        let previous = previous.unwrap_or(const { &Self::NONE });
        let counter_limits = compile_counter_limits(context);
        let flows = match counter_limits {
            Some(_) => None,
            None => Some(FlowChecks::compile(context, previous.flows.as_ref())),
        };
        let counter_limits = counter_limits.unwrap_or(CounterLimits::NONE);

        let has_only_flow_rules = context.rules().all(|(_, rule)| matches!(rule, Rule::Flow(_)));
        let has_engine_checks = !context.engine.custom_checks.is_empty() || context.engine.has_shadow;
        if has_only_flow_rules && flows.is_none() && !has_engine_checks {
            return (counter_limits, None);
        }

        let authority = compile_authority_checks(context);
        let params = compile_param_checks(context, &previous.params);
        let degrades = compile_degrade_checks(context, &previous.degrades);
        let flows_need_scope = flows
            .as_ref()
            .is_some_and(|flows| !flows.is_single_resource_rule() || (flows.has_quotas && !params.is_empty()));
        let needs_scope = flows_need_scope || !authority.is_empty() || has_engine_checks;
        (counter_limits, Some(Self { authority, params, flows, degrades, needs_scope }))
    }
}
