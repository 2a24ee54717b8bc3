//! The kinds of check that can block a call.

use std::fmt;

/// The kind of check that blocked a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockKind {
    /// A flow rule.
    Flow,
    /// A degrade rule whose circuit breaker is open.
    Degrade,
    /// A hot-parameter rule.
    ParamFlow,
    /// A gateway flow rule.
    GwFlow,
    /// A system rule.
    System,
    /// An authority rule.
    Authority,
    /// A check added with [`EngineBuilder::check`](crate::EngineBuilder::check).
    Custom,
    /// ServiceComb's `circuitBreaker`, or `instanceIsolation` with `forceOpen`.
    CircuitBreaker,
    /// ServiceComb's `bulkhead` or `instanceBulkhead`.
    Bulkhead,
    /// ServiceComb's `rateLimiting` or `identifierRateLimiting`.
    RateLimiting,
}

impl BlockKind {
    /// Every kind, in declaration order.
    pub const ALL: &[Self] = &[
        Self::Flow,
        Self::Degrade,
        Self::ParamFlow,
        Self::GwFlow,
        Self::System,
        Self::Authority,
        Self::Custom,
        Self::CircuitBreaker,
        Self::Bulkhead,
        Self::RateLimiting,
    ];

    /// The name of the kind, such as `param-flow`, `bulkhead` or `custom`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Flow => "flow",
            Self::Degrade => "degrade",
            Self::ParamFlow => "param-flow",
            Self::GwFlow => "gw-flow",
            Self::System => "system",
            Self::Authority => "authority",
            Self::Custom => "custom",
            Self::CircuitBreaker => "circuit-breaker",
            Self::Bulkhead => "bulkhead",
            Self::RateLimiting => "rate-limiting",
        }
    }
}

impl fmt::Display for BlockKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
