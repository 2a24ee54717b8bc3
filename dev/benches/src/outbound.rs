//! The `outbound` group: commands and the client layer, with history enabled.

use std::convert::Infallible;
use std::sync::Mutex;

use axum::body::Body;
use axum::http::{Request, Response, Uri};
use tidegate::middleware::{ClientLayer, Commands};
use tidegate_datasource_core::Instance;
use tidegate_engine::{Engine, Reporter};
use tidegate_rules::Decoder;
use tower::{Layer, Service, ServiceExt, service_fn};
use tower_resilience::bulkhead::BulkheadLayer;
use tower_resilience::circuitbreaker::CircuitBreakerLayer;

use crate::measure::{Benchmark, create_loop_benchmark, measure_medians, print_table_header};
use crate::support::poll_once;

struct EngineFixture {
    engine: Engine,
    /// The engine records history while a reporter exists.
    _reporter: Reporter,
}

impl EngineFixture {
    /// `policies` is the content of the `servicecomb` mapping, in YAML flow style.
    fn from_policies(policies: &str) -> Self {
        let engine = Engine::new();
        engine.load(Decoder::new().decode(format!("servicecomb: {{{policies}}}").as_bytes()).unwrap().rules);
        let reporter = engine.reporter();
        Self { engine, _reporter: reporter }
    }

    /// Loads `group_count` match groups, each with instance isolation and retry. The group `g7` is always among them.
    fn from_group_count(group_count: usize) -> Self {
        let mut match_groups = String::new();
        let mut default_policies = String::new();
        for index in 8 - group_count.min(8)..group_count.max(8) {
            match_groups += &format!("g{index}: {{matches: [{{apiPath: {{prefix: /g{index}/}}}}]}}, ");
            default_policies += &format!("g{index}: {{}}, ");
        }
        Self::from_policies(&format!(
            "matchGroup: {{{match_groups}}}, instanceIsolation: {{{default_policies}}}, retry: {{{default_policies}}}"
        ))
    }

    fn create_client_layer(&self, instance_count: u16) -> ClientLayer {
        let layer = ClientLayer::new(&self.engine, "orders");
        let instances: Vec<_> = (1..=instance_count).map(|port| Instance::new("10.0.0.7", port).unwrap()).collect();
        layer.set_instances(&instances);
        layer
    }
}

pub(crate) fn run_group() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let _runtime_guard = runtime.enter();
    measure_commands();
    measure_client_layer();
}

fn measure_commands() {
    let basic_policies = "circuitBreaker: {sms: {slidingWindowType: COUNT_BASED}}, bulkhead: {sms: {}}";
    let all_policies =
        format!("{basic_policies}, retry: {{sms: {{}}}}, timeLimiter: {{sms: {{}}}}, cache: {{sms: {{}}}}");
    let fixtures = [basic_policies, &all_policies].map(EngineFixture::from_policies);
    let [basic_command, full_command] =
        fixtures.each_ref().map(|fixture| Commands::new(&fixture.engine).command("sms"));
    let echo_input = |input: usize| std::future::ready(Ok::<_, Infallible>(input));

    let bulkhead = BulkheadLayer::builder().max_concurrent_calls(1000).reject_when_full().build().unwrap();
    let circuit_breaker = CircuitBreakerLayer::builder().sliding_window_size(100).build().unwrap();
    let resilience_service = Mutex::new(circuit_breaker.layer(bulkhead.layer(service_fn(echo_input))));

    let [resilience_ns, basic_ns, full_ns, cached_ns] = measure_medians([
        create_loop_benchmark(1, |iteration| {
            let mut service = resilience_service.lock().unwrap();
            assert!(poll_once(async { service.ready().await?.call(iteration).await }).is_ok());
        }),
        create_loop_benchmark(1, |iteration| assert!(poll_once(basic_command.run(|| echo_input(iteration))).is_ok())),
        create_loop_benchmark(1, |iteration| assert!(poll_once(full_command.run(|| echo_input(iteration))).is_ok())),
        create_loop_benchmark(1, |iteration| {
            assert!(poll_once(full_command.call(|| echo_input(iteration)).cached("key").run()).is_ok());
        }),
    ]);
    print_table_header(&["A command", "ns", "tower-resilience", "faster by"]);
    println!("| Breaker and bulkhead | {basic_ns:.0} | {resilience_ns:.0} | {:.1}x |", resilience_ns / basic_ns);
    println!("| With retry and a time limit too | {full_ns:.0} | | |");
    println!("| A cached result | {cached_ns:.0} | | |");
}

fn measure_client_layer() {
    let [one_group, many_groups] = [1, 500].map(EngineFixture::from_group_count);
    let rows = [
        ("3 instances", one_group.create_client_layer(3)),
        ("1,000 instances", one_group.create_client_layer(1000)),
        (
            "1,000 instances by consistent hashing",
            one_group.create_client_layer(1000).hash_by(|request| Some(request.path.into())),
        ),
        ("3 instances and 500 match groups", many_groups.create_client_layer(3)),
    ];
    let [few_instances, many_instances, consistent_hashing, many_match_groups] =
        rows.each_ref().map(|(_, layer)| create_request_benchmark(layer.layer(service_fn(handle_request))));
    let baseline = create_request_benchmark(service_fn(handle_request));
    let [baseline_ns, durations_ns @ ..] =
        measure_medians([baseline, few_instances, many_instances, consistent_hashing, many_match_groups]);

    print_table_header(&["The client layer, with isolation and retry", "ns", "added"]);
    println!("| No layer | {baseline_ns:.0} | |");
    for ((label, _), duration_ns) in rows.iter().zip(durations_ns) {
        println!("| {label} | {duration_ns:.0} | {:.0} |", duration_ns - baseline_ns);
    }
}

fn create_request_benchmark<S, B>(client: S) -> Benchmark<'static>
where
    S: Service<Request<Body>, Response = Response<B>, Error: std::fmt::Debug> + Send + 'static,
{
    const URI_COUNT: usize = 1024;
    let client = Mutex::new(client);
    let uris: Vec<Uri> = (0..URI_COUNT).map(|id| format!("http://orders/g7/orders/{id}").parse().unwrap()).collect();
    create_loop_benchmark(1, move |iteration| {
        let uri = &uris[iteration % URI_COUNT];
        let request = Request::get(uri).header("accept", "text/plain").body(Body::empty()).unwrap();
        assert_eq!(poll_once(client.lock().unwrap().call(request)).unwrap().status(), 200);
    })
}

/// The service below the layer. It responds immediately, with no I/O.
async fn handle_request<B>(request: Request<B>) -> Result<Response<()>, Infallible> {
    std::hint::black_box(&request);
    Ok(Response::new(()))
}
