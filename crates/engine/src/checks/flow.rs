//! The flow rules of a resource: which rules apply to a call, and which counter each rule reads.

use std::sync::Arc;

use foldhash::HashMap;
use tidegate_rules::{ControlBehavior, FlowRule, FlowStrategy, Rule};

use crate::checks::check_context::CheckContext;
use crate::checks::compile_context::CompileContext;
use crate::checks::flow_check::{
    ALL_ORIGINS, CounterSource, FlowCheck, OTHER_ORIGINS, applies_locally, get_or_create_origin_state,
    resolve_behavior, select_limit,
};
use crate::context::EngineContext;
use crate::stats::counter::Counter;
use crate::stats::counter_limits::CounterLimits;
use crate::types::block_cause::BlockCause;
use crate::types::call_info::CallInfo;
use crate::types::quota::LeaseMissAction;
use crate::types::rule_id::RuleId;
use crate::value_cache::ValueCache;

/// The limits that the flow rules put on each counter in which a call must be counted.
pub(crate) struct FlowLimits {
    pub(crate) resource: CounterLimits,
    pub(crate) origin: Option<SecondaryCounter>,
    pub(crate) entrance: Option<SecondaryCounter>,
}

/// The counter of an origin or an entrance, with the limits that apply to one call.
pub(crate) struct SecondaryCounter {
    pub(crate) counter: Arc<Counter>,
    pub(crate) limits: CounterLimits,
}

impl SecondaryCounter {
    fn new(counter: Arc<Counter>) -> Self {
        Self { counter, limits: CounterLimits::NONE }
    }
}

/// The flow rules of a resource. An origin or an entrance has a counter only if a rule reads it.
#[derive(Default)]
pub(crate) struct FlowChecks {
    checks: Vec<FlowCheck>,
    /// The indices in `checks` for a call without an origin.
    default_indices: Vec<usize>,
    /// The indices in `checks` for an origin that is not in `named_origins`.
    other_origin_indices: Vec<usize>,
    named_origins: HashMap<Box<str>, NamedOrigin>,
    other_origin_counters: Option<Arc<ValueCache<Arc<Counter>>>>,
    entrance_counters: HashMap<Box<str>, Arc<Counter>>,
    pub(crate) has_quotas: bool,
}

/// An origin that a rule's `limitApp` names.
#[derive(Default)]
struct NamedOrigin {
    check_indices: Vec<usize>,
    counter: Option<Arc<Counter>>,
}

fn filter_flow_rules<'a>(
    rules: impl Iterator<Item = (RuleId, &'a Rule)>,
) -> impl Iterator<Item = (RuleId, &'a FlowRule)> {
    rules.filter_map(|(rule_id, rule)| match rule {
        Rule::Flow(rule) => Some((rule_id, rule)),
        _ => None,
    })
}

/// Compiles the flow rules to limits on the resource's counter. Returns `None` if any rule needs more than that.
pub(super) fn compile_counter_limits(context: &CompileContext<'_>) -> Option<CounterLimits> {
    let mut limits = CounterLimits::NONE;
    for (rule_id, rule) in filter_flow_rules(context.rules()) {
        if rule.limit_app != ALL_ORIGINS
            || rule.strategy != FlowStrategy::Direct
            || resolve_behavior(rule) != ControlBehavior::Reject
            || context.index.quotas.contains_key(&rule_id)
        {
            return None;
        }
        if applies_locally(rule) {
            select_limit(&mut limits, rule.grade).lower_to(rule.count as u64, rule_id);
        }
    }
    Some(limits)
}

impl FlowChecks {
    pub(super) fn compile(context: &CompileContext<'_>, previous: Option<&Self>) -> Self {
        let no_checks = Self::default();
        let previous = previous.unwrap_or(&no_checks);
        let mut previous_shapers = context.collect_previous_state(
            previous.checks.iter().filter_map(|check| Some((check.rule_id, check.shapers.clone()?))),
        );
        let mut rules: Vec<_> = filter_flow_rules(context.distinct_rules()).collect();
        rules.sort_by_key(|(_, rule)| (rule.regex, rule.cluster_mode, rule.limit_app == ALL_ORIGINS));

        let mut flows = Self::default();
        for (rule_id, rule) in rules {
            // As in Java, every `limitApp` excludes that origin from "other", even "default" and "other".
            flows.get_or_insert_origin(&rule.limit_app);
            let Some(counter_source) = CounterSource::from_rule(rule, context) else { continue };
            if !applies_locally(rule) && !context.index.quotas.contains_key(&rule_id) {
                continue;
            }
            let shapers = previous_shapers.take_state(context.index.rule(rule_id));
            let check = FlowCheck::new(rule_id, rule, counter_source, shapers, context);
            flows.add_counter(&check, &rule.limit_app, previous, context);
            flows.add_check(check, &rule.limit_app);
        }
        flows.merge_default_indices();
        flows.transfer_origin_counters(previous, context.engine);
        flows
    }

    fn get_or_insert_origin(&mut self, origin: &str) -> &mut NamedOrigin {
        self.named_origins.entry(origin.into()).or_default()
    }

    /// Adds the origin or entrance counter that `check` reads, and reuses that of `previous` if there is one.
    fn add_counter(&mut self, check: &FlowCheck, limit_app: &str, previous: &Self, context: &CompileContext<'_>) {
        let engine = context.engine;
        match &check.counter_source {
            CounterSource::Origin if limit_app == OTHER_ORIGINS => {
                self.other_origin_counters.get_or_insert_with(|| {
                    let existing_cache = previous.other_origin_counters.clone();
                    existing_cache.unwrap_or_else(|| context.create_value_cache(check.rule_id, 1))
                });
            }
            CounterSource::Origin => {
                self.get_or_insert_origin(limit_app).counter.get_or_insert_with(|| {
                    let existing_counter = previous.find_origin_counter(limit_app, engine);
                    existing_counter.unwrap_or_else(|| engine.create_counter())
                });
            }
            CounterSource::Entrance(entrance) => {
                self.entrance_counters.entry(entrance.clone()).or_insert_with(|| {
                    let existing_counter = previous.entrance_counters.get(entrance).cloned();
                    existing_counter.unwrap_or_else(|| engine.create_counter())
                });
            }
            CounterSource::Resource | CounterSource::Related(_) => {}
        }
    }

    fn add_check(&mut self, check: FlowCheck, limit_app: &str) {
        let index = self.checks.len();
        match limit_app {
            ALL_ORIGINS => self.default_indices.push(index),
            OTHER_ORIGINS => self.other_origin_indices.push(index),
            origin => self.get_or_insert_origin(origin).check_indices.push(index),
        }
        self.has_quotas |= check.quota.is_some();
        self.checks.push(check);
    }

    /// Adds the checks that apply to all calls to the checks of each origin.
    fn merge_default_indices(&mut self) {
        let named_indices = self.named_origins.values_mut().map(|origin| &mut origin.check_indices);
        for indices in named_indices.chain([&mut self.other_origin_indices]) {
            indices.extend(&self.default_indices);
            indices.sort_unstable();
        }
    }

    /// Moves the counter of each origin that only `previous` names to the counters of the other origins.
    fn transfer_origin_counters(&self, previous: &Self, engine: &EngineContext) {
        let Some(cache) = &self.other_origin_counters else { return };
        for (name, origin) in &previous.named_origins {
            if !self.named_origins.contains_key(name)
                && let Some(counter) = &origin.counter
            {
                cache.update_or_insert(
                    engine.compute_fingerprint(name.as_bytes()),
                    engine.clock.now(),
                    || Arc::clone(counter),
                    |cached_counter| *cached_counter = Arc::clone(counter),
                );
            }
        }
    }

    fn find_origin_counter(&self, origin: &str, engine: &EngineContext) -> Option<Arc<Counter>> {
        if let Some(named_origin) = self.named_origins.get(origin) {
            return named_origin.counter.clone();
        }
        let cache = self.other_origin_counters.as_ref()?;
        cache.update_if_present(engine.compute_fingerprint(origin.as_bytes()), |counter| Arc::clone(counter))
    }

    /// Whether there is exactly one rule, and it applies to all calls and reads the resource's counter.
    pub(super) fn is_single_resource_rule(&self) -> bool {
        matches!(self.checks[..], [FlowCheck { counter_source: CounterSource::Resource, .. }])
            && self.default_indices.len() == 1
    }

    /// Returns a wait request if `call` can wait and a quota has too few tokens for it. Consumes no token.
    #[inline]
    pub(crate) fn check_leases(&self, call: &CallInfo<'_>, now: u64) -> Result<(), BlockCause> {
        if !self.has_quotas || call.lease_miss_action != LeaseMissAction::Wait {
            return Ok(());
        }
        let indices = match call.origin.map(|origin| self.named_origins.get(origin)) {
            None => &self.default_indices,
            Some(Some(named_origin)) => &named_origin.check_indices,
            Some(None) => &self.other_origin_indices,
        };
        for index in indices {
            let check = &self.checks[*index];
            if let Some(quota) = &check.quota
                && quota.request_lease_if_needed(call.count, now)
            {
                return Err(BlockCause::for_lease_wait(check.rule_id));
            }
        }
        Ok(())
    }

    /// Checks a call against each rule that applies to it, and returns the limits to enforce when it is counted.
    pub(crate) fn check_call(
        &self,
        resource_counter: &Counter,
        context: &mut CheckContext<'_>,
    ) -> Result<FlowLimits, BlockCause> {
        let (indices, origin_counter) = self.resolve_origin(context);
        let entrance_counter = context.call.entrance.and_then(|name| self.entrance_counters.get(name)).cloned();
        let mut flow_limits = FlowLimits {
            resource: CounterLimits::NONE,
            origin: origin_counter.map(SecondaryCounter::new),
            entrance: entrance_counter.map(SecondaryCounter::new),
        };

        for index in indices {
            let check = &self.checks[*index];
            // The call is not counted in a related resource, so the limits on that counter are discarded.
            let mut related_limits = CounterLimits::NONE;
            let (counter, limits) = match (&check.counter_source, &mut flow_limits.origin, &mut flow_limits.entrance) {
                (CounterSource::Resource, ..) => (resource_counter, &mut flow_limits.resource),
                (CounterSource::Origin, Some(origin), _) => (&*origin.counter, &mut origin.limits),
                (CounterSource::Entrance(name), _, Some(entrance)) if context.call.entrance == Some(name) => {
                    (&*entrance.counter, &mut entrance.limits)
                }
                (CounterSource::Related(counter), ..) if std::ptr::eq(&**counter, resource_counter) => {
                    (resource_counter, &mut flow_limits.resource)
                }
                (CounterSource::Related(counter), ..) if check.quota.is_some() || counter.was_called() => {
                    (&**counter, &mut related_limits)
                }
                _ => continue,
            };
            check.check_call(counter, limits, context)?;
        }
        Ok(flow_limits)
    }

    /// Returns the indices of the checks for the origin of the call, and the counter of that origin if it has one.
    #[inline]
    fn resolve_origin(&self, context: &CheckContext<'_>) -> (&[usize], Option<Arc<Counter>>) {
        let Some(origin) = context.call.origin else { return (&self.default_indices, None) };
        if let Some(named_origin) = self.named_origins.get(origin) {
            return (&named_origin.check_indices, named_origin.counter.clone());
        }
        let counter = self
            .other_origin_counters
            .as_ref()
            .map(|cache| get_or_create_origin_state(cache, context, || context.engine.create_counter()));
        (&self.other_origin_indices, counter)
    }
}
