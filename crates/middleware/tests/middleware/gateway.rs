//! Gateway rules and API groups.

use axum::Router;
use axum::routing::get;
use tidegate_engine::{Engine, ManualClock};
use tidegate_middleware::ServerLayer;

use crate::fixture::{ServerFixture, create_engine, decode_rules, list_resources, start_server};

const SHOP_GROUP: &str = "gw-api-group: [{apiName: shop, predicateItems: [{pattern: /api/**, matchStrategy: 1}]}]";
const SHOP_LIMIT: &str = "gw-flow: [{resource: shop, resourceMode: 1, count: 1}]";

/// Starts a server that admits one request for each value of the request part that `param_item` selects.
async fn start_limited_server(param_item: &str, trusted_proxies: &[&str]) -> ServerFixture {
    let engine = create_engine(&format!("gw-flow: [{{resource: /a, count: 1, paramItem: {{{param_item}}}}}]"));
    let networks = trusted_proxies.iter().map(|network| network.parse().unwrap());
    let layer = ServerLayer::new(&engine).trusted_proxies(networks);
    start_server(Router::new().route("/a", get(async || "")).layer(layer)).await
}

/// Sends one request for each of the `values` of `header`, and returns whether each request was admitted.
async fn send_header_values(server: &ServerFixture, header: &str, values: &[&str]) -> Vec<bool> {
    let mut decisions = Vec::new();
    for value in values {
        decisions.push(server.get_status("/a", &[(header, value)]).await == 200);
    }
    decisions
}

#[tokio::test]
async fn gateway_rule_limits_by_host_header_and_cookie() {
    let by_host = start_limited_server("parseStrategy: 1", &[]).await;
    assert_eq!(send_header_values(&by_host, "host", &["a:1", "A:1", "a:2"]).await, [true, false, true]);

    let by_header =
        start_limited_server("parseStrategy: 2, fieldName: X-Tenant, pattern: free, matchStrategy: 1", &[]).await;
    let tenants = ["free1", "free1", "free2", "paid", "paid"];
    assert_eq!(send_header_values(&by_header, "x-tenant", &tenants).await, [true, false, true, true, true]);

    let by_cookie = start_limited_server("parseStrategy: 4, fieldName: id", &[]).await;
    let cookies = ["id=1", "xid=2; id=\"1\"", "idx=1; id=2", "other=1", "other=1"];
    assert_eq!(send_header_values(&by_cookie, "cookie", &cookies).await, [true, false, true, true, true]);
}

#[tokio::test]
async fn gateway_rule_limits_by_decoded_query_parameter() {
    let server = start_limited_server("parseStrategy: 3, fieldName: key", &[]).await;
    let paths = ["/a?key=a+b", "/a?x=1&%6Bey=a%20b&key=c", "/a?key=c", "/a", "/a"];
    assert_eq!(server.get_statuses(&paths).await, [200, 429, 200, 200, 200]);
}

#[tokio::test]
async fn forwarded_address_is_used_only_from_trusted_proxy() {
    let forwarded_lists = [
        "192.0.2.1",
        "192.0.2.2",
        "192.0.2.9, 192.0.2.1",
        "192.0.2.2:80, 198.51.100.7",
        "::ffff:192.0.2.1",
        "192.0.2.3",
    ];
    let direct = start_limited_server("parseStrategy: 0", &["198.51.100.0/24"]).await;
    let decisions = send_header_values(&direct, "x-forwarded-for", &forwarded_lists).await;
    assert_eq!(decisions, [true, false, false, false, false, false]);

    let proxied = start_limited_server("parseStrategy: 0", &["127.0.0.1/32", "198.51.100.0/24"]).await;
    let decisions = send_header_values(&proxied, "x-forwarded-for", &forwarded_lists).await;
    assert_eq!(decisions, [true, true, false, false, false, true]);
}

#[tokio::test]
async fn api_groups_guard_any_path_and_system_rules_count_request_once() {
    let engine = create_engine(
        "
gw-api-group:
  - {apiName: shop, predicateItems: [{pattern: /shop, matchStrategy: 1}]}
  - {apiName: all, predicateItems: [{pattern: '/**', matchStrategy: 1}]}
flow: [{resource: shop, count: 2}]
system: [{qps: 5}]",
    );
    let app = Router::new().route("/shop/cart", get(async || "")).fallback(async || "");
    let server = start_server(app.layer(ServerLayer::new(&engine))).await;
    let paths = ["/shop/cart", "/shop/x", "/shop/y", "/shopping", "/b", "/c", "/d"];
    assert_eq!(server.get_statuses(&paths).await, [200, 200, 429, 200, 200, 200, 429]);
    assert_eq!(list_resources(&engine), ["/shop/cart", "all", "shop"]);
}

#[tokio::test]
async fn layer_on_nested_router_matches_full_path() {
    let engine = create_engine(&format!("{SHOP_GROUP}\n{SHOP_LIMIT}"));
    let api = Router::new().route("/a", get(async || "")).layer(ServerLayer::new(&engine));
    let server = start_server(Router::new().nest("/api", api)).await;
    assert_eq!(server.get_statuses(&["/api/a"; 2]).await, [200, 429]);
}

#[tokio::test]
async fn layer_inside_nested_service_uses_full_route_template() {
    let engine = create_engine("flow: [{resource: /api/a, count: 1}]");
    let api = Router::new().route("/a", get(async || "")).layer(ServerLayer::new(&engine));
    let server = start_server(Router::new().nest_service("/api", api)).await;
    assert_eq!(server.get_statuses(&["/api/a"; 2]).await, [200, 429]);
}

#[tokio::test]
async fn shadow_engine_counts_request_once_whichever_engine_defines_group() {
    for enforced_rules in ["[]", SHOP_GROUP] {
        let engine = Engine::builder().clock(&ManualClock::new()).shadow().build().unwrap();
        engine.load(decode_rules(enforced_rules));
        let shadow = engine.shadow().unwrap();
        shadow.load(decode_rules(&format!("{SHOP_GROUP}\n{SHOP_LIMIT}")));
        let server =
            start_server(Router::new().route("/api/a", get(async || "")).layer(ServerLayer::new(&engine))).await;
        assert_eq!(server.get_statuses(&["/api/a"; 5]).await, [200; 5]);
        let stats = shadow.resource("shop").stats();
        assert_eq!(stats.passed, 1);
        assert_eq!(stats.blocked(), 4);
    }
}

#[tokio::test]
async fn host_pattern_is_case_insensitive() {
    let server = start_limited_server("parseStrategy: 1, pattern: API.example.com", &[]).await;
    assert_eq!(send_header_values(&server, "host", &["api.example.com", "API.example.com"]).await, [true, false]);
}
