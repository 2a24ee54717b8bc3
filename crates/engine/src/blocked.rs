//! The error for a blocked call.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::Guard;
use tidegate_rules::Rule;

use crate::plan::Plan;
use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::quota::Quota;

/// The error for a call that a rule, a policy or a custom check has blocked.
pub struct Blocked {
    /// Keeps the rule alive without updating a reference count that other threads share.
    pub(crate) plan: Guard<Arc<Plan>>,
    pub(crate) cause: BlockCause,
    /// The ServiceComb policy that blocked the call. It may belong to another version of the rules than `plan`.
    pub(crate) policy: Option<Arc<Rule>>,
}

impl Blocked {
    /// The kind of check that blocked the call.
    pub fn kind(&self) -> BlockKind {
        self.cause.kind
    }

    /// The rule or policy that blocked the call, or `None` if a custom check blocked it.
    pub fn rule(&self) -> Option<&Rule> {
        match &self.policy {
            Some(policy) => Some(policy),
            None if self.kind() == BlockKind::Custom => None,
            None => Some(self.plan.rules.index.rule(self.cause.rule_id)),
        }
    }

    /// The name of the custom check that blocked the call, if one did.
    pub fn check(&self) -> Option<&str> {
        let custom_checks = &self.plan.rules.engine.custom_checks;
        (self.kind() == BlockKind::Custom).then(|| custom_checks[self.cause.rule_id as usize].name.as_str())
    }

    /// The time during which a retry would be blocked too. It is `None` if waiting alone does not help,
    /// as with an authority rule, a limit of 0, or a concurrency limit.
    pub fn retry_after(&self) -> Option<Duration> {
        (self.cause.retry_after_nanos > 0).then(|| Duration::from_nanos(self.cause.retry_after_nanos))
    }

    /// Whether this error is a request to wait for a lease, instead of a final decision. Only a call made
    /// with [`Call::leasing`](crate::Call::leasing) gets such a request.
    #[inline]
    pub fn awaits_lease(&self) -> bool {
        self.cause.awaits_lease
    }

    /// The quota whose lease the call must wait for.
    pub(crate) fn awaited_quota(&self) -> Option<&dyn Quota> {
        if !self.awaits_lease() {
            return None;
        }
        self.plan.rules.index.quotas.get(&self.cause.rule_id).map(|quota| &**quota)
    }
}

impl Clone for Blocked {
    fn clone(&self) -> Self {
        Self { plan: Guard::from_inner(Arc::clone(&self.plan)), cause: self.cause, policy: self.policy.clone() }
    }
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The text omits the rule's limits and lists, because it is often sent in a response.
        match (self.check(), self.rule().and_then(Rule::resource)) {
            (Some(check), _) => write!(f, "blocked by the check {check:?}"),
            (_, Some(resource)) => write!(f, "blocked by the {} rule of {resource:?}", self.kind()),
            _ => write!(f, "blocked by a {} rule", self.kind()),
        }
    }
}

impl fmt::Debug for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Blocked")
            .field("kind", &self.kind())
            .field("rule", &self.rule())
            .field("retry_after", &self.retry_after())
            .finish()
    }
}

impl std::error::Error for Blocked {}
