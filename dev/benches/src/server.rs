//! The `server` group: the server layer and `#[guard]`, with history enabled.

use std::sync::Mutex;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use axum::routing::get;
use tidegate::middleware::ServerLayer;
use tidegate_engine::{Blocked, Engine};
use tidegate_rules::{ApiGroup, FlowRule, PathMatch, PathPredicate, Rule, RuleSet};
use tower::Service;
use tower::layer::util::Identity;
use tower_governor::GovernorLayer;
use tower_governor::governor::GovernorConfigBuilder;
use tower_governor::key_extractor::GlobalKeyExtractor;

use crate::measure::{Benchmark, create_loop_benchmark, measure_medians, print_table_header};
use crate::support::{HIGH_LIMIT, poll_once};

const ROUTE: &str = "/g3/users/{id}";

pub(crate) fn run_group() {
    let engines = [0, 5, 500].map(create_engine);
    let _reporters = engines.each_ref().map(Engine::reporter);
    measure_layers(&engines);
    measure_guard_attribute(&engines[0]);
}

/// Creates an engine with a rule on the route, and `group_count` API groups. Only the group `g3` matches the request.
fn create_engine(group_count: usize) -> Engine {
    let flow_rules = [ROUTE, "g3", "guarded"].map(|resource| FlowRule::qps(resource, HIGH_LIMIT.into()).into());
    let engine = Engine::new();
    engine.load(RuleSet::new((0..group_count).map(create_api_group).chain(flow_rules)).unwrap());
    engine
}

fn create_api_group(index: usize) -> Rule {
    let (pattern, match_strategy) = match index % 4 {
        0 => (format!("/g{index}/users/7"), PathMatch::Exact),
        1 => (format!(r"/g{index}/users/\d+"), PathMatch::Regex),
        2 => (format!("/*/g{index}/**"), PathMatch::Prefix),
        _ => (format!("/g{index}/**"), PathMatch::Prefix),
    };
    Rule::from(ApiGroup {
        api_name: format!("g{index}"),
        predicate_items: vec![PathPredicate { pattern, match_strategy }],
    })
}

/// `engines` have 0, 5 and 500 API groups.
fn measure_layers(engines: &[Engine; 3]) {
    let create_router = || Router::new().route(ROUTE, get(async || "user"));
    let [no_groups, few_groups, many_groups] =
        engines.each_ref().map(|engine| create_request_benchmark(create_router().layer(ServerLayer::new(engine))));
    let governor_config = GovernorConfigBuilder::default()
        .key_extractor(GlobalKeyExtractor)
        .period(Duration::from_nanos(1))
        .burst_size(HIGH_LIMIT)
        .finish()
        .unwrap();
    let governor = create_request_benchmark(create_router().layer(GovernorLayer::new(governor_config)));
    let identity = create_request_benchmark(create_router().layer(Identity::new()));
    let baseline = create_request_benchmark(create_router());
    let [baseline_ns, durations_ns @ ..] =
        measure_medians([baseline, identity, governor, no_groups, few_groups, many_groups]);

    print_table_header(&["An in-process axum request", "ns", "added"]);
    println!("| No layer | {baseline_ns:.0} | |");
    let labels = [
        "A layer that does nothing",
        "`tower_governor`",
        "Tidegate",
        "Tidegate with 5 API groups",
        "Tidegate with 500 API groups",
    ];
    for (label, duration_ns) in labels.iter().zip(durations_ns) {
        println!("| {label} | {duration_ns:.0} | {:.0} |", duration_ns - baseline_ns);
    }
}

/// Creates a benchmark that sends a request through `router` in this process, and reads the whole response body.
fn create_request_benchmark(router: Router) -> Benchmark<'static> {
    let router = Mutex::new(router.with_state::<()>(()));
    create_loop_benchmark(1, move |_| {
        let response =
            poll_once(router.lock().unwrap().call(Request::get("/g3/users/7").body(Body::empty()).unwrap())).unwrap();
        assert!(response.status() == 200 && poll_once(to_bytes(response.into_body(), 16)).unwrap() == "user");
    })
}

#[tidegate::guard("guarded")]
fn echo_guarded(input: usize) -> Result<usize, Blocked> {
    Ok(input)
}

#[tidegate::guard("guarded")]
async fn echo_guarded_async(input: usize) -> Result<usize, Blocked> {
    Ok(input)
}

fn measure_guard_attribute(engine: &Engine) {
    tidegate::install(engine).unwrap();
    let resource = engine.resource("guarded");
    let [try_enter_ns, sync_guard_ns, run_ns, async_guard_ns] = measure_medians([
        create_loop_benchmark(1, |_| assert!(resource.try_enter().is_ok())),
        create_loop_benchmark(1, |iteration| assert!(echo_guarded(iteration).is_ok())),
        create_loop_benchmark(1, |iteration| {
            assert!(poll_once(resource.run(async { Ok::<_, ()>(iteration) })).is_ok())
        }),
        create_loop_benchmark(1, |iteration| assert!(poll_once(echo_guarded_async(iteration)).is_ok())),
    ]);
    let sync_ratio = sync_guard_ns / try_enter_ns;
    let async_ratio = async_guard_ns / run_ns;
    print_table_header(&["`#[guard]`", "ns", "a handle", "of that"]);
    println!("| A function, beside `try_enter` | {sync_guard_ns:.1} | {try_enter_ns:.1} | {sync_ratio:.2}x |");
    println!("| An async function, beside `run` | {async_guard_ns:.1} | {run_ns:.1} | {async_ratio:.2}x |");
}
