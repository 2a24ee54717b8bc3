//! The input and the results of an instance selection.

use std::fmt;
use std::sync::Arc;

use tidegate_engine::policies::{Permit, PolicyBlock};

use super::instance_list::UpstreamInstance;

/// Which instance an attempt prefers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceAffinity {
    /// An instance that the request has not attempted.
    Unattempted,
    /// The instance of the previous attempt, if it is still listed and is not isolated.
    Previous,
}

/// The instance for one attempt.
pub struct SelectedInstance<T> {
    pub(super) instance: Arc<UpstreamInstance<T>>,
    /// The permit of the instance's circuit breaker and bulkhead.
    pub permit: Permit,
}

/// The reason why an attempt has no instance.
#[derive(Debug)]
pub enum SelectError {
    /// The upstream has no instances.
    NoInstance,
    /// `forceOpen` is set, or the instance's bulkhead is full.
    Blocked(PolicyBlock),
}

impl<T> SelectedInstance<T> {
    /// The value that a transport needs to connect to the instance.
    #[inline]
    pub fn endpoint(&self) -> &T {
        &self.instance.endpoint
    }
}

impl<T> fmt::Debug for SelectedInstance<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SelectedInstance").field("address", &self.instance.address()).finish_non_exhaustive()
    }
}
