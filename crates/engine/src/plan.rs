//! The rules of one resource, compiled, with their state.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use crate::checks::compile_context::CompileContext;
use crate::checks::flow::FlowChecks;
use crate::checks::resource_checks::ResourceChecks;
use crate::compiled_rules::CompiledRules;
use crate::stats::counter::Counter;
use crate::stats::counter_limits::CounterLimits;
use crate::stats::history::History;
use crate::types::rule_id::RuleIds;

/// A version that is lower than that of all published rules.
pub(crate) const STALE_VERSION: u64 = 0;

/// A plan is immutable. Its mutable state is behind `Arc`s, which the next version of the plan shares.
pub(crate) struct Plan {
    /// The version of `rules`, or `STALE_VERSION` once the plan has been replaced without a swap.
    version: AtomicU64,
    /// Whether this is the overflow plan of a regex. Its calls are linked to calls that have already been
    /// through the custom checks and the shadow engine, so it skips both.
    pub(crate) is_regex_overflow: bool,
    pub(crate) rules: Arc<CompiledRules>,
    pub(crate) counter: Arc<Counter>,
    /// `Some` while a reporter exists. The first call initializes it.
    history: Option<Arc<OnceLock<Box<History>>>>,
    /// The flow rules, if all of them are only limits on `counter`.
    pub(crate) counter_limits: CounterLimits,
    /// All other rules. Most resources have none, and their calls take the fast path.
    pub(crate) checks: Option<Arc<ResourceChecks>>,
    /// For a name beyond `max_resources`, the overflow plan of each regex that matches the name. A thin pointer
    /// keeps the plans of ordinary resources small.
    overflow_plans: Option<Arc<Vec<Arc<Plan>>>>,
}

/// The resource or overflow node that a plan is compiled for.
pub(crate) struct PlanTarget<'a> {
    pub(crate) name: &'a Arc<str>,
    pub(crate) counter: &'a Arc<Counter>,
    pub(crate) rule_ids: RuleIds,
    pub(crate) is_regex_overflow: bool,
}

impl Plan {
    /// Creates a stale plan without rules.
    pub(crate) fn create_placeholder(rules: Arc<CompiledRules>) -> Self {
        Self {
            version: AtomicU64::new(STALE_VERSION),
            is_regex_overflow: false,
            rules,
            counter: Arc::new(Counter::new(1)),
            history: None,
            counter_limits: CounterLimits::NONE,
            checks: None,
            overflow_plans: None,
        }
    }

    /// Compiles the plan of `target`, with the history and the state of the unchanged rules in `previous`.
    pub(crate) fn compile(
        target: PlanTarget<'_>,
        rules: &Arc<CompiledRules>,
        previous: &Self,
        find_related_counter: &dyn Fn(&str) -> Option<Arc<Counter>>,
    ) -> Self {
        let context = CompileContext {
            resource: target.name,
            rule_ids: &target.rule_ids,
            index: &rules.index,
            previous_index: &previous.rules.index,
            engine: &rules.engine,
            find_related_counter,
        };
        let (counter_limits, checks) = ResourceChecks::compile(&context, previous.checks.as_deref());
        Self {
            version: AtomicU64::new(rules.version),
            is_regex_overflow: target.is_regex_overflow,
            rules: Arc::clone(rules),
            counter: Arc::clone(target.counter),
            history: (rules.reporter_count > 0).then(|| previous.history.clone().unwrap_or_default()),
            counter_limits,
            checks: checks.map(Arc::new),
            overflow_plans: None,
        }
    }

    /// Advances the history to `now`, and returns it. Call this method before updating `counter`.
    #[inline]
    pub(crate) fn advance_history(&self, now: u64) -> Option<&History> {
        let history = self.history.as_ref()?.get_or_init(|| Box::new(History::new(&self.counter, now)));
        history.advance_to(&self.counter, now);
        Some(history)
    }

    /// The history, if a call has initialized it.
    pub(crate) fn history(&self) -> Option<&History> {
        self.history.as_ref()?.get().map(|history| &**history)
    }

    #[inline]
    pub(crate) fn flow_checks(&self) -> Option<&FlowChecks> {
        self.checks.as_ref()?.flows.as_ref()
    }

    pub(crate) fn overflow_plans(&self) -> &[Arc<Self>] {
        self.overflow_plans.as_deref().map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.load(SeqCst)
    }

    /// Makes every node that holds this plan resolve its plan again.
    pub(crate) fn mark_stale(&self) {
        self.version.store(STALE_VERSION, SeqCst);
    }

    /// Returns a copy of this plan with an uninitialized history.
    pub(crate) fn without_history(&self) -> Self {
        Self { history: Some(Arc::default()), ..self.copy_plan() }
    }

    /// Returns a copy of this plan, which must have no rules, whose calls also enter `overflow_plans`.
    pub(crate) fn with_overflow_plans(&self, overflow_plans: Vec<Arc<Self>>) -> Self {
        // Admission reads `overflow_plans` only if there are checks.
        let checks = ResourceChecks { needs_scope: true, ..ResourceChecks::NONE };
        Self { checks: Some(Arc::new(checks)), overflow_plans: Some(Arc::new(overflow_plans)), ..self.copy_plan() }
    }

    /// Returns a plan that shares all state with this one, and is not marked as stale.
    fn copy_plan(&self) -> Self {
        Self {
            version: AtomicU64::new(self.rules.version),
            is_regex_overflow: self.is_regex_overflow,
            rules: Arc::clone(&self.rules),
            counter: Arc::clone(&self.counter),
            history: self.history.clone(),
            counter_limits: self.counter_limits,
            checks: self.checks.clone(),
            overflow_plans: self.overflow_plans.clone(),
        }
    }
}
