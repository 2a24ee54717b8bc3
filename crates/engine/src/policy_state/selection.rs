//! The set of policies that apply to a call.

use tidegate_rules::Policy;

/// The kinds of policy. At most one policy of each kind applies to a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum PolicyKind {
    IdentifierRateLimit,
    RateLimit,
    CircuitBreaker,
    Bulkhead,
    InstanceIsolation,
    InstanceBulkhead,
    LoadBalance,
    Retry,
    TimeLimit,
    Cache,
}

impl PolicyKind {
    const COUNT: usize = Self::Cache as usize + 1;
    pub(super) const INBOUND: &[Self] =
        &[Self::IdentifierRateLimit, Self::RateLimit, Self::CircuitBreaker, Self::Bulkhead];
    pub(super) const OUTBOUND: &[Self] =
        &[Self::InstanceIsolation, Self::InstanceBulkhead, Self::LoadBalance, Self::Retry, Self::TimeLimit];
    pub(super) const COMMAND: &[Self] =
        &[Self::CircuitBreaker, Self::Bulkhead, Self::Retry, Self::TimeLimit, Self::Cache];

    /// Returns `None` for a definition that does not apply to calls itself, such as a match group.
    pub(super) fn from_policy(policy: &Policy) -> Option<Self> {
        Some(match policy {
            Policy::IdentifierRateLimiting(_) => Self::IdentifierRateLimit,
            Policy::RateLimiting(_) => Self::RateLimit,
            Policy::CircuitBreaker(_) => Self::CircuitBreaker,
            Policy::Bulkhead(_) => Self::Bulkhead,
            Policy::InstanceIsolation(_) => Self::InstanceIsolation,
            Policy::InstanceBulkhead(_) => Self::InstanceBulkhead,
            Policy::Loadbalance(_) => Self::LoadBalance,
            Policy::Retry(_) => Self::Retry,
            Policy::TimeLimiter(_) => Self::TimeLimit,
            Policy::Cache(_) => Self::Cache,
            _ => return None,
        })
    }
}

/// The index that means that no policy is selected. It is out of range for every list of policies.
const NO_POLICY: u32 = u32::MAX;

/// The index of the selected policy of each kind. A lower index has a higher priority.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct PolicySelection {
    indices: [u32; PolicyKind::COUNT],
    /// The index of the first retry policy whose match group lists the request's method.
    method_retry_index: u32,
}

impl PolicySelection {
    pub(crate) const NONE: Self = Self { indices: [NO_POLICY; _], method_retry_index: NO_POLICY };

    #[inline]
    pub(super) fn index(&self, kind: PolicyKind) -> usize {
        self.indices[kind as usize] as usize
    }

    pub(super) fn has_policy(&self, kind: PolicyKind) -> bool {
        self.indices[kind as usize] != NO_POLICY
    }

    pub(super) fn set_index(&mut self, kind: PolicyKind, index: usize) {
        self.indices[kind as usize] = index as u32;
    }

    /// Returns a selection of only the policies of `kinds`, or `None` if there is no such policy.
    pub(super) fn filter_kinds(&self, kinds: &[PolicyKind]) -> Option<Self> {
        let mut filtered = Self::NONE;
        for kind in kinds {
            filtered.indices[*kind as usize] = self.indices[*kind as usize];
        }
        (filtered != Self::NONE).then_some(filtered)
    }

    /// Marks the selected retry policy as belonging to a match group that lists methods.
    pub(super) fn with_retry_by_method(self) -> Self {
        Self { method_retry_index: self.indices[PolicyKind::Retry as usize], ..self }
    }

    /// Selects, for each kind, the policy of `self` or `other` that has the higher priority.
    #[inline]
    pub(super) fn merge(&mut self, other: &Self) {
        for (index, other_index) in self.indices.iter_mut().zip(other.indices) {
            *index = other_index.min(*index);
        }
        self.method_retry_index = self.method_retry_index.min(other.method_retry_index);
    }

    pub(crate) fn retries_by_method(&self) -> bool {
        self.method_retry_index == self.indices[PolicyKind::Retry as usize]
    }
}
