//! The instances of an upstream, and the selection of one for each attempt.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use tidegate_engine::Engine;
use tidegate_engine::policies::{Permit, Policies, RetryBudget};

use super::instance_list::{InstanceList, UpstreamInstance};
use super::order::{SearchOrder, find_by_hash, find_random, find_round_robin};
use super::selection::{InstanceAffinity, SelectError, SelectedInstance};
use super::state::BalancerState;

/// The instances of one service. `T` is the endpoint: the value that a transport needs to connect to an instance.
pub struct Upstream<T> {
    engine: Engine,
    service: Arc<str>,
    instance_list: ArcSwap<InstanceList<T>>,
    round_robin_cursor: AtomicUsize,
    retry_budget: RetryBudget,
}

impl<T> Upstream<T> {
    /// Creates an upstream with no instances.
    pub fn new(engine: &Engine, service: &str) -> Self {
        Self {
            engine: engine.clone(),
            service: service.into(),
            instance_list: ArcSwap::from_pointee(InstanceList::new(Vec::new())),
            round_robin_cursor: fastrand::usize(..1 << 16).into(),
            retry_budget: RetryBudget::default(),
        }
    }

    /// Replaces the instances with `endpoints`, which are pairs of an address and an endpoint.
    ///
    /// An instance whose address remains in the list keeps its state. The state of a removed instance is freed.
    pub fn set_instances(&self, endpoints: impl IntoIterator<Item = (String, T)>) {
        let old_list = self.instance_list.load();
        let existing_states: HashMap<_, _> =
            old_list.instances().iter().map(|instance| (instance.address(), &instance.state)).collect();
        let instances = endpoints.into_iter().map(|(address, endpoint)| {
            let state = match existing_states.get(address.as_str()) {
                Some(state) => Arc::clone(state),
                None => self.engine.create_instance_state(&self.service, &address),
            };
            Arc::new(UpstreamInstance { state, endpoint })
        });
        let new_list = InstanceList::new(instances.collect());
        // Build the ring before the swap, so that no request waits for it.
        if old_list.has_hash_ring() {
            new_list.get_or_build_hash_ring();
        }
        self.instance_list.store(Arc::new(new_list));
    }

    /// The retry budget that all requests to this upstream share.
    #[inline]
    pub(crate) fn retry_budget(&self) -> &RetryBudget {
        &self.retry_budget
    }

    pub(crate) fn has_unattempted_instance(&self, state: &BalancerState) -> bool {
        self.instance_list.load().instances().iter().any(|instance| !state.has_attempted(instance.id()))
    }

    /// Selects an instance that is not isolated for the next attempt, and records it in `state`.
    ///
    /// If all instances are isolated, it selects one of them, whose circuit breaker does not record the attempt.
    /// Dropping the future during the bulkhead wait releases the permit.
    ///
    /// # Errors
    ///
    /// Returns [`SelectError`] if the upstream has no instances, or if a policy blocks the attempt.
    #[inline]
    pub async fn select_instance(
        &self,
        policies: &Policies,
        state: &mut BalancerState,
        affinity: InstanceAffinity,
    ) -> Result<SelectedInstance<T>, SelectError> {
        policies.check_force_open().map_err(SelectError::Blocked)?;
        let mut selected = self.find_instance(policies, state, affinity).ok_or(SelectError::NoInstance)?;
        state.attempted_ids.push(selected.instance.id());
        policies
            .acquire_instance_bulkhead(&selected.instance.state, &mut selected.permit)
            .await
            .map_err(SelectError::Blocked)?;
        // Recheck `forceOpen`: the rules may have changed during the retry delay or the bulkhead wait.
        if state.attempted_ids.len() > 1 || selected.permit.has_waited() {
            self.engine.recheck_isolation(policies).map_err(SelectError::Blocked)?;
        }
        Ok(selected)
    }

    #[inline]
    fn find_instance(
        &self,
        policies: &Policies,
        state: &BalancerState,
        affinity: InstanceAffinity,
    ) -> Option<SelectedInstance<T>> {
        let list = self.instance_list.load();
        let isolation = policies.isolation();
        let pass_breaker = |instance: &UpstreamInstance<T>| match &isolation {
            Some(isolation) => isolation.try_admit(&instance.state),
            None => Some(Permit::default()),
        };
        let bypass_breaker = |_: &UpstreamInstance<T>| Some(Permit::default());

        if affinity == InstanceAffinity::Previous
            && let Some(previous_id) = state.attempted_ids.last()
            && let Some(instance) = list.instances().iter().find(|instance| instance.id() == *previous_id)
            && let Some(permit) = pass_breaker(instance)
        {
            return Some(SelectedInstance { instance: Arc::clone(instance), permit });
        }
        self.search_list(&list, state, pass_breaker).or_else(|| self.search_list(&list, state, bypass_breaker))
    }

    /// Returns the first instance for which `try_admit` returns a permit. Unattempted instances are searched first.
    #[inline]
    fn search_list(
        &self,
        list: &InstanceList<T>,
        state: &BalancerState,
        try_admit: impl Fn(&UpstreamInstance<T>) -> Option<Permit>,
    ) -> Option<SelectedInstance<T>> {
        let unattempted = self.search_in_order(list, state.search_order(), |instance| {
            if state.has_attempted(instance.id()) { None } else { try_admit(instance) }
        });
        if unattempted.is_some() || state.attempted_ids.is_empty() {
            return unattempted;
        }
        self.search_in_order(list, state.search_order(), |instance| {
            if state.has_attempted(instance.id()) { try_admit(instance) } else { None }
        })
    }

    /// Returns the first instance in `order` for which `try_admit` returns a permit.
    #[inline]
    fn search_in_order(
        &self,
        list: &InstanceList<T>,
        order: SearchOrder,
        try_admit: impl Fn(&UpstreamInstance<T>) -> Option<Permit>,
    ) -> Option<SelectedInstance<T>> {
        let instances = list.instances();
        if instances.is_empty() {
            return None;
        }
        let try_select = |index: usize| {
            let instance = &instances[index];
            let permit = try_admit(instance)?;
            Some(SelectedInstance { instance: Arc::clone(instance), permit })
        };
        match order {
            SearchOrder::RoundRobin => find_round_robin(&self.round_robin_cursor, instances.len(), try_select),
            SearchOrder::Random => find_random(instances.len(), try_select),
            SearchOrder::ConsistentHash { key_hash } => {
                find_by_hash(list.get_or_build_hash_ring(), key_hash, instances.len(), try_select)
            }
        }
    }
}

impl<T> fmt::Debug for Upstream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upstream").field("service", &self.service).finish_non_exhaustive()
    }
}
