//! Finds the gateway API groups that a path belongs to.

use indexmap::IndexSet;
use tidegate_rules::{PathMatch, PathPredicate, Rule, RuleSet};

use crate::matching::path_set::PathSet;
use crate::matching::pattern_set::PatternSet;

/// The `gw-api-group` rules of a rule set. The label of a predicate is the index of its group in `names`.
#[derive(Default)]
pub(crate) struct ApiGroupIndex {
    names: IndexSet<Box<str>>,
    paths: PathSet,
    regexes: PatternSet,
    /// The label of each pattern in `regexes`.
    regex_labels: Vec<u32>,
}

impl ApiGroupIndex {
    pub(crate) fn new(rule_set: &RuleSet) -> Self {
        let mut index = Self::default();
        let mut regexes = Vec::new();
        for rule in rule_set {
            let Rule::GwApiGroup(group) = &**rule else { continue };
            let label = index.names.insert_full(group.api_name.as_str().into()).0 as u32;
            for PathPredicate { pattern, match_strategy, .. } in &group.predicate_items {
                match (match_strategy, rule_set.pattern(pattern)) {
                    (PathMatch::Regex, Some(regex)) => {
                        regexes.push(regex.clone());
                        index.regex_labels.push(label);
                    }
                    // Java never matches a prefix that has no wildcard. Here it matches the paths below it.
                    (PathMatch::Prefix, _) if !pattern.contains(['*', '?', '{']) => {
                        index.paths.add_ant_pattern(&format!("{pattern}/**"), label);
                    }
                    (PathMatch::Prefix, _) => index.paths.add_ant_pattern(pattern, label),
                    _ => index.paths.add_exact_path(pattern, label),
                }
            }
        }
        Self { regexes: PatternSet::new(regexes), ..index }
    }

    /// Calls `visit_group` with the name of each group that `path` belongs to, until it returns an error.
    #[inline]
    pub(crate) fn for_each_group<E>(
        &self,
        path: &str,
        visit_group: impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.names.is_empty() {
            return Ok(());
        }
        let mut labels = self.paths.find_labels(path);
        labels.extend(self.regexes.find_matches(path).iter().map(|index| self.regex_labels[*index as usize]));
        labels.sort_unstable();
        labels.dedup();
        labels.iter().map(|label| &*self.names[*label as usize]).try_for_each(visit_group)
    }
}
