//! The circuit breakers and bulkheads of each instance of an upstream.

use std::fmt;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tidegate_rules::Rule;

use crate::circuit_breaker::breaker::CircuitBreaker;
use crate::circuit_breaker::state::BreakerState;
use crate::policy_state::semaphore::Semaphore;

/// Identifies a policy by the address of its `Arc`. Dropping it invalidates the policy's state in all instances.
pub(crate) struct PolicyToken;

/// The circuit breakers and bulkheads of one instance. Reports include the instance until this value is dropped.
pub struct InstanceState {
    pub(crate) service: Arc<str>,
    address: Arc<str>,
    pub(crate) breakers: PerPolicy<CircuitBreaker>,
    pub(crate) semaphores: PerPolicy<Semaphore>,
}

impl InstanceState {
    /// The instance's `host:port`.
    #[inline]
    pub fn address(&self) -> &str {
        &self.address
    }

    fn create_report(&self) -> InstanceReport {
        let entries = self.breakers.0.lock();
        let live_breakers = entries.iter().filter(|entry| entry.is_live()).map(|entry| &entry.state);
        InstanceReport {
            service: Arc::clone(&self.service),
            address: Arc::clone(&self.address),
            breakers: live_breakers.map(|breaker| (Arc::clone(&breaker.rule), breaker.state())).collect(),
        }
    }
}

impl fmt::Debug for InstanceState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InstanceState").field("address", &self.address).finish_non_exhaustive()
    }
}

/// The state of one instance for each policy under which it has received a request.
pub(crate) struct PerPolicy<S>(Mutex<Vec<PolicyEntry<S>>>);

struct PolicyEntry<S> {
    token: Weak<PolicyToken>,
    state: Arc<S>,
}

impl<S> PolicyEntry<S> {
    fn is_live(&self) -> bool {
        self.token.strong_count() > 0
    }
}

impl<S> PerPolicy<S> {
    /// Calls `read_state` with the state for `token`, which `create_state` provides on first use.
    #[inline]
    pub(crate) fn with_state<R>(
        &self,
        token: &Arc<PolicyToken>,
        create_state: impl FnOnce() -> Arc<S>,
        read_state: impl FnOnce(&Arc<S>) -> R,
    ) -> R {
        let mut entries = self.0.lock();
        if let Some(entry) = entries.iter().find(|entry| std::ptr::eq(entry.token.as_ptr(), Arc::as_ptr(token))) {
            return read_state(&entry.state);
        }
        entries.retain(PolicyEntry::is_live);
        let entry = entries.push_mut(PolicyEntry { token: Arc::downgrade(token), state: create_state() });
        read_state(&entry.state)
    }
}

/// The instances of all upstreams, for reports.
#[derive(Default)]
pub(crate) struct InstanceTable(Mutex<Vec<Weak<InstanceState>>>);

impl InstanceTable {
    pub(crate) fn create_instance(&self, service: &Arc<str>, address: &str) -> Arc<InstanceState> {
        let instance = Arc::new(InstanceState {
            service: Arc::clone(service),
            address: address.into(),
            breakers: PerPolicy(Mutex::default()),
            semaphores: PerPolicy(Mutex::default()),
        });
        let mut instances = self.0.lock();
        // Pruning only before a reallocation keeps the amortized cost for each instance constant.
        if instances.len() == instances.capacity() {
            instances.retain(|instance| instance.strong_count() > 0);
            let live_count = instances.len();
            instances.reserve(live_count);
        }
        instances.push(Arc::downgrade(&instance));
        instance
    }

    /// Returns a report for each live instance, sorted by service and address.
    pub(crate) fn create_reports(&self) -> Vec<InstanceReport> {
        let mut reports: Vec<_> =
            self.0.lock().iter().filter_map(Weak::upgrade).map(|instance| instance.create_report()).collect();
        reports.sort_by(|left, right| (&left.service, &left.address).cmp(&(&right.service, &right.address)));
        reports
    }
}

/// The state of one instance of an upstream.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InstanceReport {
    /// The name of the upstream.
    pub service: Arc<str>,
    /// The instance's `host:port`.
    pub address: Arc<str>,
    /// The state of the instance's circuit breaker for each isolation policy under which it has received a request.
    pub breakers: Vec<(Arc<Rule>, BreakerState)>,
}

impl InstanceReport {
    /// The names of the policies whose circuit breaker for this instance is not closed.
    pub fn isolated_by(&self) -> impl Iterator<Item = &str> {
        self.breakers.iter().filter(|(_, state)| *state != BreakerState::Closed).filter_map(|(rule, _)| rule.resource())
    }
}
