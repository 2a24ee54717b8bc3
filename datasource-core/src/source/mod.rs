//! The traits that a data source implements, their types, and an implementation in memory.

pub(crate) mod memory;
pub(crate) mod revision;
pub(crate) mod traits;
