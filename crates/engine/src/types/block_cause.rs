//! The error that a check returns when it blocks a call.

use crate::types::block_kind::BlockKind;
use crate::types::rule_id::RuleId;

/// Identifies the check that blocked a call.
#[derive(Clone, Copy)]
pub(crate) struct BlockCause {
    pub(crate) kind: BlockKind,
    /// The blocking rule or, for [`BlockKind::Custom`], the index of the custom check.
    pub(crate) rule_id: RuleId,
    /// The time until a retry can pass, or 0 if waiting alone does not help.
    pub(crate) retry_after_nanos: u64,
    /// Whether the decision is still pending: the caller must wait for a lease and then retry.
    pub(crate) awaits_lease: bool,
}

impl BlockCause {
    pub(crate) fn new(kind: BlockKind, rule_id: RuleId) -> Self {
        Self { kind, rule_id, retry_after_nanos: 0, awaits_lease: false }
    }

    /// Creates a request to wait for a lease of the flow rule `rule_id`.
    pub(crate) fn for_lease_wait(rule_id: RuleId) -> Self {
        Self { awaits_lease: true, ..Self::new(BlockKind::Flow, rule_id) }
    }

    /// Sets the retry delay to at least 1 ns, because 0 means that there is no delay to report.
    pub(crate) fn with_retry_after(self, nanos: u64) -> Self {
        Self { retry_after_nanos: nanos.max(1), ..self }
    }
}
