//! A collection of validated rules.

use std::sync::Arc;

use foldhash::HashMap;

use crate::change::{Change, diff_rules};
use crate::encode::{encode_bundle, encode_json};
use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;
use crate::pattern::Pattern;

/// Valid rules of any types, in document order. A clone shares the rules with the original.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    pub(crate) rules: Vec<Arc<Rule>>,
    /// The compiled regular expressions of `rules`, keyed by their source.
    pub(crate) patterns: HashMap<String, Pattern>,
}

// `RuleSet::new` runs the decoder, so it is defined in `decode/from_rules.rs`.
impl RuleSet {
    /// Returns an iterator over the rules, in document order.
    pub fn iter(&self) -> std::slice::Iter<'_, Arc<Rule>> {
        self.rules.iter()
    }

    /// Returns the number of rules.
    pub fn len(&self) -> usize {
        self.rules.len()
    }

    /// Returns whether the set has no rules.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Returns the types that have at least one rule in the set, in the order of [`RuleType::ALL`].
    pub fn types(&self) -> Vec<RuleType> {
        let has_rules = |rule_type: &RuleType| self.iter().any(|rule| rule.rule_type() == *rule_type);
        RuleType::ALL.iter().copied().filter(has_rules).collect()
    }

    /// Returns whether the set contains a rule equal to `rule`.
    pub fn contains(&self, rule: &Rule) -> bool {
        self.iter().any(|existing_rule| **existing_rule == *rule)
    }

    /// Returns the compiled form of the regular expression `source`, or `None` if no rule in the set uses it.
    pub fn pattern(&self, source: &str) -> Option<&Pattern> {
        self.patterns.get(source)
    }

    /// Appends the rules of `other` to this set.
    pub fn append(&mut self, other: &Self) {
        self.rules.extend_from_slice(&other.rules);
        self.patterns.extend(other.patterns.iter().map(|(source, pattern)| (source.clone(), pattern.clone())));
    }

    /// Encodes the rules as Sentinel JSON, including the default values. The result is a bundle if the set has
    /// several rule types or ServiceComb entries, and otherwise an array.
    pub fn to_json(&self) -> String {
        match self.types()[..] {
            [] => "[]".to_owned(),
            [rule_type] if rule_type != RuleType::Servicecomb => encode_json(&self.rules),
            _ => encode_bundle(self.iter().map(|rule| &**rule)),
        }
    }

    /// Returns the changes that turn this set into `new`, ignoring the order of the rules. A removed and an added rule
    /// are one replacement only if no other removed or added rule has their [key](Rule::key).
    ///
    /// ```
    /// use tidegate_rules::{FlowRule, RuleSet};
    ///
    /// let old = RuleSet::new([FlowRule::qps("search", 30.0)])?;
    /// let new = RuleSet::new([FlowRule::qps("search", 50.0)])?;
    /// assert_eq!(old.diff(&new)[0].to_string(), r#"~ flow "search": count 30 -> 50"#);
    /// # Ok::<(), tidegate_rules::ValidationError>(())
    /// ```
    pub fn diff(&self, new: &Self) -> Vec<Change> {
        diff_rules(&self.rules, &new.rules)
    }
}

impl PartialEq for RuleSet {
    fn eq(&self, other: &Self) -> bool {
        self.rules == other.rules
    }
}

impl<'a> IntoIterator for &'a RuleSet {
    type Item = &'a Arc<Rule>;
    type IntoIter = std::slice::Iter<'a, Arc<Rule>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
