//! The cost of one call, which should not depend on the number of rules.

use std::sync::Mutex;

use axum::body::Body;
use axum::http::Request;
use axum::{Router, routing};
use serde_json::json;
use tidegate::middleware::{Commands, ServerLayer};
use tidegate_engine::Engine;
use tower::Service;

use super::case::{Case, measure_loop};
use super::inputs::{
    build_array, build_bundle, build_listed_values_rule, build_origin_rules, build_policies, build_regex_rules,
    create_engine, decode_rules, format_origin, format_resource_name,
};
use crate::support::{HIGH_LIMIT, poll_once};

const ROUTE: &str = "/mall/v2/shop4/goods/{sku}";

pub(super) const CASES: &[Case] = &[
    Case::new("By name, among N mixed rules", 500, measure_lookup_by_name),
    Case::new("A name past `max-resources`, with N regex rules", 20, measure_overflow_resource),
    Case::new("A rule for each of N origins", 50, |size| measure_origin_calls(&build_origin_rules(size), size)),
    Case::new("A white list of N origins", 50, measure_white_list),
    Case::new("N listed values, among as many others", 500, measure_listed_values),
    Case::new("A flood of new values, with `max-values` N", 10_000, measure_unique_values),
    Case::new("The server layer, N `gw-flow` rules by header value", 10, measure_gateway_rules),
    Case::new("The server layer, N API groups by regex", 50, measure_api_groups),
    Case::new("The server layer, N ServiceComb entries", 100, |size| measure_requests(&build_policies(size))),
    Case::new("A command's cached result, among N", 1000, measure_cached_command),
];

fn measure_lookup_by_name(rule_count: usize) -> f64 {
    let engine = create_engine(&build_bundle(rule_count), 0);
    let names: Vec<_> = (0..rule_count * 3 / 5).map(format_resource_name).collect();
    measure_loop(|iteration| {
        assert!(engine.call(&names[iteration * 7 % names.len()]).args(&[7.into()]).try_enter().is_ok());
    })
}

fn measure_overflow_resource(rule_count: usize) -> f64 {
    let engine = create_engine(&build_regex_rules(rule_count), 10_000);
    let names: Vec<_> = (10_000..11_000).map(format_resource_name).collect();
    measure_loop(|iteration| assert!(engine.call(&names[iteration % 1000]).try_enter().is_ok()))
}

fn measure_white_list(origin_count: usize) -> f64 {
    let origins: Vec<_> = (0..origin_count).map(format_origin).collect();
    let rule = json!({"resource": "item", "limitApp": origins.join(","), "strategy": 0});
    measure_origin_calls(&rule.to_string(), origin_count)
}

fn measure_origin_calls(document: &str, origin_count: usize) -> f64 {
    let resource = create_engine(document, 0).resource("item");
    let origins: Vec<_> = (0..origin_count).map(format_origin).collect();
    measure_loop(|iteration| assert!(resource.call().origin(&origins[iteration % origin_count]).try_enter().is_ok()))
}

fn measure_listed_values(value_count: usize) -> f64 {
    let resource = create_engine(&build_listed_values_rule(value_count), 0).resource("item");
    measure_loop(|iteration| {
        assert!(resource.call().args(&[(iteration * 7 % (2 * value_count)).into()]).try_enter().is_ok());
    })
}

fn measure_unique_values(max_values: usize) -> f64 {
    let engine = Engine::builder().max_values(max_values).build().unwrap();
    engine.load(decode_rules(&build_listed_values_rule(0)));
    let resource = engine.resource("item");
    measure_loop(|iteration| assert!(resource.call().args(&[iteration.into()]).try_enter().is_ok()))
}

fn measure_gateway_rules(rule_count: usize) -> f64 {
    let build_rule = |index| {
        let param_item = json!({"parseStrategy": 2, "fieldName": "x-tenant", "pattern": format!("t{index}")});
        json!({"resource": ROUTE, "count": HIGH_LIMIT, "paramItem": param_item})
    };
    measure_requests(&build_array(rule_count, build_rule).to_string())
}

fn measure_api_groups(group_count: usize) -> f64 {
    let build_group = |index| {
        let predicate = json!({"pattern": format!(r"/mall/v\d+/shop{index}/.*"), "matchStrategy": 2});
        json!({"apiName": format!("g{index}"), "predicateItems": [predicate]})
    };
    measure_requests(&build_array(group_count, build_group).to_string())
}

/// Measures a request through the server layer. The result includes the time spent in the router.
fn measure_requests(document: &str) -> f64 {
    let layer = ServerLayer::new(&create_engine(document, 0));
    let router = Router::new().route(ROUTE, routing::get(async || ())).layer(layer);
    let router = Mutex::new(router.with_state::<()>(()));
    measure_loop(|_| {
        let request = Request::get("/mall/v2/shop4/goods/9").header("x-tenant", "t3").body(Body::empty()).unwrap();
        assert_eq!(poll_once(router.lock().unwrap().call(request)).unwrap().status(), 200);
    })
}

fn measure_cached_command(key_count: usize) -> f64 {
    let command = Commands::new(&create_engine("servicecomb: {cache: {stock: {}}}", 0)).command("stock");
    let keys: Vec<_> = (0..key_count).map(format_resource_name).collect();
    measure_loop(|iteration| {
        assert!(poll_once(command.call(async || Ok::<_, ()>(7)).cached(&keys[iteration % key_count]).run()).is_ok());
    })
}
