//! The error for a call that a policy blocked.

use std::fmt;
use std::sync::Arc;

use tidegate_rules::Rule;

use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;

/// A policy has blocked a call. [`Call::record_block`](crate::Call::record_block) counts the block for a resource.
pub struct PolicyBlock {
    pub(crate) cause: BlockCause,
    pub(crate) rule: Arc<Rule>,
}

impl PolicyBlock {
    /// `retry_after_nanos` is 0 if waiting alone does not help.
    pub(crate) fn new(kind: BlockKind, rule: &Arc<Rule>, retry_after_nanos: u64) -> Self {
        Self { cause: BlockCause { retry_after_nanos, ..BlockCause::new(kind, 0) }, rule: Arc::clone(rule) }
    }

    /// The kind of the policy that blocked the call.
    pub fn kind(&self) -> BlockKind {
        self.cause.kind
    }

    /// The name of the policy that blocked the call.
    pub fn name(&self) -> &str {
        self.rule.resource().unwrap_or_default()
    }
}

impl fmt::Debug for PolicyBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PolicyBlock").field("kind", &self.kind()).field("name", &self.name()).finish()
    }
}
