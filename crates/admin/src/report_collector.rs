//! Collects the contents of a report from the engine and the bindings.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use tidegate_datasource_core::{BindingStatus, RuleSync};
use tidegate_engine::{BreakerState, Engine, Reporter, ResourceReport, Second};

use crate::report::{BindingReport, BreakerReport, InstanceHealth, Report, Sample};
use crate::unix_time::to_unix_seconds;

/// Only this many samples are sent, those with the most permits. Even with names of the maximum length, the report
/// then stays well within its size limit.
const MAX_SAMPLES: usize = 2000;
const MAX_RESOURCE_NAME_BYTES: usize = 1024;

/// Reads the engine's per-second history. The engine records that history only while a reporter exists.
pub(crate) struct HistoryReader {
    reporter: Reporter,
    shadow_reporter: Option<Reporter>,
    /// A time in the first second that has not been reported.
    unreported_since: SystemTime,
}

impl HistoryReader {
    pub(crate) fn new(engine: &Engine) -> Self {
        Self {
            reporter: engine.reporter(),
            shadow_reporter: engine.shadow().map(Engine::reporter),
            unreported_since: SystemTime::now(),
        }
    }

    /// Adds the seconds that have ended since the previous call to `report`. Returns the circuit breakers that are
    /// not closed, sorted and without duplicates.
    fn read_history(&mut self, report: &mut Report) -> Vec<BreakerReport> {
        let now = self.reporter.now();
        let seconds = to_unix_seconds(self.unreported_since)..to_unix_seconds(now);
        self.unreported_since = now;

        // One pass over the resources collects both their samples and their circuit breakers.
        let mut breakers = Vec::new();
        report.samples = collect_samples(&self.reporter, &seconds, |resource| {
            for (_, state) in &resource.breakers {
                add_breaker(&mut breakers, &resource.name, None, *state);
            }
        });
        if let Some(shadow_reporter) = &self.shadow_reporter {
            report.shadow_samples = collect_samples(shadow_reporter, &seconds, |_| {});
        }
        for (rule, state) in self.reporter.policy_breakers() {
            add_breaker(&mut breakers, rule.resource().unwrap_or_default(), None, state);
        }
        for instance in self.reporter.instances() {
            for (_, state) in &instance.breakers {
                add_breaker(&mut breakers, &instance.service, Some(&instance.address), *state);
            }
        }
        breakers.sort_unstable();
        breakers.dedup();
        breakers
    }
}

/// Sets the time, the health and the samples of `report`. Without `history`, the report has no samples and no circuit
/// breakers.
pub(crate) fn fill_report(report: &mut Report, engine: &Engine, sync: &RuleSync, history: Option<&mut HistoryReader>) {
    let bindings = sync.status().bindings.into_iter().map(build_binding_report).collect();
    let quota_status = engine.quota_provider().map(|provider| provider.status());
    report.sent_at = to_unix_seconds(SystemTime::now());
    let breakers = match history {
        Some(history) => history.read_history(report),
        None => Vec::new(),
    };
    let health = InstanceHealth {
        bindings,
        breakers,
        is_clustered: quota_status.as_ref().is_some_and(|status| status.error.is_none()),
        cluster_error: quota_status.and_then(|status| status.error),
    };
    report.health = health.truncated();
}

fn build_binding_report(status: BindingStatus) -> BindingReport {
    BindingReport {
        name: status.name,
        source: status.source,
        state: status.state.name().to_owned(),
        revision: status.revision.map(|revision| revision.to_string()),
        from_snapshot: status.from_snapshot,
        error: status.error,
    }
}

/// Adds a circuit breaker to `breakers`, unless its `state` is closed.
fn add_breaker(breakers: &mut Vec<BreakerReport>, name: &str, instance_address: Option<&str>, state: BreakerState) {
    if state != BreakerState::Closed {
        breakers.push(BreakerReport {
            name: name.to_owned(),
            instance: instance_address.map(str::to_owned),
            is_half_open: instance_address.is_none() && state == BreakerState::HalfOpen,
        });
    }
}

/// Returns the largest samples in the range of Unix times `seconds`, and calls `visit_resource` for every resource.
fn collect_samples(
    reporter: &Reporter,
    seconds: &Range<u64>,
    mut visit_resource: impl FnMut(&ResourceReport),
) -> Vec<Sample> {
    let mut samples = Vec::new();
    for resource in reporter.iter_since(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.start)) {
        visit_resource(&resource);
        for second in &resource.seconds {
            if seconds.contains(&to_unix_seconds(second.start)) {
                samples.push(build_sample(&resource.name, second));
            }
        }
    }
    samples.sort_unstable_by_key(|sample| Reverse(sample.passed + sample.blocked));
    samples.truncate(MAX_SAMPLES);
    samples
}

fn build_sample(resource: &str, second: &Second) -> Sample {
    Sample {
        resource: resource[..resource.floor_char_boundary(MAX_RESOURCE_NAME_BYTES)].to_owned(),
        unix_seconds: to_unix_seconds(second.start),
        passed: second.stats.passed,
        blocked: second.stats.blocked(),
        failed: second.stats.failed,
        response_times: second
            .times
            .counts()
            .map(|(bucket, count)| (bucket, count.try_into().unwrap_or(u32::MAX)))
            .collect(),
    }
}
