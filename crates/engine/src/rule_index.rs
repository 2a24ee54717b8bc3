//! A rule set, indexed by resource.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use tidegate_rules::{FlowRule, FlowStrategy, Grade, Rule, RuleSet, RuleType};

use crate::matching::api_groups::ApiGroupIndex;
use crate::matching::pattern_set::PatternSet;
use crate::types::quota::{Quota, QuotaProvider};
use crate::types::rule_id::{RuleId, RuleIds};

#[derive(Default)]
pub(crate) struct RuleIndex {
    pub(crate) rule_set: RuleSet,
    /// Has a key for every resource that a rule names exactly, including related resources.
    rules_by_name: HashMap<Box<str>, RuleIds>,
    /// The regex rules, by the text of their pattern.
    rules_by_pattern: IndexMap<Box<str>, RuleIds>,
    /// The compiled keys of `rules_by_pattern`, in the same order.
    patterns: PatternSet,
    pub(crate) api_groups: ApiGroupIndex,
    pub(crate) quotas: HashMap<RuleId, Arc<dyn Quota>>,
}

impl RuleIndex {
    pub(crate) fn new(rule_set: RuleSet, quota_provider: Option<&dyn QuotaProvider>) -> Self {
        let mut index = Self::default();
        index.rules_by_name.reserve(rule_set.len());
        for (rule_id, rule) in (0..).zip(&rule_set) {
            index.add_rule(rule_id, rule);
        }
        if let Some(provider) = quota_provider {
            index.quotas = create_quotas(&rule_set, provider);
        }
        let patterns = index
            .rules_by_pattern
            .keys()
            .map(|text| rule_set.pattern(text).expect("a rule set contains the pattern of each regex rule").clone());
        Self {
            patterns: PatternSet::new(patterns.collect()),
            api_groups: ApiGroupIndex::new(&rule_set),
            rule_set,
            ..index
        }
    }

    fn add_rule(&mut self, rule_id: RuleId, rule: &Rule) {
        if matches!(rule.rule_type(), RuleType::GwApiGroup | RuleType::Servicecomb) {
            return;
        }
        let Some(resource) = rule.resource() else { return };
        if rule.is_regex() {
            self.rules_by_pattern.entry(resource.into()).or_default().push(rule_id);
        } else {
            self.rules_by_name.entry(resource.into()).or_default().push(rule_id);
        }
        if let Rule::Flow(FlowRule { strategy: FlowStrategy::Relate, ref_resource: Some(related), .. }) = rule {
            self.rules_by_name.entry(related.as_str().into()).or_default();
        }
    }

    pub(crate) fn rule(&self, rule_id: RuleId) -> &Arc<Rule> {
        &self.rule_set.iter().as_slice()[rule_id as usize]
    }

    /// Whether a rule names `resource` exactly.
    pub(crate) fn has_exact_name(&self, resource: &str) -> bool {
        self.rules_by_name.contains_key(resource)
    }

    /// Whether a rule names `resource` exactly or matches it with a pattern.
    pub(crate) fn has_rules_for(&self, resource: &str) -> bool {
        self.has_exact_name(resource) || self.find_patterns(resource).next().is_some()
    }

    pub(crate) fn has_pattern(&self, text: &str) -> bool {
        self.rules_by_pattern.contains_key(text)
    }

    /// Returns the text of each pattern that matches `resource`.
    pub(crate) fn find_patterns(&self, resource: &str) -> impl Iterator<Item = &str> {
        self.patterns.find_matches(resource).into_iter().filter_map(|index| {
            let (text, _) = self.rules_by_pattern.get_index(index as usize)?;
            Some(&**text)
        })
    }

    /// Returns the rules that name `resource`, followed by the rules whose pattern matches it. Each part
    /// is in document order.
    pub(crate) fn select_resource_rules(&self, resource: &str) -> RuleIds {
        let mut rule_ids = self.rules_by_name.get(resource).cloned().unwrap_or_default();
        let exact_count = rule_ids.len();
        for index in self.patterns.find_matches(resource) {
            rule_ids.extend(self.rules_by_pattern[index as usize].iter().copied());
        }
        rule_ids[exact_count..].sort_unstable();
        rule_ids
    }

    /// Returns the rules whose pattern is `text`, in document order.
    pub(crate) fn select_pattern_rules(&self, text: &str) -> RuleIds {
        self.rules_by_pattern.get(text).cloned().unwrap_or_default()
    }
}

/// Creates the quotas of the QPS rules in cluster mode. If several rules have the same flow ID, resource
/// and `limitApp`, they share one count in the cluster, so only the strictest of them gets a quota.
fn create_quotas(rule_set: &RuleSet, provider: &dyn QuotaProvider) -> HashMap<RuleId, Arc<dyn Quota>> {
    let mut strictest_rules = HashMap::<_, (RuleId, &FlowRule)>::default();
    for (rule_id, rule) in (0..).zip(rule_set) {
        let Rule::Flow(rule @ FlowRule { grade: Grade::Qps, cluster_config: Some(config), .. }) = &**rule else {
            continue;
        };
        let key = (config.flow_id, &rule.resource, &rule.limit_app);
        if strictest_rules.get(&key).is_none_or(|(_, strictest)| rule.count < strictest.count) {
            strictest_rules.insert(key, (rule_id, rule));
        }
    }
    strictest_rules.into_values().map(|(rule_id, rule)| (rule_id, provider.quota(rule))).collect()
}
