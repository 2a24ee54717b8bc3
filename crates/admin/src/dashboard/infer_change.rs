//! Infers the one change that a user made in the dashboard. The dashboard sends no version and no diff, only its whole
//! cached list of rules, which may be stale or empty.

use std::collections::HashMap;

use tidegate_rules::{Change, Rule};

use super::baseline::{Baseline, Certainty};
use super::marker::Provenance;
use super::view::{clear_lost_fields, restore_lost_fields};

#[derive(Debug, PartialEq)]
pub(super) enum InferError {
    /// The submitted list is not known to be the baseline with one change.
    Stale,
    /// The change could apply to either of two rules that are indistinguishable in the dashboard.
    Ambiguous,
}

/// Returns the change from `baseline` to `submitted_rules`, or `None` if they are equal. `baseline` has complete rules,
/// whereas `submitted_rules` lack the fields that the dashboard drops.
pub(super) fn infer_change(
    baseline: &Baseline,
    submitted_rules: &[Rule],
    provenance: Provenance,
) -> Result<Option<Change>, InferError> {
    // If the dashboard's cache was empty, an addition arrives as a list that has only the new rule.
    if let [rule] = submitted_rules
        && is_new_rule(&baseline.rules, rule, provenance)
    {
        // Two API groups cannot share a name. A page offers to add a stored name only if it is out of date.
        let has_same_name = |group: &&Rule| matches!(group, Rule::GwApiGroup(_)) && group.key() == rule.key();
        return match baseline.rules.iter().find(has_same_name) {
            Some(group) if clear_lost_fields(group) == clear_lost_fields(rule) => Ok(None),
            Some(_) => Err(InferError::Stale),
            None => Ok(Some(Change::Add(rule.clone()))),
        };
    }
    let removed_rules = subtract_rules(&baseline.rules, submitted_rules);
    let added_rules = subtract_rules(submitted_rules, &baseline.rules);
    let is_confirmed = baseline.certainty == Certainty::Confirmed;
    let change = match (&removed_rules[..], &added_rules[..]) {
        ([], []) => return Ok(None),
        // A fetched rule that an unconfirmed baseline lacks was removed after the fetch.
        ([], [new]) if is_confirmed || provenance != Provenance::Fetched => Change::Add(Rule::clone(new)),
        ([old], []) if is_confirmed => Change::Remove(Rule::clone(old)),
        ([old], [new]) => {
            let new = restore_lost_fields(new, old);
            if !is_replacement(old, &new, baseline.certainty) {
                return Err(InferError::Stale);
            }
            Change::Replace { old: Rule::clone(old), new }
        }
        _ => return Err(InferError::Stale),
    };
    if let Some(old) = change.before() {
        check_unambiguous(&baseline.rules, old)?;
    }
    Ok(Some(change))
}

/// Whether `rule`, the only rule of a submitted list, is not a version of one of `baseline_rules`.
fn is_new_rule(baseline_rules: &[Rule], rule: &Rule, provenance: Provenance) -> bool {
    match provenance {
        Provenance::Fetched | Provenance::FetchedList => false,
        Provenance::Created => true,
        Provenance::Unknown => {
            let cleared_rule = clear_lost_fields(rule);
            baseline_rules.iter().all(|other| clear_lost_fields(other).key() != cleared_rule.key())
        }
    }
}

/// Whether a user changed `old` into `new`, as opposed to sending a list that differs from the baseline.
fn is_replacement(old: &Rule, new: &Rule, certainty: Certainty) -> bool {
    match certainty {
        // No form can change the resource of a rule, or which threshold a system rule sets.
        Certainty::Confirmed if old.resource().is_some() => old.resource() == new.resource(),
        // After a rejection, a rule with another key may be an addition to a list that lacks `old`.
        Certainty::Confirmed | Certainty::AfterRejection => old.key() == new.key(),
        // `new` may be an earlier version of `old`, from a page that was loaded before this instance started.
        Certainty::Assumed => false,
    }
}

/// Fails if `baseline_rules` has a rule that differs from `rule` only in fields that the dashboard drops.
fn check_unambiguous(baseline_rules: &[Rule], rule: &Rule) -> Result<(), InferError> {
    let cleared_rule = clear_lost_fields(rule);
    let is_ambiguous = baseline_rules.iter().any(|other| other != rule && clear_lost_fields(other) == cleared_rule);
    if is_ambiguous { Err(InferError::Ambiguous) } else { Ok(()) }
}

/// Returns the multiset difference of `rules` and `excluded_rules`, ignoring the fields that the dashboard drops.
fn subtract_rules<'a>(rules: &'a [Rule], excluded_rules: &[Rule]) -> Vec<&'a Rule> {
    let mut excluded_counts = HashMap::<Rule, usize>::new();
    for rule in excluded_rules {
        *excluded_counts.entry(clear_lost_fields(rule)).or_default() += 1;
    }
    let mut difference = Vec::new();
    for rule in rules {
        match excluded_counts.get_mut(&clear_lost_fields(rule)) {
            Some(count) if *count > 0 => *count -= 1,
            _ => difference.push(rule),
        }
    }
    difference
}

/// Returns the baseline that applies once `submitted_rules`, which imply `change`, are accepted. It is
/// `submitted_rules`, with each rule replaced by its complete version from `baseline_rules` or `change`.
pub(super) fn compute_next_baseline(
    baseline_rules: &[Rule],
    submitted_rules: &[Rule],
    change: Option<&Change>,
) -> Vec<Rule> {
    let mut complete_rules = HashMap::<Rule, Vec<&Rule>>::new();
    for rule in baseline_rules {
        complete_rules.entry(clear_lost_fields(rule)).or_default().push(rule);
    }
    if let Some(new_rule) = change.and_then(Change::after) {
        complete_rules.entry(clear_lost_fields(new_rule)).or_default().push(new_rule);
    }
    let mut next_baseline = Vec::with_capacity(submitted_rules.len());
    for rule in submitted_rules {
        let complete_rule = complete_rules.get_mut(&clear_lost_fields(rule)).and_then(Vec::pop);
        next_baseline.push(complete_rule.unwrap_or(rule).clone());
    }
    next_baseline
}
