//! The equivalent rules and calls in `sentinel-core`.

use std::sync::Arc;

use sentinel_core::{EntryBuilder, circuitbreaker, flow, hotspot};

pub(crate) fn create_flow_rule(resource: &str, threshold: f64) -> Arc<flow::Rule> {
    Arc::new(flow::Rule { resource: resource.to_owned(), threshold, ..Default::default() })
}

pub(crate) fn load_breaker_and_hot_parameter(resource: &str, limit: u64) {
    circuitbreaker::load_rules(vec![Arc::new(circuitbreaker::Rule {
        resource: resource.to_owned(),
        strategy: circuitbreaker::BreakerStrategy::ErrorRatio,
        retry_timeout_ms: 10_000,
        min_request_amount: 5,
        stat_interval_ms: 1000,
        threshold: 0.5,
        ..Default::default()
    })]);
    hotspot::load_rules(vec![Arc::new(hotspot::Rule {
        resource: resource.to_owned(),
        metric_type: hotspot::MetricType::QPS,
        threshold: limit,
        duration_in_sec: 1,
        params_max_capacity: 10_000,
        ..Default::default()
    })]);
}

/// Enters and exits `resource`, and returns whether the call passed.
pub(crate) fn call_resource(resource: &str, argument: Option<&String>) -> bool {
    let entry = EntryBuilder::new(resource.to_owned()).with_args(argument.map(|value| vec![value.clone()])).build();
    entry.map(|entry| entry.exit()).is_ok()
}
