//! The states of a circuit breaker, and the event for a state change.

use std::sync::Arc;

use tidegate_rules::Rule;

/// The state of a circuit breaker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BreakerState {
    /// Calls pass, and their outcomes are counted.
    #[default]
    Closed,
    /// Calls are blocked until the rule's open duration has elapsed.
    Open,
    /// Probes are testing the resource, and other calls are blocked.
    HalfOpen,
}

/// A state change of a circuit breaker. See [`Engine::breaker_changes`](crate::Engine::breaker_changes).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BreakerChange {
    /// What the circuit breaker guards: a resource, a policy's name, or `SERVICE/ADDRESS` for an instance.
    pub resource: Arc<str>,
    /// The rule that configures the circuit breaker.
    pub rule: Arc<Rule>,
    /// The previous state.
    pub from: BreakerState,
    /// The new state.
    pub to: BreakerState,
}
