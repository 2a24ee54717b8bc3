//! Selects the instance for each attempt of an outbound request.
//!
//! This module is public only for this crate's integration tests.

mod hash_ring;
mod instance_list;
mod order;
pub(crate) mod selection;
pub(crate) mod state;
pub(crate) mod upstream;

pub use selection::{InstanceAffinity, SelectError, SelectedInstance};
pub use state::BalancerState;
pub use upstream::Upstream;
