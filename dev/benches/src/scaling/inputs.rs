//! Inputs with mixed rule types and name styles, deliberately different from the inputs of the other groups.

use serde_json::{Value, json};
use tidegate_datasource_core::{Binding, MemorySource};
use tidegate_engine::Engine;
use tidegate_rules::{Decoder, RuleSet};

use crate::support::HIGH_LIMIT;

pub(super) fn format_resource_name(index: usize) -> String {
    match index % 4 {
        0 => format!("/mall/v2/shop{index}/goods/{{sku}}"),
        1 => format!("com.example.mall.OrderFacade:query{index}(java.lang.Long)"),
        2 => format!("订单查询-{index}"),
        _ => format!("mall.Stock{index}/Reserve"),
    }
}

pub(super) fn build_array(length: usize, build_element: impl Fn(usize) -> Value) -> Value {
    (0..length).map(build_element).collect()
}

pub(super) fn build_flow_rule(index: usize) -> Value {
    json!({
        "id": index,
        "resource": format_resource_name(index),
        "count": HIGH_LIMIT as usize - index,
        "controlBehavior": index % 5 / 4,
    })
}

/// Builds a pretty-printed JSON bundle. Three fifths of its rules are flow rules.
pub(super) fn build_bundle(rule_count: usize) -> String {
    let build_degrade_rule =
        |index| json!({"resource": format_resource_name(index), "grade": 1, "count": 0.5, "timeWindow": 10});
    let build_param_rule = |index| json!({"resource": format_resource_name(index), "paramIdx": 0, "count": HIGH_LIMIT});
    let bundle = json!({
        "flow": build_array(rule_count * 3 / 5, build_flow_rule),
        "degrade": build_array(rule_count / 5, build_degrade_rule),
        "param-flow": build_array(rule_count / 5, build_param_rule),
    });
    format!("{bundle:#}")
}

pub(super) fn build_yaml(rule_count: usize) -> String {
    let format_rule = |index| format!("- resource: '{}' # agreed\n  count: {index}\n", format_resource_name(index));
    (0..rule_count).map(format_rule).collect()
}

pub(super) fn build_xml(rule_count: usize) -> String {
    let format_rule = |index| {
        format!("<FlowRule><resource>{}</resource><count>{index}</count></FlowRule>\n", format_resource_name(index))
    };
    format!("<Rules>{}</Rules>", (0..rule_count).map(format_rule).collect::<String>())
}

/// Builds a ServiceComb document. Half of its entries are match groups, and half are rate limits.
pub(super) fn build_policies(entry_count: usize) -> String {
    let mut match_groups = String::new();
    let mut rate_limits = String::new();
    for index in 0..entry_count / 2 {
        match_groups +=
            &format!("    shop{index}: |\n      matches: [{{apiPath: {{prefix: /mall/v2/shop{index}/}}}}]\n");
        rate_limits += &format!("    shop{index}: |\n      rate: {HIGH_LIMIT}\n");
    }
    format!("servicecomb:\n  matchGroup:\n{match_groups}  rateLimiting:\n{rate_limits}")
}

pub(super) fn build_regex_rules(rule_count: usize) -> String {
    let format_pattern = |index: usize| match index % 3 {
        0 => format!("/mall/v2/shop{index}/.*"),
        1 => format!(r"com\.example\.mall\.\w+:query{index}\(.*\)"),
        _ => format!(r".*Stock{index}/(Reserve|Release)"),
    };
    let build_rule = |index| json!({"resource": format_pattern(index), "regex": true, "count": HIGH_LIMIT});
    build_array(rule_count, build_rule).to_string()
}

/// Builds one hot-parameter rule on `item`, with `value_count` entries in its `paramFlowItemList`.
pub(super) fn build_listed_values_rule(value_count: usize) -> String {
    let items = build_array(
        value_count,
        |index| json!({"object": index.to_string(), "classType": "long", "count": HIGH_LIMIT}),
    );
    json!([{"resource": "item", "paramIdx": 0, "count": HIGH_LIMIT, "paramFlowItemList": items}]).to_string()
}

pub(super) fn format_origin(index: usize) -> String {
    format!("app{index}")
}

/// Builds one flow rule on `item` for each of `origin_count` origins.
pub(super) fn build_origin_rules(origin_count: usize) -> String {
    let build_rule = |index| json!({"resource": "item", "limitApp": format_origin(index), "count": HIGH_LIMIT});
    build_array(origin_count, build_rule).to_string()
}

pub(super) fn decode_rules(document: &str) -> RuleSet {
    Decoder::new().decode(document.as_bytes()).unwrap().rules
}

/// Creates an engine with the rules of `document`, and calls each of the first `used_resource_count` resources once.
pub(super) fn create_engine(document: &str, used_resource_count: usize) -> Engine {
    let engine = Engine::new();
    engine.load(decode_rules(document));
    for index in 0..used_resource_count {
        drop(engine.call(&format_resource_name(index)).try_enter());
    }
    engine
}

pub(super) fn create_memory_binding(name: &str, document: &str) -> Binding {
    let source = MemorySource::new(name);
    source.set(document);
    Binding::new(name, source)
}
