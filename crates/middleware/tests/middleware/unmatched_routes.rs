//! Requests for which axum provides no route template, and nested layers.

use axum::Router;
use axum::routing::get;
use tidegate_engine::Engine;
use tidegate_middleware::ServerLayer;
use tidegate_rules::{FlowRule, RuleSet};
use tower::Layer;

use crate::fixture::{ServerFixture, create_engine, list_resources, start_server};

#[tokio::test]
async fn route_rule_applies_without_matched_template() {
    let long_template: String = (0..40).map(|index| format!("/{{v{index}}}")).collect();
    let engine = create_engine(&format!(
        "[{{resource: '/api/users/{{id}}', count: 1}}, {{resource: '{long_template}', count: 1}}]"
    ));
    let router = Router::new().route("/users/{id}", get(async || "user")).route("/other", get(async || "other"));
    let layer = ServerLayer::new(&engine);
    let nested = start_server(Router::new().nest_service("/api", router.clone()).layer(layer.clone())).await;
    let paths = ["/api/users/1", "/api/users/2", "/api/users/", "/api/other"];
    assert_eq!(nested.get_statuses(&paths).await, [200, 429, 404, 200]);
    assert_eq!(list_resources(&engine), ["/api/users/{id}"]);

    engine.load(RuleSet::new([FlowRule::qps("GET:/other", 0.0)]).unwrap());
    let wrapped = start_server(Router::new().fallback_service(layer.with_method(true).layer(router))).await;
    assert_eq!(wrapped.get_statuses(&["/other", "/users/1"]).await, [429, 200]);
}

#[tokio::test]
async fn without_template_all_equivalent_routes_apply_and_two_layers_count_once() {
    let engine = create_engine(
        "
flow: [{resource: '/n/a/{old}', count: 9}, {resource: '/n/a/{id}', count: 0}, {resource: /n/b, count: 2}]
authority: [{resource: '/n/admin/.*', regex: true, limitApp: ops}]
system: [{qps: 3}]",
    );
    let layer = ServerLayer::new(&engine);
    let inner = Router::new().route("/b", get(async || "b")).layer(layer.clone()).fallback(async || "other");
    let server = start_server(Router::new().nest_service("/n", inner).layer(layer)).await;
    let paths = ["/n/b", "/n/b", "/n/b", "/n/admin/export", "/n/a/1"];
    assert_eq!(server.get_statuses(&paths).await, [200, 200, 429, 403, 429]);
}

#[tokio::test]
async fn without_template_flow_rule_does_not_disable_authority_rule() {
    for flow_resource in ["/n/users/{*rest}", "GET:/n/users/1", "/n/users/1", "/n/{any}/1", "/n/users/{malformed"] {
        let engine = create_engine(&format!(
            "
flow:
  - {{resource: '{flow_resource}', count: 9}}
  - {{resource: '/n/a/{{*rest}}', count: 9}}
  - {{resource: '/n/a/{{id}}', count: 0}}
authority: [{{resource: '/n/users/{{id}}', limitApp: ops}}, {{resource: /n/users/me, limitApp: anonymous}}]"
        ));
        let inner = Router::new().fallback(async || "any");
        let server = start_server(Router::new().nest_service("/n", inner).layer(ServerLayer::new(&engine))).await;
        let paths = ["/n/users/1", "/n/users/me", "/n/a/1", "/n/a/1/2"];
        assert_eq!(server.get_statuses(&paths).await, [403, 200, 429, 200], "{flow_resource}");
    }
}

/// Serves `/a/b/c` through two layers of `outer_engine` and then one layer of `inner_engine`.
async fn start_nested_server(outer_engine: &Engine, inner_engine: &Engine) -> ServerFixture {
    let inner = Router::new().route("/c", get(async || "c")).layer(ServerLayer::new(inner_engine));
    let middle = Router::new().nest_service("/b", inner).layer(ServerLayer::new(outer_engine));
    start_server(Router::new().nest_service("/a", middle).layer(ServerLayer::new(outer_engine))).await
}

#[tokio::test]
async fn nested_layers_of_one_engine_apply_each_limit_once() {
    const API_GROUP: &str = "gw-api-group: [{apiName: all, predicateItems: [{pattern: /**, matchStrategy: 1}]}]";
    const MATCH_GROUP: &str = "matchGroup: {all: {matches: [{apiPath: {prefix: /}}]}}";
    let format_policy = |policy: &str| format!("servicecomb: {{{MATCH_GROUP}, {policy}}}");
    for (rules, expected_pass_count) in [
        (format!("{API_GROUP}\ngw-flow: [{{resource: all, count: 4}}]"), 4),
        (format!("{API_GROUP}\nsystem: [{{qps: 4}}]"), 4),
        ("system: [{qps: 4}]".to_owned(), 4),
        (format_policy("rateLimiting: {all: {rate: 4}}"), 4),
        (format_policy("bulkhead: {all: {maxConcurrentCalls: 2}}"), 5),
    ] {
        let shared_engine = create_engine(&rules);
        let outer_engine = create_engine(&rules.replace('4', "40"));
        let inner_engine = create_engine(&rules);
        for server in [
            start_nested_server(&shared_engine, &shared_engine).await,
            start_nested_server(&outer_engine, &inner_engine).await,
        ] {
            let statuses = server.get_statuses(&["/a/b/c"; 5]).await;
            assert_eq!(statuses.iter().filter(|status| **status == 200).count(), expected_pass_count, "{rules}");
        }
    }
}
