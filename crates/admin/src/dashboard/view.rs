//! Conversions between stored rules and the dashboard's representation, which loses some fields and has only one
//! threshold in each system rule.

use std::collections::HashSet;

use serde_json::Value;
use tidegate_rules::{
    Change, ClusterConfig, ControlBehavior, FlowRule, GatewayFlowRule, ParamFlowRule, PathPredicate, Rule, RuleSet,
    RuleType, SystemRule,
};

use super::marker::{add_marker, add_marker_group, restore_exposed_field};

/// Returns `rule` with the fields cleared that do not survive a round trip through the dashboard. Two rules with equal
/// results are indistinguishable in a list from the dashboard.
pub(super) fn clear_lost_fields(rule: &Rule) -> Rule {
    let mut rule = rule.clone();
    if let Some(regex) = get_regex_flag(&mut rule) {
        *regex = false;
    }
    if let Some(cluster_config) = get_cluster_config(&mut rule) {
        cluster_config.flow_id = 0;
    }
    match &mut rule {
        Rule::GwFlow(rule) => copy_unused_field(rule, &GatewayFlowRule::default()),
        // The dashboard keeps the predicates in a hash set.
        Rule::GwApiGroup(group) => {
            let get_sort_key = |item: &PathPredicate| (item.pattern.clone(), item.match_strategy as u8);
            group.predicate_items.sort_by_cached_key(get_sort_key);
            group.predicate_items.dedup();
        }
        _ => {}
    }
    rule
}

/// Returns `edited` with the fields restored that the dashboard dropped from `original`.
pub(super) fn restore_lost_fields(edited: &Rule, original: &Rule) -> Rule {
    let mut restored = edited.clone();
    let mut original = original.clone();
    if let Some((regex, original_regex)) = get_regex_flag(&mut restored).zip(get_regex_flag(&mut original)) {
        *regex |= *original_regex;
    }
    if let Some((cluster_config, flow_id)) = get_cluster_config(&mut restored).zip(get_flow_id(&original)) {
        cluster_config.flow_id = flow_id;
    }
    match (&mut restored, &original) {
        (Rule::GwFlow(rule), Rule::GwFlow(original)) => {
            copy_unused_field(rule, original);
            restore_exposed_field(rule, original);
        }
        (Rule::GwApiGroup(group), Rule::GwApiGroup(original)) => {
            group.predicate_items = restore_order(&group.predicate_items, &original.predicate_items);
        }
        _ => {}
    }
    restored
}

/// Copies the field that the `controlBehavior` of `rule` does not use. The served rule has its marker in that field.
fn copy_unused_field(rule: &mut GatewayFlowRule, source: &GatewayFlowRule) {
    if rule.control_behavior == ControlBehavior::Queue {
        rule.burst = source.burst;
    } else {
        rule.max_queueing_timeout_ms = source.max_queueing_timeout_ms;
    }
}

/// Returns `edited_items` in the order of `original_items`. A new item takes the index of a removed item, or goes last.
fn restore_order(edited_items: &[PathPredicate], original_items: &[PathPredicate]) -> Vec<PathPredicate> {
    let edited_set: HashSet<_> = edited_items.iter().collect();
    let original_set: HashSet<_> = original_items.iter().collect();
    let mut new_items = edited_items.iter().filter(|item| !original_set.contains(item));
    let select_item = |item| if edited_set.contains(item) { Some(item) } else { new_items.next() };
    let mut items: Vec<_> = original_items.iter().filter_map(select_item).cloned().collect();
    items.extend(new_items.cloned());
    items
}

/// No form sets `regex`. Every dashboard drops it from flow and degrade rules, and versions up to 1.8.6 from all rules.
fn get_regex_flag(rule: &mut Rule) -> Option<&mut bool> {
    match rule {
        Rule::Flow(rule) => Some(&mut rule.regex),
        Rule::Degrade(rule) => Some(&mut rule.regex),
        Rule::ParamFlow(rule) => Some(&mut rule.regex),
        Rule::Authority(rule) => Some(&mut rule.regex),
        _ => None,
    }
}

/// Returns the cluster configuration, whose `flowId` the dashboard overwrites with an internal counter.
pub(super) fn get_cluster_config(rule: &mut Rule) -> Option<&mut ClusterConfig> {
    match rule {
        Rule::Flow(rule) => rule.cluster_config.as_mut(),
        Rule::ParamFlow(rule) => rule.cluster_config.as_mut(),
        _ => None,
    }
}

pub(super) fn get_flow_id(rule: &Rule) -> Option<u64> {
    match rule {
        Rule::Flow(FlowRule { cluster_config, .. }) | Rule::ParamFlow(ParamFlowRule { cluster_config, .. }) => {
            cluster_config.as_ref().map(|config| config.flow_id)
        }
        _ => None,
    }
}

/// Returns the rules of `rule_type` as the dashboard displays them: system rules are split by threshold.
pub(super) fn list_displayed_rules(rules: &RuleSet, rule_type: RuleType) -> Vec<Rule> {
    let mut displayed_rules = Vec::new();
    for rule in rules.iter().filter(|rule| rule.rule_type() == rule_type) {
        match &**rule {
            Rule::System(system_rule) => displayed_rules.extend(split_system_rule(system_rule)),
            other_rule => displayed_rules.push(other_rule.clone()),
        }
    }
    displayed_rules
}

/// Returns one rule for each threshold that `rule` sets.
fn split_system_rule(rule: &SystemRule) -> Vec<Rule> {
    let mut parts: [SystemRule; 5] = Default::default();
    parts[0].qps = rule.qps;
    parts[1].max_thread = rule.max_thread;
    parts[2].avg_rt = rule.avg_rt;
    parts[3].highest_system_load = rule.highest_system_load;
    parts[4].highest_cpu_usage = rule.highest_cpu_usage;
    parts.into_iter().filter(|part| *part != SystemRule::default()).map(Rule::from).collect()
}

/// Combines the thresholds of two rules. If both set a threshold, `later` takes precedence.
fn merge_system_rules(earlier: SystemRule, mut later: SystemRule) -> SystemRule {
    later.qps = later.qps.or(earlier.qps);
    later.max_thread = later.max_thread.or(earlier.max_thread);
    later.avg_rt = later.avg_rt.or(earlier.avg_rt);
    later.highest_system_load = later.highest_system_load.or(earlier.highest_system_load);
    later.highest_cpu_usage = later.highest_cpu_usage.or(earlier.highest_cpu_usage);
    later
}

/// Converts a change of one displayed system threshold to a change of the rule in `stored_rules` that contains the
/// threshold. Any other change is returned as it is. Returns `None` if another writer has changed the threshold.
pub(super) fn convert_to_stored_change(change: Change, stored_rules: &RuleSet) -> Option<Change> {
    let Some(old_part @ Rule::System(_)) = change.before() else { return Some(change) };
    for stored_rule in stored_rules.iter() {
        let Rule::System(system_rule) = &**stored_rule else { continue };
        let mut parts = split_system_rule(system_rule);
        if !parts.contains(old_part) {
            continue;
        }
        parts.retain(|part| part != old_part);
        if let Some(new_part) = change.after() {
            parts.push(new_part.clone());
        }
        let system_parts = parts.into_iter().filter_map(|part| match part {
            Rule::System(system_part) => Some(system_part),
            _ => None,
        });
        let old = Rule::clone(stored_rule);
        return Some(match system_parts.reduce(merge_system_rules) {
            Some(merged_rule) => Change::Replace { old, new: merged_rule.into() },
            None => Change::Remove(old),
        });
    }
    let is_conflicting = |part: &Rule| part.key() == old_part.key() && Some(part) != change.after();
    let has_conflict = list_displayed_rules(stored_rules, RuleType::System).iter().any(is_conflicting);
    (!has_conflict).then_some(change)
}

/// Serializes `rules` as the JSON array that the dashboard expects.
pub(super) fn encode_rules(rules: &[Rule]) -> String {
    let mut items: Vec<_> = rules.iter().filter_map(encode_rule).collect();
    if let Some(Rule::GwApiGroup(_)) = rules.first() {
        add_marker_group(&mut items);
    }
    Value::from(items).to_string()
}

fn encode_rule(rule: &Rule) -> Option<Value> {
    let mut fields = serde_json::to_value(rule).ok()?;
    add_marker(rule.rule_type(), &mut fields);
    Some(fields)
}
