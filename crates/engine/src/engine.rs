//! The public handle to an engine.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use tidegate_rules::RuleSet;
use tokio::sync::broadcast;

use crate::call::Call;
use crate::circuit_breaker::state::BreakerChange;
use crate::context::EngineContext;
use crate::policies::call_policies::Policies;
use crate::policy_state::instances::InstanceState;
use crate::policy_state::matcher::Target;
use crate::policy_state::policy_block::PolicyBlock;
use crate::policy_state::selection::{PolicyKind, PolicySelection};
use crate::registry::Registry;
use crate::reporter::Reporter;
use crate::resource::{KeepAlive, Resource};
use crate::types::host::HostReading;
use crate::types::quota::QuotaProvider;

/// Admits or blocks calls according to the rules that were last loaded. Clones are cheap and share all state.
#[derive(Clone)]
pub struct Engine(Arc<EngineInner>);

/// Behind one `Arc`, so that cloning an engine updates one reference count even if it has a shadow.
struct EngineInner {
    registry: Arc<Registry>,
    /// The handle for `registry.shadow`.
    shadow: Option<Engine>,
    keep_alive: Option<KeepAlive>,
}

impl Engine {
    pub(crate) fn from_parts(context: EngineContext, shadow: Option<Self>) -> Self {
        let shadow_registry = shadow.as_ref().map(|shadow| Arc::clone(shadow.registry()));
        Self(Arc::new(EngineInner {
            registry: Arc::new(Registry::new(context, shadow_registry)),
            shadow,
            keep_alive: None,
        }))
    }

    /// Returns a handle on the same engine that shares the ownership of `value`, as do its clones and its resources.
    /// A gate uses it to keep the rules up to date for as long as any handle can make a call.
    #[doc(hidden)]
    pub fn with_keep_alive(&self, value: KeepAlive) -> Self {
        let shadow = self.0.shadow.as_ref().map(|shadow| shadow.with_keep_alive(Arc::clone(&value)));
        Self(Arc::new(EngineInner { registry: Arc::clone(self.registry()), shadow, keep_alive: Some(value) }))
    }

    #[inline]
    fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }

    /// Replaces all rules atomically, without delaying any call. Counters are preserved, and so are the
    /// tokens, the warm-up state, the queue and the circuit breaker of every unchanged rule.
    pub fn load(&self, rules: RuleSet) {
        self.registry().load_rules(rules);
    }

    /// The active rules.
    pub fn rules(&self) -> RuleSet {
        self.registry().rules().index.rule_set.clone()
    }

    /// A number that increases whenever [`rules`](Self::rules) may have changed.
    pub fn version(&self) -> u64 {
        self.registry().rules().version
    }

    /// Returns a handle to the resource `name`. Store the handle: it is the fastest way to enter a call,
    /// and it stays valid across swaps.
    pub fn resource(&self, name: &str) -> Resource {
        Resource::new(Arc::clone(self.registry()), name, self.0.keep_alive.clone())
    }

    /// Creates a call to the resource `name`, for names that are not known in advance.
    #[inline]
    pub fn call<'a>(&'a self, name: &'a str) -> Call<'a> {
        Call::from_name(self.registry(), name)
    }

    /// Whether a call to `name` should go through the engine even if the name comes from unverified input.
    /// That is the case if the resource exists, a rule or a custom check applies to it, or the resource table is full.
    pub fn is_guarded(&self, name: &str) -> bool {
        self.registry().is_guarded(name) || self.shadow().is_some_and(|shadow| shadow.is_guarded(name))
    }

    /// Calls `visit_group` with the name of each `gw-api-group` that `path` belongs to.
    ///
    /// # Errors
    ///
    /// Stops at the first error of `visit_group`, and returns that error.
    #[inline]
    pub fn for_each_api_group<E>(&self, path: &str, visit_group: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        self.registry().rules().index.api_groups.for_each_group(path, visit_group)
    }

    /// The second engine that [`EngineBuilder::shadow`](crate::EngineBuilder::shadow) creates. Load the
    /// rules to evaluate into that engine.
    pub fn shadow(&self) -> Option<&Self> {
        self.0.shadow.as_ref()
    }

    /// The provider that was passed to [`EngineBuilder::quota_provider`](crate::EngineBuilder::quota_provider).
    #[inline]
    #[doc(hidden)]
    pub fn quota_provider(&self) -> Option<&dyn QuotaProvider> {
        self.registry().engine.quota_provider.as_deref()
    }

    /// The engine's time, in nanoseconds since the Unix epoch. Adjustments of the wall clock do not affect it.
    pub fn now(&self) -> u64 {
        self.registry().engine.clock.now()
    }

    /// Creates a reporter. The engine records history and histograms until the last reporter is dropped.
    pub fn reporter(&self) -> Reporter {
        Reporter::new(Arc::clone(self.registry()))
    }

    /// Subscribes to all later state changes of circuit breakers. A receiver that is more than 1,024 changes
    /// behind gets a lag error.
    pub fn breaker_changes(&self) -> broadcast::Receiver<BreakerChange> {
        self.registry().engine.breaker_change_sender.subscribe()
    }

    /// Whether an active system rule reads the CPU usage or the load average.
    pub fn needs_host_readings(&self) -> bool {
        self.registry().rules().system_check.needs_host_readings()
            || self.shadow().is_some_and(Self::needs_host_readings)
    }

    /// Sets the host metrics that system rules read. Before the first reading, those limits block no call.
    pub fn set_host_reading(&self, reading: HostReading) {
        self.registry().engine.host_metrics.store_reading(reading);
        if let Some(shadow) = self.shadow() {
            shadow.set_host_reading(reading);
        }
    }

    /// Returns the policies of an inbound request, or `None` if it has none.
    ///
    /// `read_origin` returns the calling service. It is called only if a match group has a `serviceName`.
    #[inline]
    #[doc(hidden)]
    pub fn inbound_policies<'a>(
        &self,
        target: Target<'_>,
        read_origin: impl FnOnce() -> Option<Cow<'a, str>>,
    ) -> Option<Policies> {
        let rules = self.registry().rules();
        let matcher = &rules.policies.inbound_matcher;
        if matcher.is_empty() {
            return None;
        }
        let origin = if matcher.reads_service { read_origin() } else { None };
        let selection = matcher.select_policies(&Target { service: origin.as_deref().or(target.service), ..target });
        (selection != PolicySelection::NONE).then_some(Policies { rules, selection })
    }

    /// Returns the policies of an outbound request.
    #[inline]
    #[doc(hidden)]
    pub fn outbound_policies(&self, target: Target<'_>) -> Policies {
        let rules = self.registry().rules();
        Policies { selection: rules.policies.outbound_matcher.select_policies(&target), rules }
    }

    /// Creates the state of the instance of `service` at `address`.
    #[doc(hidden)]
    pub fn create_instance_state(&self, service: &Arc<str>, address: &str) -> Arc<InstanceState> {
        self.registry().instances.create_instance(service, address)
    }

    /// Rechecks `forceOpen` of the isolation policy in `policies` against the current rules.
    ///
    /// # Errors
    ///
    /// Returns a [`PolicyBlock`] if the current version of that policy has `forceOpen`.
    #[doc(hidden)]
    pub fn recheck_isolation(&self, policies: &Policies) -> Result<(), PolicyBlock> {
        let Some(selected_policy) = policies.get(PolicyKind::InstanceIsolation) else { return Ok(()) };
        let rules = self.registry().rules();
        match rules.policies.find_by_key(selected_policy.rule) {
            Some(current_policy) => current_policy.check_force_open(),
            None => Ok(()),
        }
    }
}

/// An engine equals only its clones.
impl PartialEq for Engine {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.registry(), other.registry())
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("rules", &self.registry().rules().index.rule_set.len()).finish_non_exhaustive()
    }
}
