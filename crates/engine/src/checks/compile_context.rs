//! The input for compiling the checks of one resource.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use tidegate_rules::Rule;

use crate::context::{CacheBound, EngineContext};
use crate::rule_index::RuleIndex;
use crate::stats::counter::Counter;
use crate::types::rule_id::RuleId;
use crate::value_cache::{Evictable, ValueCache};

pub(crate) struct CompileContext<'a> {
    pub(crate) resource: &'a Arc<str>,
    /// The rules in `index` that apply to the resource.
    pub(crate) rule_ids: &'a [RuleId],
    pub(crate) index: &'a RuleIndex,
    /// The index that the rule IDs in the replaced checks refer to.
    pub(crate) previous_index: &'a RuleIndex,
    pub(crate) engine: &'a EngineContext,
    /// Returns the counter of the related resource with the given name.
    pub(crate) find_related_counter: &'a dyn Fn(&str) -> Option<Arc<Counter>>,
}

impl<'a> CompileContext<'a> {
    pub(super) fn rules(&self) -> impl Iterator<Item = (RuleId, &'a Rule)> {
        let index = self.index;
        self.rule_ids.iter().map(move |rule_id| (*rule_id, &**index.rule(*rule_id)))
    }

    /// The rules without exact duplicates, which would consume permits twice for one call.
    pub(super) fn distinct_rules(&self) -> impl Iterator<Item = (RuleId, &'a Rule)> {
        let mut seen_rules = HashSet::default();
        self.rules().filter(move |(_, rule)| seen_rules.insert(*rule))
    }

    /// Creates a value cache for the rule `rule_id`, whose period is `period_seconds`.
    pub(super) fn create_value_cache<V: Evictable>(&self, rule_id: RuleId, period_seconds: u32) -> Arc<ValueCache<V>> {
        let bound = if self.index.rule(rule_id).is_regex() { CacheBound::RegexBudget } else { CacheBound::Capacity };
        self.engine.create_value_cache(bound, period_seconds)
    }

    /// Indexes `states`, whose rule IDs refer to `previous_index`, by the content of their rules.
    pub(super) fn collect_previous_state<T>(
        &self,
        states: impl IntoIterator<Item = (RuleId, T)>,
    ) -> PreviousState<'a, T> {
        let mut states_by_rule = HashMap::<_, VecDeque<T>>::default();
        for (rule_id, state) in states {
            states_by_rule.entry(&**self.previous_index.rule(rule_id)).or_default().push_back(state);
        }
        PreviousState { states_by_rule }
    }
}

/// The state of the replaced rules. Each state is transferred to at most one equal new rule.
pub(super) struct PreviousState<'a, T> {
    states_by_rule: HashMap<&'a Rule, VecDeque<T>>,
}

impl<T> PreviousState<'_, T> {
    pub(super) fn take_state(&mut self, rule: &Rule) -> Option<T> {
        self.states_by_rule.get_mut(rule)?.pop_front()
    }
}
