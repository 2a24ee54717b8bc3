//! One version of all policies, compiled, with their state.

use std::sync::Arc;

use foldhash::HashMap;
use tidegate_rules::{GovernanceRule, Policy, Rule, RuleSet};

use crate::circuit_breaker::breaker::CircuitBreaker;
use crate::context::EngineContext;
use crate::policy_state::instances::PolicyToken;
use crate::policy_state::matcher::{MatchItem, RequestMatcher};
use crate::policy_state::policy_block::PolicyBlock;
use crate::policy_state::rate_limiter::RateLimiter;
use crate::policy_state::retry_budget::RetryBudget;
use crate::policy_state::selection::{PolicyKind, PolicySelection};
use crate::policy_state::semaphore::Semaphore;
use crate::types::block_kind::BlockKind;

#[derive(Clone)]
pub(crate) enum PolicyState {
    Stateless,
    RateLimiter(RateLimiter),
    CircuitBreaker(Arc<CircuitBreaker>),
    Semaphore(Arc<Semaphore>),
    RetryBudget(Arc<RetryBudget>),
    /// Each instance stores its own state under this token, until the token is dropped.
    PerInstance(Arc<PolicyToken>),
}

impl PolicyState {
    fn new(rule: &Arc<Rule>, definition: &GovernanceRule, engine: &EngineContext) -> Self {
        match &definition.policy {
            Policy::RateLimiting(limit) | Policy::IdentifierRateLimiting(limit) => {
                Self::RateLimiter(RateLimiter::new(limit, engine))
            }
            Policy::CircuitBreaker(policy) => Self::CircuitBreaker(CircuitBreaker::new(
                policy,
                definition.name.as_str().into(),
                rule,
                &engine.clock,
                &engine.breaker_change_sender,
            )),
            Policy::Bulkhead(_) => Self::Semaphore(Arc::default()),
            Policy::Retry(_) => Self::RetryBudget(Arc::default()),
            Policy::InstanceIsolation(_) | Policy::InstanceBulkhead(_) => Self::PerInstance(Arc::new(PolicyToken)),
            _ => Self::Stateless,
        }
    }
}

struct CompiledPolicy {
    rule: Arc<Rule>,
    state: PolicyState,
}

impl CompiledPolicy {
    #[inline]
    fn as_policy_ref(&self) -> Option<PolicyRef<'_>> {
        Some(PolicyRef { policy: &as_governance_rule(&self.rule)?.policy, rule: &self.rule, state: &self.state })
    }
}

/// A borrowed policy, with the rule that contains it and its state.
#[derive(Clone, Copy)]
pub(crate) struct PolicyRef<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) rule: &'a Arc<Rule>,
    pub(crate) state: &'a PolicyState,
}

impl PolicyRef<'_> {
    /// Returns an error if the policy has `forceOpen`.
    #[inline]
    pub(crate) fn check_force_open(self) -> Result<(), PolicyBlock> {
        match self.policy {
            Policy::CircuitBreaker(policy) | Policy::InstanceIsolation(policy) if policy.force_open => {
                Err(PolicyBlock::new(BlockKind::CircuitBreaker, self.rule, 0))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
pub(crate) struct CompiledPolicies {
    /// Sorted by `order`, and then in document order.
    policies: Vec<CompiledPolicy>,
    selections_by_command: HashMap<Box<str>, PolicySelection>,
    pub(crate) inbound_matcher: RequestMatcher,
    pub(crate) outbound_matcher: RequestMatcher,
}

/// A rule, and the ServiceComb definition that it contains.
type Definition<'a> = (&'a Arc<Rule>, &'a GovernanceRule);

impl CompiledPolicies {
    /// Compiles the policies in `rule_set`, with the state of the unchanged policies in `previous`.
    pub(crate) fn compile(rule_set: &RuleSet, previous: &Self, engine: &EngineContext) -> Self {
        let mut definitions: Vec<Definition<'_>> =
            rule_set.iter().filter_map(|rule| Some((rule, as_governance_rule(rule)?))).collect();
        definitions.retain(|(_, definition)| definition.is_loaded_by(&engine.app));
        definitions.sort_by_key(|(_, definition)| definition.order);
        let previous_policies: HashMap<_, _> =
            previous.policies.iter().map(|policy| (policy.rule.key(), policy)).collect();

        let mut policies = Vec::new();
        let mut selections_by_name = HashMap::<&str, PolicySelection>::default();
        for &(rule, definition) in &definitions {
            let Some(kind) = PolicyKind::from_policy(&definition.policy) else { continue };
            let selection = selections_by_name.entry(&definition.name).or_insert(PolicySelection::NONE);
            if selection.has_policy(kind) {
                continue;
            }
            selection.set_index(kind, policies.len());
            // The calls in flight are independent of any policy, so a changed bulkhead must see them.
            let is_bulkhead = matches!(kind, PolicyKind::Bulkhead | PolicyKind::InstanceBulkhead);
            let state = match previous_policies.get(&rule.key()) {
                Some(existing_policy) if is_bulkhead || existing_policy.rule == *rule => existing_policy.state.clone(),
                _ => PolicyState::new(rule, definition, engine),
            };
            policies.push(CompiledPolicy { rule: Arc::clone(rule), state });
        }

        let selections_by_command = selections_by_name
            .iter()
            .filter_map(|(name, selection)| Some(((*name).into(), selection.filter_kinds(PolicyKind::COMMAND)?)))
            .collect();
        Self {
            policies,
            selections_by_command,
            inbound_matcher: compile_matcher(&definitions, &selections_by_name, PolicyKind::INBOUND),
            outbound_matcher: compile_matcher(&definitions, &selections_by_name, PolicyKind::OUTBOUND),
        }
    }

    #[inline]
    pub(crate) fn select_for_command(&self, name: &str) -> PolicySelection {
        self.selections_by_command.get(name).copied().unwrap_or(PolicySelection::NONE)
    }

    /// Returns the policy of `kind` in `selection`.
    #[inline]
    pub(crate) fn get(&self, selection: &PolicySelection, kind: PolicyKind) -> Option<PolicyRef<'_>> {
        self.policies.get(selection.index(kind))?.as_policy_ref()
    }

    /// Returns the policy with the same key as `rule`, which may belong to another version of the rules.
    pub(crate) fn find_by_key(&self, rule: &Rule) -> Option<PolicyRef<'_>> {
        self.policies.iter().find(|policy| policy.rule.key() == rule.key())?.as_policy_ref()
    }

    pub(crate) fn breakers(&self) -> impl Iterator<Item = &CircuitBreaker> {
        self.policies.iter().filter_map(|policy| match &policy.state {
            PolicyState::CircuitBreaker(breaker) => Some(&**breaker),
            _ => None,
        })
    }
}

/// Compiles the match groups that have a policy of one of `kinds`.
fn compile_matcher(
    definitions: &[Definition<'_>],
    selections_by_name: &HashMap<&str, PolicySelection>,
    kinds: &[PolicyKind],
) -> RequestMatcher {
    let mut items = Vec::new();
    for (_, definition) in definitions {
        if let Policy::MatchGroup(group) = &definition.policy
            && let Some(group_selection) = selections_by_name.get(&*definition.name)
            && let Some(selection) = group_selection.filter_kinds(kinds)
        {
            for conditions in &group.matches {
                let selection = if conditions.method.is_empty() { selection } else { selection.with_retry_by_method() };
                items.push(MatchItem { conditions: conditions.clone(), selection });
            }
        }
    }
    RequestMatcher::new(items)
}

#[inline]
fn as_governance_rule(rule: &Rule) -> Option<&GovernanceRule> {
    match rule {
        Rule::Servicecomb(definition) => Some(definition),
        _ => None,
    }
}
