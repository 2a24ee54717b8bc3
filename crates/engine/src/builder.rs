//! The construction of an engine.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use tokio::sync::broadcast;

use crate::context::{CustomCheck, EngineConfig, EngineContext};
use crate::engine::Engine;
use crate::stats::inbound::InboundStats;
use crate::types::call_info::CallInfo;
use crate::types::clock::{Clock, ManualClock};
use crate::types::host::HostMetrics;
use crate::types::quota::QuotaProvider;
use crate::value_cache::SlotBudget;

const MAX_BUCKET_COUNT: u32 = 100;
const MIN_COLD_FACTOR: u32 = 2;
/// All regex rules together track at most this many times `max_values` values.
const REGEX_BUDGET_FACTOR: usize = 50;
const BREAKER_CHANGE_CAPACITY: usize = 1024;

/// Configures an [`Engine`].
#[must_use]
#[derive(Clone, Debug)]
pub struct EngineBuilder {
    config: EngineConfig,
    clock: Option<ManualClock>,
    custom_checks: Vec<CustomCheck>,
    has_shadow: bool,
    app: String,
    quota_provider: Option<Arc<dyn QuotaProvider>>,
}

/// The error for an invalid setting of an [`EngineBuilder`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The value of [`EngineBuilder::buckets`] exceeds 100 or does not divide 1000.
    #[error("the window cannot have {0} buckets; use a number up to 100 that divides 1000, such as 2 or 10")]
    Buckets(u32),
    /// The value of [`EngineBuilder::cold_factor`] is less than 2.
    #[error("the cold factor must be at least 2, not {0}")]
    ColdFactor(u32),
}

impl Engine {
    /// Creates an engine with the default settings and no rules.
    pub fn new() -> Self {
        Self::builder().build_unchecked()
    }

    /// Returns a builder with the default settings.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl Default for EngineBuilder {
    fn default() -> Self {
        Self {
            config: EngineConfig { bucket_count: 10, cold_factor: 3, max_resources: 10_000, max_values: 10_000 },
            clock: None,
            custom_checks: Vec::new(),
            has_shadow: false,
            app: String::new(),
            quota_provider: None,
        }
    }
}

impl EngineBuilder {
    /// Sets the number of buckets in the one-second sliding window. The default is 10. Java uses 2, which
    /// admits up to twice the limit within one second.
    pub fn buckets(mut self, bucket_count: u32) -> Self {
        self.config.bucket_count = bucket_count;
        self
    }

    /// Sets the factor by which a cold warm-up rule divides its rate. The default is 3.
    pub fn cold_factor(mut self, factor: u32) -> Self {
        self.config.cold_factor = factor;
        self
    }

    /// Sets how many resources that no rule names get their own state. The default is 10,000. Further
    /// names share one state for each regex that they match.
    pub fn max_resources(mut self, resource_count: usize) -> Self {
        self.config.max_resources = resource_count;
        self
    }

    /// Sets how many argument values or origins one rule tracks for one resource. The default is 10,000.
    ///
    /// The number is multiplied by the rule's period in seconds, up to 20. Infrequent values are evicted
    /// for new ones. Regex rules, over all their resources, track at most 50 times `value_count` values.
    pub fn max_values(mut self, value_count: usize) -> Self {
        self.config.max_values = value_count;
        self
    }

    /// Sets the name of this service, as `name` or `name:version`, for the ServiceComb policies that list
    /// their `services`.
    pub fn app(mut self, app: impl Into<String>) -> Self {
        self.app = app.into();
        self
    }

    /// Shares the limits of QPS rules in cluster mode with other instances, through `provider`.
    #[doc(hidden)]
    pub fn quota_provider(mut self, provider: impl QuotaProvider) -> Self {
        self.quota_provider = Some(Arc::new(provider));
        self
    }

    /// Makes the engine read the time from `clock` instead of the system clock.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.clock = Some(clock.clone());
        self
    }

    /// Adds a custom check, which blocks a call if `predicate` returns false. The check runs for every call
    /// that authority and system rules admit, before any other rule consumes a permit for the call.
    ///
    /// ```
    /// let engine = tidegate_engine::Engine::builder().check("has origin", |call| call.origin.is_some()).build()?;
    /// assert_eq!(engine.call("export").try_enter().unwrap_err().check(), Some("has origin"));
    /// # Ok::<(), tidegate_engine::BuildError>(())
    /// ```
    pub fn check(
        mut self,
        name: impl Into<String>,
        predicate: impl Fn(&CallInfo<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.custom_checks.push(CustomCheck { name: name.into(), predicate: Arc::new(predicate) });
        self
    }

    /// Adds a [shadow](Engine::shadow): a second engine with the same settings and its own rules. The shadow
    /// receives every call and counts as if its rules were enforced, but never blocks or delays a call.
    pub fn shadow(mut self) -> Self {
        self.has_shadow = true;
        self
    }

    /// Checks the settings without building an engine.
    ///
    /// # Errors
    ///
    /// Returns the [`BuildError`] that [`build`](Self::build) would return.
    pub fn validate(&self) -> Result<(), BuildError> {
        let EngineConfig { bucket_count, cold_factor, .. } = self.config;
        if bucket_count > MAX_BUCKET_COUNT || !1000_u32.is_multiple_of(bucket_count) {
            return Err(BuildError::Buckets(bucket_count));
        }
        if cold_factor < MIN_COLD_FACTOR {
            return Err(BuildError::ColdFactor(cold_factor));
        }
        Ok(())
    }

    /// Builds an engine with no rules.
    ///
    /// # Errors
    ///
    /// Returns a [`BuildError`] if the bucket count or the cold factor is invalid.
    pub fn build(self) -> Result<Engine, BuildError> {
        self.validate()?;
        Ok(self.build_unchecked())
    }

    fn build_unchecked(self) -> Engine {
        let shadow = self.has_shadow.then(|| self.build_shadow());
        let regex_slots = self.config.max_values.saturating_mul(REGEX_BUDGET_FACTOR);
        let context = EngineContext {
            clock: self.clock.map_or_else(Clock::from_system, Clock::Manual),
            config: self.config,
            custom_checks: self.custom_checks,
            has_shadow: self.has_shadow,
            hasher: Default::default(),
            regex_budget: SlotBudget::new(AtomicUsize::new(regex_slots)),
            inbound_stats: InboundStats::new(self.config.bucket_count),
            host_metrics: HostMetrics::default(),
            app: self.app,
            quota_provider: self.quota_provider,
            breaker_change_sender: broadcast::Sender::new(BREAKER_CHANGE_CAPACITY),
        };
        Engine::from_parts(context, shadow)
    }

    fn build_shadow(&self) -> Engine {
        Self { custom_checks: Vec::new(), has_shadow: false, quota_provider: None, ..self.clone() }.build_unchecked()
    }
}
