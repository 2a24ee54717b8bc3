//! Applies an `instanceIsolation` policy to the instances of an upstream.

use std::fmt;
use std::sync::Arc;

use tidegate_rules::{BreakerPolicy, Rule};

use crate::circuit_breaker::breaker::CircuitBreaker;
use crate::context::EngineContext;
use crate::policies::permit::Permit;
use crate::policy_state::instances::{InstanceState, PolicyToken};

/// The `instanceIsolation` policy of a request, at the time when this value was created.
pub struct Isolation<'a> {
    pub(super) policy: &'a BreakerPolicy,
    pub(super) rule: &'a Arc<Rule>,
    pub(super) token: &'a Arc<PolicyToken>,
    pub(super) engine: &'a EngineContext,
    pub(super) now: u64,
}

impl Isolation<'_> {
    /// Admits the request through the circuit breaker of `instance`. Returns `None` if the instance is isolated.
    #[inline]
    pub fn try_admit(&self, instance: &InstanceState) -> Option<Permit> {
        let create_breaker = || {
            let name = format!("{}/{}", instance.service, instance.address()).into();
            CircuitBreaker::new(self.policy, name, self.rule, &self.engine.clock, &self.engine.breaker_change_sender)
        };
        instance.breakers.with_state(self.token, create_breaker, |breaker| Permit::from_breaker(breaker, self.now)).ok()
    }
}

impl fmt::Debug for Isolation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Isolation").field("policy", self.policy).finish_non_exhaustive()
    }
}
