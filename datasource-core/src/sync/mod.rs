//! Rule synchronization: from the document of each binding to the active rules, and edits back to the store.

mod aggregator;
pub(crate) mod binding;
mod fallback;
mod reconciler;
pub(crate) mod rule_sync;
pub(crate) mod snapshot;
pub(crate) mod start_error;
pub(crate) mod status;
mod sync_loop;
pub(crate) mod write_back;
