//! Commands: arbitrary work that runs under the ServiceComb policies and the Sentinel rules of one name.

mod admission;
pub(crate) mod cached;
mod context;
pub(crate) mod error;
pub(crate) mod execution;
pub(crate) mod handle;
mod permits;
mod result_cache;
mod single_flight;
pub(crate) mod work;
