//! Metrics in the OpenMetrics text format. The engine's limit on the number of resources bounds the label values.

use std::collections::HashMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use tidegate_datasource_core::{BindingStatus, State};
use tidegate_engine::{BlockKind, BreakerState, Reporter, ResourceReport};

use crate::cluster_status::{ClusterStatus, ConnectionState, EnforcementScope};
use crate::dashboard_status::DashboardStatus;
use crate::state::AdminState;

struct Metric {
    /// The name without the prefix `tidegate_`.
    name: &'static str,
    metric_type: MetricType,
    help: &'static str,
}

impl Metric {
    const fn counter(name: &'static str, help: &'static str) -> Self {
        Self { name, metric_type: MetricType::Counter, help }
    }

    const fn gauge(name: &'static str, help: &'static str) -> Self {
        Self { name, metric_type: MetricType::Gauge, help }
    }
}

/// All metrics, in the order of the output.
const METRICS: &[Metric] = &[
    Metric::counter("passed", "Permits of admitted calls"),
    Metric::counter("blocked", "Permits of blocked calls, by the kind of rule"),
    Metric::counter("completed", "Calls that completed with success or failure"),
    Metric::counter("failed", "Calls that completed with failure"),
    Metric::gauge("in_flight", "Calls that were admitted and have not ended"),
    Metric::counter("response_seconds", "Sum of the response times of completed calls"),
    Metric::gauge("response_p99_seconds", "99th percentile of the response time over the last minute"),
    Metric::gauge("breaker_state", "State of a circuit breaker: 0 closed, 1 open, 2 half-open"),
    Metric::gauge("policy_breaker_state", "State of a ServiceComb circuitBreaker: 0 closed, 1 open, 2 half-open"),
    Metric::gauge("instances", "Instances of an upstream service"),
    Metric::gauge("instance_isolated", "1 for an upstream instance whose circuit breaker is not closed"),
    Metric::gauge("cluster_connected", "1 while limits are shared through Redis"),
    Metric::gauge("cluster_instances", "Live instances of the namespace"),
    Metric::counter("cluster_requests", "Requests to Redis"),
    Metric::gauge("cluster_rules", "Rules in cluster mode, by where they are enforced"),
    Metric::counter("shadow_passed", "Permits of calls that the shadow rules would have admitted"),
    Metric::counter("shadow_blocked", "Permits of calls that the shadow rules would have blocked"),
    Metric::gauge("binding_state", "1 for the current state of the binding"),
    Metric::gauge("binding_rules", "Active rules of the binding"),
    Metric::gauge("binding_age_seconds", "Time since the last response from the store"),
    Metric::gauge("binding_snapshot_failing", "1 while the snapshot of the binding cannot be read or written"),
    Metric::counter("binding_reloads", "Documents applied"),
    Metric::counter("binding_refusals", "Documents rejected"),
    Metric::counter("dashboard_edits", "Edits from the Sentinel Dashboard"),
];

#[derive(Debug)]
struct Sample {
    /// Pairs of a label's name and its value.
    labels: Vec<(&'static str, String)>,
    value: f64,
}

/// The samples of one scrape.
#[derive(Debug, Default)]
struct Scrape {
    samples_by_metric: HashMap<&'static str, Vec<Sample>>,
}

pub(crate) fn render_metrics(state: &AdminState) -> String {
    let mut scrape = Scrape::default();
    let now = state.reporter.now();
    for report in state.reporter.iter_since(now) {
        scrape.add_resource_samples(&report);
    }
    if let Some(shadow_reporter) = &state.shadow_reporter {
        for report in shadow_reporter.iter_since(now) {
            scrape.add_sample("shadow_passed", &[("resource", &report.name)], report.totals.passed as f64);
            scrape.add_blocked_samples("shadow_blocked", &report);
        }
    }
    scrape.add_policy_breaker_samples(&state.reporter);
    scrape.add_upstream_samples(&state.reporter);
    if let Some(cluster) = ClusterStatus::from_engine(&state.engine) {
        scrape.add_cluster_samples(&cluster);
    }
    for binding in state.sync.status().bindings {
        scrape.add_binding_samples(&binding);
    }
    if let Some(dashboard) = state.dashboard_status() {
        scrape.add_dashboard_samples(&dashboard);
    }

    let mut registry = Registry::with_prefix("tidegate");
    registry.register_collector(Box::new(scrape));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}

fn encode_breaker_state(state: BreakerState) -> f64 {
    match state {
        BreakerState::Closed => 0.0,
        BreakerState::Open => 1.0,
        BreakerState::HalfOpen => 2.0,
    }
}

impl Scrape {
    fn add_sample(&mut self, metric: &'static str, labels: &[(&'static str, &str)], value: f64) {
        let labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        self.samples_by_metric.entry(metric).or_default().push(Sample { labels, value });
    }

    fn add_resource_samples(&mut self, report: &ResourceReport) {
        let resource_label = ("resource", &*report.name);
        let totals = &report.totals;
        self.add_sample("passed", &[resource_label], totals.passed as f64);
        self.add_sample("completed", &[resource_label], totals.completed as f64);
        self.add_sample("failed", &[resource_label], totals.failed as f64);
        self.add_sample("in_flight", &[resource_label], totals.in_flight as f64);
        self.add_blocked_samples("blocked", report);
        self.add_sample("response_seconds", &[resource_label], totals.total_time.as_secs_f64());
        if let Some(p99) = report.p99() {
            self.add_sample("response_p99_seconds", &[resource_label], p99.as_secs_f64());
        }
        for (index, (_, state)) in report.breakers.iter().enumerate() {
            let number = (index + 1).to_string();
            self.add_sample("breaker_state", &[resource_label, ("breaker", &number)], encode_breaker_state(*state));
        }
    }

    /// Adds a sample only for the kinds of rule that have blocked a call. Otherwise most series would be zero.
    fn add_blocked_samples(&mut self, metric: &'static str, report: &ResourceReport) {
        for &kind in BlockKind::ALL {
            let blocked_count = report.totals.blocked_by(kind);
            if blocked_count > 0 {
                self.add_sample(metric, &[("resource", &report.name), ("kind", kind.name())], blocked_count as f64);
            }
        }
    }

    fn add_policy_breaker_samples(&mut self, reporter: &Reporter) {
        for (rule, state) in reporter.policy_breakers() {
            let policy_label = ("policy", rule.resource().unwrap_or_default());
            self.add_sample("policy_breaker_state", &[policy_label], encode_breaker_state(state));
        }
    }

    fn add_upstream_samples(&mut self, reporter: &Reporter) {
        for instances in reporter.instances().chunk_by(|left, right| left.service == right.service) {
            let service_label = ("service", &*instances[0].service);
            self.add_sample("instances", &[service_label], instances.len() as f64);
            for instance in instances {
                for policy in instance.isolated_by() {
                    let labels = [service_label, ("instance", &instance.address), ("policy", policy)];
                    self.add_sample("instance_isolated", &labels, 1.0);
                }
            }
        }
    }

    fn add_cluster_samples(&mut self, cluster: &ClusterStatus) {
        self.add_sample("cluster_connected", &[], f64::from(cluster.state == ConnectionState::Connected));
        self.add_sample("cluster_instances", &[], cluster.instance_count as f64);
        self.add_sample("cluster_requests", &[], cluster.request_count as f64);
        for &scope in EnforcementScope::ALL {
            let rule_count = cluster.rules.iter().filter(|rule| rule.scope == scope).count();
            self.add_sample("cluster_rules", &[("enforced", scope.name())], rule_count as f64);
        }
    }

    fn add_binding_samples(&mut self, binding: &BindingStatus) {
        let binding_label = ("binding", binding.name.as_str());
        for &state in State::ALL.iter() {
            let labels = [binding_label, ("state", state.name())];
            self.add_sample("binding_state", &labels, f64::from(state == binding.state));
        }
        self.add_sample("binding_rules", &[binding_label], binding.rules as f64);
        self.add_sample("binding_snapshot_failing", &[binding_label], f64::from(binding.snapshot_error.is_some()));
        self.add_sample("binding_reloads", &[binding_label], binding.reloads as f64);
        self.add_sample("binding_refusals", &[binding_label], binding.rejections as f64);
        if let Some(last_success) = binding.last_success {
            let age = last_success.elapsed().unwrap_or_default();
            self.add_sample("binding_age_seconds", &[binding_label], age.as_secs_f64());
        }
    }

    fn add_dashboard_samples(&mut self, dashboard: &DashboardStatus) {
        self.add_sample("dashboard_edits", &[("outcome", "accepted")], dashboard.edits_accepted as f64);
        self.add_sample("dashboard_edits", &[("outcome", "refused")], dashboard.edits_rejected as f64);
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for Metric { name, metric_type, help } in METRICS {
            let Some(samples) = self.samples_by_metric.get(name) else { continue };
            let mut family_encoder = encoder.encode_descriptor(name, help, None, *metric_type)?;
            for Sample { labels, value } in samples {
                let mut sample_encoder = family_encoder.encode_family(labels)?;
                match metric_type {
                    MetricType::Counter => sample_encoder.encode_counter::<NoLabelSet, _, f64>(value, None)?,
                    _ => sample_encoder.encode_gauge(value)?,
                }
            }
        }
        Ok(())
    }
}
