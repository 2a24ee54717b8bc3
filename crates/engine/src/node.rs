//! An element of the resource table.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;

use crate::plan::Plan;
use crate::stats::counter::Counter;

/// A name, and the plan that was last compiled or resolved for it.
pub(crate) struct Node {
    pub(crate) name: Arc<str>,
    pub(crate) plan: ArcSwap<Plan>,
    pub(crate) kind: NodeKind,
}

pub(crate) enum NodeKind {
    /// A resource with its own state.
    Resource {
        counter: Arc<Counter>,
        /// Whether the resource counts towards `max_resources`. If not, it is in the table only because
        /// a rule names it.
        has_slot: AtomicBool,
        /// Whether its rule was removed while the table was full. The node then acts as an `OverflowHandle`.
        is_evicted: AtomicBool,
    },
    /// The state that all names beyond `max_resources` share or, with a `pattern`, that those matching it share.
    Overflow { counter: Arc<Counter>, pattern: Option<Box<str>> },
    /// A handle for a name beyond `max_resources`. It uses the plan of another node.
    OverflowHandle,
}

impl Node {
    pub(crate) fn counter(&self) -> Option<&Arc<Counter>> {
        match &self.kind {
            NodeKind::Resource { counter, .. } | NodeKind::Overflow { counter, .. } => Some(counter),
            NodeKind::OverflowHandle => None,
        }
    }
}
