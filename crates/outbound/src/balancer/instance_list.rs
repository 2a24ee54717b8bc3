//! An immutable list of an upstream's instances.

use std::sync::{Arc, OnceLock};

use tidegate_engine::policies::InstanceState;

use super::hash_ring::HashRing;

pub(super) struct InstanceList<T> {
    /// Sorted by address, without duplicates.
    instances: Vec<Arc<UpstreamInstance<T>>>,
    hash_ring: OnceLock<HashRing>,
}

pub(super) struct UpstreamInstance<T> {
    /// The instance's circuit breakers and bulkheads.
    pub(super) state: Arc<InstanceState>,
    pub(super) endpoint: T,
}

/// Identifies an instance across updates of the list. It is the memory address of the instance's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct InstanceId(usize);

impl<T> InstanceList<T> {
    pub(super) fn new(mut instances: Vec<Arc<UpstreamInstance<T>>>) -> Self {
        instances.sort_by(|left, right| left.address().cmp(right.address()));
        instances.dedup_by(|left, right| left.address() == right.address());
        Self { instances, hash_ring: OnceLock::new() }
    }

    #[inline]
    pub(super) fn instances(&self) -> &[Arc<UpstreamInstance<T>>] {
        &self.instances
    }

    pub(super) fn has_hash_ring(&self) -> bool {
        self.hash_ring.get().is_some()
    }

    pub(super) fn get_or_build_hash_ring(&self) -> &HashRing {
        self.hash_ring
            .get_or_init(|| HashRing::from_addresses(self.instances.iter().map(|instance| instance.address())))
    }
}

impl<T> UpstreamInstance<T> {
    #[inline]
    pub(super) fn id(&self) -> InstanceId {
        InstanceId(Arc::as_ptr(&self.state).addr())
    }

    pub(super) fn address(&self) -> &str {
        self.state.address()
    }
}
