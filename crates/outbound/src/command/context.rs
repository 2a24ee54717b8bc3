//! The state that a command's executions share.

use std::fmt;
use std::sync::Arc;

use tidegate_engine::Resource;

use super::result_cache::ResultCaches;
use super::single_flight::FlightTable;

#[derive(Clone, Debug)]
pub(super) struct CommandContext {
    /// The Sentinel resource, whose name is the command name.
    pub(super) resource: Resource,
    pub(super) cache_state: Arc<CacheState>,
}

/// The cached results and the running executions of all commands that one `Commands` has created.
#[derive(Default)]
pub(super) struct CacheState {
    pub(super) result_caches: ResultCaches,
    pub(super) flights: FlightTable,
}

impl fmt::Debug for CacheState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CacheState").finish_non_exhaustive()
    }
}
