//! The difference between two sets of rules.

use std::fmt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::model::authority::AuthorityStrategy;
use crate::model::key::RuleKey;
use crate::model::rule::Rule;
use crate::rule_display::format_replacement;

/// The addition, removal or replacement of one rule. It is both a line of a diff and an edit to apply.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Adds a rule.
    Add(Rule),
    /// Removes a rule.
    Remove(Rule),
    /// Replaces a rule with another rule of the same type.
    Replace {
        /// The rule before the change.
        old: Rule,
        /// The rule after the change.
        new: Rule,
    },
}

impl Change {
    /// Returns the rule that must exist before the change, or `None` for an addition.
    pub fn before(&self) -> Option<&Rule> {
        match self {
            Self::Add(_) => None,
            Self::Remove(old) | Self::Replace { old, .. } => Some(old),
        }
    }

    /// Returns the rule that exists after the change, or `None` for a removal.
    pub fn after(&self) -> Option<&Rule> {
        match self {
            Self::Remove(_) => None,
            Self::Add(new) | Self::Replace { new, .. } => Some(new),
        }
    }

    /// Returns the affected rule: the new rule for an addition, and otherwise the old rule.
    pub fn rule(&self) -> &Rule {
        let (Self::Add(rule) | Self::Remove(rule) | Self::Replace { old: rule, .. }) = self;
        rule
    }
}

/// Writes one line of a diff, such as `~ flow "search": count 30 -> 50`.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Add(rule) => write!(f, "+ {rule}"),
            Self::Remove(rule) => write!(f, "- {rule}"),
            Self::Replace { old, new } => write!(f, "~ {}", format_replacement(old, new)),
        }
    }
}

/// Returns the changes that turn `old_rules` into `new_rules`. A removed rule and an added rule become one replacement
/// if they have the same key, and no other removed or added rule has it.
pub(crate) fn diff_rules(old_rules: &[Arc<Rule>], new_rules: &[Arc<Rule>]) -> Vec<Change> {
    let added_rules = subtract_rules(new_rules.iter().map(Arc::as_ref), old_rules.iter().map(Arc::as_ref));
    let removed_rules = subtract_rules(old_rules.iter().map(Arc::as_ref), new_rules.iter().map(Arc::as_ref));
    let added_by_key = index_by_key(&added_rules);
    let removed_by_key = index_by_key(&removed_rules);
    let find_replacement = |rule: &Rule| {
        let key = rule.key();
        let pair = (*removed_by_key.get(&key)?).zip(*added_by_key.get(&key)?);
        pair.filter(|(old_rule, new_rule)| !are_disjoint_black_lists(old_rule, new_rule))
            .map(|(old_rule, _)| old_rule.clone())
    };
    let mut changes = Vec::new();
    for &rule in &added_rules {
        changes.push(match find_replacement(rule) {
            Some(old) => Change::Replace { old, new: rule.clone() },
            None => Change::Add(rule.clone()),
        });
    }
    let unpaired_rules = removed_rules.iter().filter(|rule| find_replacement(rule).is_none());
    changes.extend(unpaired_rules.map(|&rule| Change::Remove(rule.clone())));
    changes
}

/// Such lists can sensibly coexist. Two white lists cannot, because each blocks the origins of the other.
fn are_disjoint_black_lists(left_rule: &Rule, right_rule: &Rule) -> bool {
    let (Rule::Authority(left_list), Rule::Authority(right_list)) = (left_rule, right_rule) else { return false };
    let left_origins: HashSet<_> = left_list.origins().collect();
    left_list.strategy == AuthorityStrategy::BlackList
        && right_list.origins().all(|origin| !left_origins.contains(origin))
}

/// Maps each key to its rule, or to `None` if several of `rules` have that key.
fn index_by_key<'a>(rules: &[&'a Rule]) -> HashMap<RuleKey<'a>, Option<&'a Rule>> {
    let mut rules_by_key = HashMap::default();
    for &rule in rules {
        rules_by_key.entry(rule.key()).and_modify(|unique_rule| *unique_rule = None).or_insert(Some(rule));
    }
    rules_by_key
}

/// Returns the multiset difference of `rules` and `excluded_rules`, in the order of `rules`.
pub(crate) fn subtract_rules<'a>(
    rules: impl IntoIterator<Item = &'a Rule>,
    excluded_rules: impl IntoIterator<Item = &'a Rule>,
) -> Vec<&'a Rule> {
    let mut excluded_counts = HashMap::<&Rule, usize>::default();
    for rule in excluded_rules {
        *excluded_counts.entry(rule).or_default() += 1;
    }
    let mut difference = Vec::new();
    for rule in rules {
        match excluded_counts.get_mut(rule) {
            Some(remaining_count @ 1..) => *remaining_count -= 1,
            _ => difference.push(rule),
        }
    }
    difference
}
