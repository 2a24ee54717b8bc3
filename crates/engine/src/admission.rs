//! Runs the checks for a call, in the order that Java Sentinel uses.
//!
//! A check that reads a counter does not update it, and only collects its limit. The call is then counted
//! by a compare-and-swap that enforces the collected limits. So concurrent threads cannot exceed a limit,
//! and a blocked call is not counted as passed.

use std::sync::Arc;

use arc_swap::Guard;

use crate::blocked::Blocked;
use crate::checks::check_context::{CheckContext, QueueMode};
use crate::checks::degrade::{check_breakers, pass_breakers};
use crate::checks::flow::{FlowLimits, SecondaryCounter};
use crate::checks::resource_checks::ResourceChecks;
use crate::entry::{Entry, EntryPermits};
use crate::held_permits::{HeldPermit, PermitList};
use crate::plan::Plan;
use crate::registry::Registry;
use crate::scope::apply_current_scope;
use crate::stats::counter_limits::CounterLimits;
use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::call_info::CallInfo;
use crate::types::outcome::Outcome;

/// An admitted call.
pub(crate) struct Admission {
    pub(crate) entry: Entry,
    /// The time that the call must wait before it starts.
    pub(crate) wait_nanos: u64,
}

/// Admits or blocks `call` according to `plan`, which belongs to `registry`.
#[inline(always)]
pub(crate) fn admit_call(
    registry: &Registry,
    plan: Guard<Arc<Plan>>,
    call: &CallInfo<'_>,
    queue_mode: QueueMode,
) -> Result<Admission, Blocked> {
    let now = plan.rules.engine.clock.now();
    plan.advance_history(now);
    let mut permits = EntryPermits::default();
    let mut wait_nanos = 0;
    let result = if plan.checks.is_some() || (call.inbound && plan.rules.system_check.has_rules) {
        let mut context =
            CheckContext { call, engine: &plan.rules.engine, now, queue_mode, wait_nanos: &mut wait_nanos };
        run_checks_in_scope(registry, &plan, &mut context, &mut permits)
    } else {
        count_in_resource(&plan, &plan.counter_limits, call, now)
            .and_then(|()| count_inbound_call(&plan, call, now, &mut permits))
    };
    match result {
        Ok(()) => Ok(Admission { entry: Entry::new(plan, now, permits), wait_nanos }),
        Err(cause) => {
            permits.release_all(&plan, Outcome::Ignored, 0, now);
            if !cause.awaits_lease {
                plan.counter.record_block(cause.kind, call.count, now);
            }
            Err(Blocked { plan, cause, policy: None })
        }
    }
}

/// Applies the current scope, checks the leases and enters the shadow engine if `plan` needs that, and
/// then runs the checks.
fn run_checks_in_scope(
    registry: &Registry,
    plan: &Plan,
    context: &mut CheckContext<'_>,
    permits: &mut EntryPermits,
) -> Result<(), BlockCause> {
    if !plan.checks.as_ref().is_some_and(|checks| checks.needs_scope) {
        return run_checks(registry, plan, context, permits);
    }
    let CheckContext { engine, now, queue_mode, .. } = *context;
    apply_current_scope(context.call, |call| {
        // A call that waits for a lease repeats its admission, so it must not have consumed any permit.
        if let Some(flows) = plan.flow_checks() {
            flows.check_leases(call, now)?;
        }
        if let Some(shadow) = &registry.shadow
            && !plan.is_regex_overflow
            && let Ok(admission) = admit_call(shadow, shadow.load_plan_by_name(call.resource), call, queue_mode)
        {
            permits.link_entry(admission.entry);
        }
        let mut scoped_context = CheckContext { call, engine, now, queue_mode, wait_nanos: context.wait_nanos };
        run_checks(registry, plan, &mut scoped_context, permits)
    })
}

fn run_checks(
    registry: &Registry,
    plan: &Plan,
    context: &mut CheckContext<'_>,
    permits: &mut EntryPermits,
) -> Result<(), BlockCause> {
    let call = context.call;
    let checks = plan.checks.as_deref().unwrap_or(const { &ResourceChecks::NONE });
    for check in &checks.authority {
        check.check_call(call)?;
    }
    if call.inbound {
        plan.rules.system_check.check_call(context)?;
    }
    for (check_index, check) in (0..).zip(&context.engine.custom_checks) {
        if !plan.is_regex_overflow && !(check.predicate)(call) {
            return Err(BlockCause::new(BlockKind::Custom, check_index));
        }
    }
    for overflow_plan in plan.overflow_plans() {
        enter_overflow_plan(registry, overflow_plan, context, permits)?;
    }
    for (check_index, check) in (0..).zip(&checks.params) {
        check.check_call(check_index, context, permits)?;
    }
    let Some(flows) = &checks.flows else {
        return complete_admission(plan, checks, &plan.counter_limits, &[], context, permits);
    };
    // An instance whose circuit breaker is open must not consume the cluster's tokens.
    if flows.has_quotas {
        check_breakers(&checks.degrades, context.now)?;
    }
    let FlowLimits { resource, origin, entrance } = flows.check_call(&plan.counter, context)?;
    complete_admission(plan, checks, &resource, &[origin, entrance], context, permits)
}

/// Admits the call in the overflow plan of a regex, and links that entry to the call.
fn enter_overflow_plan(
    registry: &Registry,
    overflow_plan: &Arc<Plan>,
    context: &mut CheckContext<'_>,
    permits: &mut EntryPermits,
) -> Result<(), BlockCause> {
    let plan = Guard::from_inner(Arc::clone(overflow_plan));
    let call = CallInfo { inbound: false, ..*context.call };
    let admission = admit_call(registry, plan, &call, context.queue_mode).map_err(|blocked| blocked.cause)?;
    permits.link_entry(admission.entry);
    context.delay_until(context.now + admission.wait_nanos);
    Ok(())
}

/// Admits the call through the circuit breakers, and counts it in all counters.
///
/// Only a race for the last permit can block the call while it is being counted. So the other counters with
/// a limit come first, and the resource's counter, which is reported, is the last one that can block.
#[inline(always)]
fn complete_admission(
    plan: &Plan,
    checks: &ResourceChecks,
    resource_limits: &CounterLimits,
    secondary_counters: &[Option<SecondaryCounter>],
    context: &CheckContext<'_>,
    permits: &mut EntryPermits,
) -> Result<(), BlockCause> {
    let CheckContext { call, now, .. } = *context;
    let has_inbound_limit = call.inbound && plan.rules.system_check.counter_limits.has_any_limit();
    // A block by the resource's limits must be detected before a probe or an inbound permit is acquired.
    if has_inbound_limit || checks.degrades.iter().any(|check| !check.breaker.is_closed()) {
        plan.counter
            .check_limits(call.count, resource_limits, now)
            .map_err(|exceeded| exceeded.into_cause(BlockKind::Flow))?;
        pass_breakers(&checks.degrades, now, permits)?;
    }
    if has_inbound_limit {
        count_inbound_call(plan, call, now, permits)?;
    }
    for secondary in secondary_counters.iter().flatten() {
        if secondary.limits.has_any_limit() {
            count_in_secondary(secondary, call, now, permits)?;
        }
    }
    count_in_resource(plan, resource_limits, call, now)?;
    for secondary in secondary_counters.iter().flatten() {
        if !secondary.limits.has_any_limit() {
            count_in_secondary(secondary, call, now, permits)?;
        }
    }
    count_inbound_call(plan, call, now, permits)
}

#[inline(always)]
fn count_in_resource(plan: &Plan, limits: &CounterLimits, call: &CallInfo<'_>, now: u64) -> Result<(), BlockCause> {
    plan.counter.try_acquire(call.count, limits, now).map_err(|exceeded| exceeded.into_cause(BlockKind::Flow))
}

fn count_in_secondary(
    secondary: &SecondaryCounter,
    call: &CallInfo<'_>,
    now: u64,
    permits: &mut EntryPermits,
) -> Result<(), BlockCause> {
    let SecondaryCounter { counter, limits } = secondary;
    counter.try_acquire(call.count, limits, now).map_err(|exceeded| exceeded.into_cause(BlockKind::Flow))?;
    permits.push(HeldPermit::Counter(Arc::clone(counter)));
    Ok(())
}

/// Counts an inbound call in the counter of all inbound calls, unless it is already counted there.
#[inline(always)]
fn count_inbound_call(
    plan: &Plan,
    call: &CallInfo<'_>,
    now: u64,
    permits: &mut EntryPermits,
) -> Result<(), BlockCause> {
    if call.inbound && !permits.has_inbound_permit {
        let counter = &plan.rules.engine.inbound_stats.counter;
        let limits = &plan.rules.system_check.counter_limits;
        counter.try_acquire(call.count, limits, now).map_err(|exceeded| exceeded.into_cause(BlockKind::System))?;
        permits.has_inbound_permit = true;
    }
    Ok(())
}
