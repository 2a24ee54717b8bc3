//! Assigns the `flowId` of a rule that enters cluster mode. The dashboard's own value is a counter that restarts at 1,
//! so a stored rule may already have it, and the two rules would share one limit.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use tidegate_rules::{Change, Rule, RuleSet};

use super::view::{clear_lost_fields, get_cluster_config, get_flow_id};

/// Assigned ids start above the ids that people choose, and stay exact as JavaScript numbers.
const MIN_FLOW_ID: u64 = 1 << 32;
const FLOW_ID_COUNT: u64 = 1 << 48;

/// Sets the `flowId` of the new rule of `change`, unless it inherits one from the old rule.
///
/// The id depends only on `app`, the rule and `active_rules`. So the instances that receive one edit store one rule.
pub(super) fn assign_flow_id(change: &mut Change, app: &str, active_rules: &RuleSet) {
    let inherits_flow_id = change.before().and_then(get_flow_id).is_some();
    let (Change::Add(new_rule) | Change::Replace { new: new_rule, .. }) = change else { return };
    if inherits_flow_id || get_flow_id(new_rule).is_none() {
        return;
    }
    let cleared_rule = clear_lost_fields(new_rule);
    let taken_ids: HashSet<_> = active_rules.iter().filter_map(|rule| get_flow_id(rule)).collect();
    let equal_rule = active_rules.iter().find(|rule| clear_lost_fields(rule) == cleared_rule);
    let flow_id = equal_rule.and_then(|rule| get_flow_id(rule)).or_else(|| {
        let first_candidate = MIN_FLOW_ID + hash_rule(app, &cleared_rule) % FLOW_ID_COUNT;
        (first_candidate..u64::MAX).find(|candidate| !taken_ids.contains(candidate))
    });
    if let Some((config, flow_id)) = get_cluster_config(new_rule).zip(flow_id) {
        config.flow_id = flow_id;
    }
}

/// Includes `app`, because Java's token server needs ids that are unique among all applications.
fn hash_rule(app: &str, rule: &Rule) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((app, rule.to_string()))
}
