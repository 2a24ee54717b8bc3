//! The builder for one call, and its admission.

use std::fmt;
use std::sync::Arc;

use arc_swap::Guard;

use crate::admission::{Admission, admit_call};
use crate::blocked::Blocked;
use crate::checks::check_context::QueueMode;
use crate::entry::{Entry, Reservation};
use crate::lease_wait::LeaseWait;
use crate::node::Node;
use crate::plan::Plan;
use crate::policy_state::policy_block::PolicyBlock;
use crate::registry::Registry;
use crate::types::arg::Arg;
use crate::types::call_info::CallInfo;
use crate::types::gateway_request::GatewayRequest;

/// A call that has not requested admission yet.
#[must_use = "a call does nothing until it is entered or run"]
#[derive(Clone, Copy)]
pub struct Call<'a> {
    registry: &'a Registry,
    /// `None` for a call by name, which looks up its node on admission.
    node: Option<&'a Node>,
    info: CallInfo<'a>,
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn from_name(registry: &'a Registry, name: &'a str) -> Self {
        Self { registry, node: None, info: CallInfo::new(name) }
    }

    #[inline]
    pub(crate) fn from_node(registry: &'a Registry, node: &'a Node, info: CallInfo<'a>) -> Self {
        Self { registry, node: Some(node), info }
    }

    /// Sets the calling application, for `limitApp` and authority rules. An empty `origin` means no origin.
    #[inline]
    pub fn origin(mut self, origin: &'a str) -> Self {
        self.info.origin = (!origin.is_empty()).then_some(origin);
        self
    }

    /// Sets the entry point through which the call reached this service, for rules with the chain strategy.
    /// An empty `entrance` means no entrance.
    #[inline]
    pub fn entrance(mut self, entrance: &'a str) -> Self {
        self.info.entrance = (!entrance.is_empty()).then_some(entrance);
        self
    }

    /// Sets the arguments that hot-parameter rules read.
    #[inline]
    pub fn args(mut self, args: &'a [Arg<'a>]) -> Self {
        self.info.args = args;
        self
    }

    /// Makes the call acquire `count` permits instead of one.
    #[inline]
    pub fn count(mut self, count: u32) -> Self {
        self.info.count = count;
        self
    }

    /// Marks the call as inbound, so that system rules count it and apply to it.
    #[inline]
    pub fn inbound(mut self) -> Self {
        self.info.inbound = true;
        self
    }

    /// Marks the call as having arrived over the network. If it has no origin, authority rules, and no other
    /// rules, then use the origin `anonymous`, so that the call does not pass every allowlist.
    #[inline]
    pub fn remote(mut self) -> Self {
        self.info.remote = true;
        self
    }

    /// Sets the request that gateway rules with a `paramItem` read.
    #[inline]
    #[doc(hidden)]
    pub fn request(mut self, request: &'a dyn GatewayRequest) -> Self {
        self.info.request = Some(request);
        self
    }

    /// Lets [`reserve`](Self::reserve) request a wait if this instance has no token for a rule in cluster mode.
    /// See [`LeaseWait`].
    #[inline]
    #[doc(hidden)]
    pub fn leasing(mut self, lease_wait: &LeaseWait) -> Self {
        self.info.lease_miss_action = lease_wait.lease_miss_action();
        self
    }

    /// Checks whether a call made with [`leasing`](Self::leasing) would have to wait for a lease. Does not
    /// admit or count the call.
    ///
    /// # Errors
    ///
    /// Returns a [`Blocked`] that [awaits a lease](Blocked::awaits_lease) if the call would have to wait.
    #[doc(hidden)]
    pub fn check_lease(self) -> Result<(), Blocked> {
        let plan = self.load_plan();
        let Some(flows) = plan.flow_checks() else { return Ok(()) };
        let result = flows.check_leases(&self.info, plan.rules.engine.clock.now());
        result.map_err(|cause| Blocked { plan, cause, policy: None })
    }

    /// Admits the call without waiting.
    ///
    /// # Errors
    ///
    /// Returns [`Blocked`] if a rule or a custom check blocks the call. A call that a queueing rule would
    /// delay is blocked too, and takes no slot in the queue.
    #[inline]
    pub fn try_enter(self) -> Result<Entry, Blocked> {
        self.request_admission(QueueMode::Block).map(|admission| admission.entry)
    }

    /// Admits the call, and leaves any wait in a queue to the caller.
    ///
    /// # Errors
    ///
    /// Returns [`Blocked`] if a rule or a custom check blocks the call. After [`leasing`](Self::leasing),
    /// the error may instead be a request to [wait for a lease](Blocked::awaits_lease).
    #[inline(always)]
    pub fn reserve(self) -> Result<Reservation, Blocked> {
        self.request_admission(QueueMode::Wait)
            .map(|Admission { entry, wait_nanos }| Reservation::new(entry, wait_nanos))
    }

    /// Counts the call as blocked by a ServiceComb policy, and converts `policy_block` to a [`Blocked`].
    #[doc(hidden)]
    pub fn record_block(self, policy_block: PolicyBlock) -> Blocked {
        let PolicyBlock { cause, rule } = policy_block;
        let plan = self.load_plan();
        let now = plan.rules.engine.clock.now();
        plan.advance_history(now);
        plan.counter.record_block(cause.kind, self.info.count, now);
        Blocked { plan, cause, policy: Some(rule) }
    }

    #[inline(always)]
    fn load_plan(&self) -> Guard<Arc<Plan>> {
        match self.node {
            Some(node) => self.registry.load_plan(node),
            None => self.registry.load_plan_by_name(self.info.resource),
        }
    }

    #[inline(always)]
    pub(crate) fn request_admission(&self, queue_mode: QueueMode) -> Result<Admission, Blocked> {
        admit_call(self.registry, self.load_plan(), &self.info, queue_mode)
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.fmt(f)
    }
}
