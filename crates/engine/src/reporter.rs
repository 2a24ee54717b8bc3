//! Reads the statistics of all resources.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tidegate_rules::Rule;

use crate::circuit_breaker::state::BreakerState;
use crate::node::Node;
use crate::plan::Plan;
use crate::policy_state::instances::InstanceReport;
use crate::registry::Registry;
use crate::stats::call_stats::{Second, Stats};
use crate::stats::histogram::Histogram;
use crate::stats::history::HistoryReading;
use crate::types::clock::SECOND;

/// Reads statistics. History and histograms are recorded only while a reporter exists, and are retained
/// only for resources that have had a call within the last minute.
///
/// ```
/// # use std::time::Duration;
/// # let clock = tidegate_engine::ManualClock::new();
/// # let engine = tidegate_engine::Engine::builder().clock(&clock).build()?;
/// let reporter = engine.reporter();
/// drop(engine.call("search").try_enter()?);
/// clock.advance(Duration::from_secs(1));
/// let search = &reporter.resources()[0];
/// assert_eq!((&*search.name, search.seconds[0].stats.passed), ("search", 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reporter {
    registry: Arc<Registry>,
}

/// The statistics of one resource.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResourceReport {
    /// The name of the resource. The names beyond the engine's `max_resources` are reported together as
    /// `(other)`, and those that match a regex are also reported as `(other) REGEX`.
    pub name: Arc<str>,
    /// The totals since the resource was first used.
    pub totals: Stats,
    /// The seconds with activity among the last 60 finished seconds, oldest first.
    pub seconds: Vec<Second>,
    /// The sum of the last 60 finished seconds, even if fewer seconds were requested.
    pub minute: Stats,
    minute_response_times: Histogram,
    /// The state of the circuit breaker of each degrade rule.
    pub breakers: Vec<(Arc<Rule>, BreakerState)>,
}

impl ResourceReport {
    /// The 99th percentile of the response times in the last [`minute`](Self::minute).
    pub fn p99(&self) -> Option<Duration> {
        self.minute_response_times.quantile(0.99)
    }
}

impl Reporter {
    pub(crate) fn new(registry: Arc<Registry>) -> Self {
        registry.swap_rules(|rules| rules.reporter_count += 1);
        Self { registry }
    }

    /// Returns a report for every resource that has been used, sorted by name.
    pub fn resources(&self) -> Vec<ResourceReport> {
        let mut reports: Vec<_> = self.iter().collect();
        reports.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        reports
    }

    /// Like [`resources`](Self::resources), but creates the reports lazily and in arbitrary order.
    /// A report with one minute of history takes about 10 KiB.
    pub fn iter(&self) -> impl Iterator<Item = ResourceReport> {
        self.iter_since(SystemTime::UNIX_EPOCH)
    }

    /// Like [`iter`](Self::iter), but includes only the seconds that start at or after `since`.
    pub fn iter_since(&self, since: SystemTime) -> impl Iterator<Item = ResourceReport> {
        let clock = &self.registry.engine.clock;
        let now = clock.now();
        let wall_offset_seconds = clock.wall_offset_seconds();
        let nodes = self.registry.list_nodes();
        nodes.into_iter().map(move |node| self.create_report(&node, since, now, wall_offset_seconds))
    }

    /// Creates the report of `node`, and discards its history if the resource is idle.
    fn create_report(&self, node: &Node, since: SystemTime, now: u64, wall_offset_seconds: i64) -> ResourceReport {
        let plan = self.registry.load_plan(node);
        let mut reading = HistoryReading::default();
        if let Some(history) = plan.history() {
            reading = history.read_since(since, &plan.counter, now, wall_offset_seconds);
            if history.is_idle(&plan.counter) {
                self.registry.discard_history(node, &plan);
            }
        }
        let breakers = read_breaker_states(&plan);
        ResourceReport {
            name: Arc::clone(&node.name),
            totals: plan.counter.read_stats(),
            seconds: reading.seconds,
            minute: reading.minute.stats,
            minute_response_times: reading.minute.response_times,
            breakers,
        }
    }

    /// Returns the state of each of ServiceComb's `circuitBreaker` policies.
    pub fn policy_breakers(&self) -> Vec<(Arc<Rule>, BreakerState)> {
        self.registry.rules().policies.breakers().map(|breaker| (Arc::clone(&breaker.rule), breaker.state())).collect()
    }

    /// Returns a report for each instance of each upstream, sorted by service and address.
    pub fn instances(&self) -> Vec<InstanceReport> {
        self.registry.instances.create_reports()
    }

    /// The engine's time, shifted by any adjustment of the wall clock since the engine was built.
    pub fn now(&self) -> SystemTime {
        let clock = &self.registry.engine.clock;
        let epoch_nanos = clock.now().saturating_add_signed(clock.wall_offset_seconds() * SECOND as i64);
        SystemTime::UNIX_EPOCH + Duration::from_nanos(epoch_nanos)
    }
}

fn read_breaker_states(plan: &Plan) -> Vec<(Arc<Rule>, BreakerState)> {
    let Some(checks) = &plan.checks else { return Vec::new() };
    let index = &plan.rules.index;
    checks.degrades.iter().map(|check| (Arc::clone(index.rule(check.rule_id)), check.breaker.state())).collect()
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.registry.swap_rules(|rules| rules.reporter_count -= 1);
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").finish_non_exhaustive()
    }
}
