//! Rule synchronization, tested through the public API in virtual time.

#![allow(clippy::unwrap_used)]

mod fixture;
mod memory_source;
mod snapshot;
mod startup;
mod sync_loop;
mod write_back;
