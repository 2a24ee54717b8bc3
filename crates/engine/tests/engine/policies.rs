//! ServiceComb policies: selection, swaps, rate limits and bulkheads.

use std::borrow::Cow;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tidegate_engine::policies::Target;
use tidegate_engine::{BreakerState, Engine, GatewayRequest, Resource, Verdict};
use tidegate_rules::RequestPart;
use tokio::task::JoinSet;

use crate::fixture::{EngineFixture, poll_once};

/// A request in which every header and parameter has the same optional value.
struct UniformRequest<'a>(Option<&'a str>);

impl GatewayRequest for UniformRequest<'_> {
    fn part(&self, _: RequestPart, _: &str) -> Option<Cow<'_, [u8]>> {
        self.0.map(|value| value.as_bytes().into())
    }
}

#[test]
fn swap_preserves_unchanged_policies_and_in_flight_calls() {
    let format_policies = |open_millis: u32, max_concurrent_calls: u32| {
        format!(
            "servicecomb:
  circuitBreaker: {{x: {{minimumNumberOfCalls: 1, waitDurationInOpenState: {open_millis}}}}}
  bulkhead: {{x: {{maxConcurrentCalls: {max_concurrent_calls}}}}}"
        )
    };
    let engine = EngineFixture::new(&format_policies(1000, 5));
    let in_flight_permit = engine.try_admit_by_policies("x").unwrap();
    engine.try_admit_by_policies("x").unwrap().record(Verdict::Failure);
    engine.swap_rules(&format_policies(1000, 1));
    assert_eq!(engine.reporter().policy_breakers()[0].1, BreakerState::Open);
    engine.swap_rules(&format_policies(2000, 1));
    assert_eq!(engine.reporter().policy_breakers()[0].1, BreakerState::Closed);
    assert!(engine.try_admit_by_policies("x").is_none());
    drop(in_flight_permit);
    engine.swap_rules(&format_policies(3000, 1));
    assert!(engine.try_admit_by_policies("x").is_some());
}

/// Returns a document with one match group and one `timeLimiter` for each pair of a matcher and an order. The timeout
/// in milliseconds equals the order, so it identifies the selected policy.
fn format_time_limiters(matchers: &[(String, u64)]) -> String {
    let mut groups = String::new();
    let mut limiters = String::new();
    for (matcher, order) in matchers {
        groups += &format!("g{order}: {{matches: [{matcher}]}}, ");
        limiters += &format!("g{order}: {{order: {order}, timeoutDuration: {order}}}, ");
    }
    format!("servicecomb: {{matchGroup: {{{groups}}}, timeLimiter: {{{limiters}}}}}")
}

#[test]
fn matching_policy_with_lowest_order_applies_for_any_number_of_groups() {
    const MATCHERS: [(&str, u64); 8] = [
        ("{apiPath: {exact: /a}}", 1),
        ("{apiPath: {prefix: /a, suffix: z}}", 2),
        ("{apiPath: {contains: mid}, method: [POST]}", 3),
        ("{headers: {age: {compare: '>=18'}}}", 4),
        ("{queries: {q: {prefix: ab}}}", 5),
        ("{serviceName: stock}", 6),
        ("{customMatcher: {customMatcherHandler: x}}", 7),
        ("{apiPath: {prefix: /}, serviceName: orders}", 8),
    ];
    for unrelated_group_count in [0, 50] {
        let mut matchers = Vec::new();
        for index in 0..unrelated_group_count {
            matchers.push((format!("{{apiPath: {{prefix: /unrelated{index}}}}}"), 100 + index));
        }
        for (matcher, order) in MATCHERS.into_iter().rev() {
            matchers.push((matcher.to_owned(), order));
        }
        let engine = EngineFixture::new(&format_time_limiters(&matchers));
        let assert_selected = |method, path, service, value, expected_order: Option<u64>| {
            let request = UniformRequest(value);
            let policies = engine.outbound_policies(Target { method, path, service: Some(service), request: &request });
            assert_eq!(policies.timeout(), expected_order.map(Duration::from_millis), "{method} {path}");
        };
        assert_selected("GET", "/a", "orders", None, Some(1));
        assert_selected("GET", "/abz", "orders", Some("18"), Some(2));
        assert_selected("POST", "/amid", "orders", None, Some(3));
        assert_selected("GET", "/amid", "orders", Some("18.0"), Some(4));
        assert_selected("GET", "/é", "orders", Some("abc"), Some(5));
        assert_selected("GET", "/b", "stock", Some("17"), Some(6));
        assert_selected("GET", "/b", "orders", Some("NaN"), Some(8));
        assert_selected("GET", "/A", "other", None, None);
    }
}

#[test]
fn policy_applies_only_to_listed_services() {
    for (services, should_apply) in [("shop", true), ("other, shop:2", true), ("shop:1", false), ("sho", false)] {
        let document = format!("servicecomb: {{bulkhead: {{x: {{maxConcurrentCalls: 0, services: '{services}'}}}}}}");
        let engine = EngineFixture::from_builder(Engine::builder().app("shop:2"), &document);
        assert_eq!(engine.try_admit_by_policies("x").is_none(), should_apply, "{services}");
    }
}

#[tokio::test(start_paused = true)]
async fn identifier_rate_limit_applies_per_fixed_period_and_per_value() {
    let engine = EngineFixture::new(
        "servicecomb:
  matchGroup: {all: {matches: [{apiPath: {prefix: /}}]}}
  identifierRateLimiting: {all: {identifier: user, rate: 2, timeoutDuration: 1000}}",
    );
    // Returns the wait in milliseconds, or `None` if the request is blocked.
    let measure_wait = async |user| {
        let request = UniformRequest(user);
        let target = Target { method: "GET", path: "/", service: Some("orders"), request: &request };
        let started_at = tokio::time::Instant::now();
        let result = engine.inbound_policies(target, || None).unwrap().admit(Some(&request)).await;
        result.ok().map(|_| started_at.elapsed().as_millis())
    };
    for _ in 0..2 {
        assert_eq!(measure_wait(Some("a")).await, Some(0));
    }
    engine.advance_clock(400);
    for expected_wait in [Some(600), Some(600), None] {
        assert_eq!(measure_wait(Some("a")).await, expected_wait);
    }
    for user in [Some("b"), None, None, None] {
        assert_eq!(measure_wait(user).await, Some(0));
    }
    engine.advance_clock(1600);
    assert_eq!(measure_wait(Some("a")).await, Some(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn bulkhead_enforces_limit_across_threads_and_loses_no_wakeup() {
    static IN_FLIGHT_COUNT: AtomicU32 = AtomicU32::new(0);

    async fn make_calls(resource: Resource) {
        for call_index in 0..500 {
            let policies = resource.policies();
            // A cancelled waiter must forward its wakeup to the next waiter.
            if call_index % 7 == 0 {
                drop(poll_once(policies.admit(None)));
            }
            let _permit = policies.admit(None).await.unwrap();
            assert!(IN_FLIGHT_COUNT.fetch_add(1, SeqCst) < 3);
            tokio::task::yield_now().await;
            IN_FLIGHT_COUNT.fetch_sub(1, SeqCst);
        }
    }

    let engine = EngineFixture::new("servicecomb: {bulkhead: {x: {maxConcurrentCalls: 3, maxWaitDuration: 20S}}}");
    let tasks: JoinSet<()> = (0..12).map(|_| make_calls(engine.resource("x"))).collect();
    tasks.join_all().await;
}
