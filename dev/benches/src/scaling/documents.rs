//! Decoding, comparing, editing and swapping rules.

use tidegate_rules::{Change, Decoder, FlowRule, GovernanceRule, Policy, Rule, RuleSet};

use super::case::{Case, measure_operation};
use super::inputs::{
    build_bundle, build_listed_values_rule, build_origin_rules, build_policies, build_regex_rules, build_xml,
    build_yaml, create_engine, decode_rules,
};

pub(super) const CASES: &[Case] = &[
    Case::new("Decode N rules in a JSON bundle", 500, |size| measure_decode(&build_bundle(size))),
    Case::new("Decode YAML", 500, |size| measure_decode(&build_yaml(size))),
    Case::new("Decode XML", 500, |size| measure_decode(&build_xml(size))),
    Case::new("Decode ServiceComb entries", 100, |size| measure_decode(&build_policies(size))),
    Case::new("Decode regex rules", 20, |size| measure_decode(&build_regex_rules(size))),
    Case::new("Reject N misspelt rules", 50, |size| {
        let document = build_bundle(size).replace("count", "cuont");
        measure_operation(|| Decoder::new().decode(document.as_bytes()).unwrap_err())
    }),
    Case::new("`RuleSet::new`", 500, |size| {
        let rules = decode_rules(&build_bundle(size));
        measure_operation(|| RuleSet::new(rules.iter().map(|rule| Rule::clone(rule))).unwrap())
    }),
    Case::new("`diff`, with every rule changed", 500, |size| {
        let old_rules = decode_rules(&build_yaml(size));
        let new_rules = decode_rules(&build_yaml(size).replace("count: ", "count: 1"));
        measure_operation(|| assert_eq!(old_rules.diff(&new_rules).len(), size))
    }),
    Case::new("Change one rule in JSON", 500, |size| measure_edit(&build_bundle(size), create_limit_change)),
    Case::new("Change one rule in YAML", 500, |size| measure_edit(&build_yaml(size), create_limit_change)),
    Case::new("Add one rule in YAML", 500, |size| {
        measure_edit(&build_yaml(size), |_| Change::Add(FlowRule::qps("new", 1.0).into()))
    }),
    Case::new("Change one ServiceComb entry", 100, |size| measure_edit(&build_policies(size), create_limit_change)),
    Case::new("Change one of N listed values", 500, |size| {
        measure_edit(&build_listed_values_rule(size), create_limit_change)
    }),
    Case::new("Swap N mixed rules, all in use", 500, |size| measure_swap(&build_bundle(size), size)),
    Case::new("Swap N regex rules, with 25 N resources in use", 20, |size| {
        measure_swap(&build_regex_rules(size), 25 * size)
    }),
    Case::new("Swap the rules for N origins of one resource", 50, |size| measure_swap(&build_origin_rules(size), 0)),
    Case::new("Swap N ServiceComb entries", 100, |size| measure_swap(&build_policies(size), 0)),
];

fn measure_decode(document: &str) -> f64 {
    measure_operation(|| decode_rules(document))
}

/// Creates a change that adjusts one limit of `old_rule` by 1.
fn create_limit_change(old_rule: &Rule) -> Change {
    let mut new_rule = old_rule.clone();
    match &mut new_rule {
        Rule::Flow(rule) => rule.count += 1.0,
        Rule::ParamFlow(rule) if rule.param_flow_item_list.is_empty() => rule.count += 1.0,
        Rule::ParamFlow(rule) => rule.param_flow_item_list[0].count -= 1,
        Rule::Servicecomb(GovernanceRule { policy: Policy::RateLimiting(limit), .. }) => limit.rate -= 1,
        rule => panic!("cannot change the limit of {rule}"),
    }
    Change::Replace { old: old_rule.clone(), new: new_rule }
}

/// Measures the edit that `create_change` derives from the last rule of `document`.
fn measure_edit(document: &str, create_change: fn(&Rule) -> Change) -> f64 {
    let change = create_change(decode_rules(document).iter().last().unwrap());
    measure_operation(|| Decoder::new().edit(Some(document.as_bytes()), &change).unwrap())
}

fn measure_swap(document: &str, used_resource_count: usize) -> f64 {
    let engine = create_engine(document, used_resource_count);
    let rule_sets = [decode_rules(document), decode_rules(document)];
    drop(engine.call("item").try_enter());
    let mut alternating_rule_sets = rule_sets.iter().cycle();
    measure_operation(|| engine.load(alternating_rule_sets.next().unwrap().clone()))
}
