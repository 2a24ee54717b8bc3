//! The load balancing state of one request.

use std::borrow::Cow;

use smallvec::SmallVec;
use tidegate_engine::GatewayRequest;
use tidegate_engine::policies::Policies;
use tidegate_rules::{Balancer, RequestPart};

use super::instance_list::InstanceId;
use super::order::SearchOrder;

/// The load balancing state of one request, across all its attempts.
#[derive(Debug)]
pub struct BalancerState {
    initial_order: SearchOrder,
    /// The instance of each attempt, in chronological order.
    pub(super) attempted_ids: SmallVec<InstanceId, 4>,
}

impl BalancerState {
    /// Creates the state of `request`.
    ///
    /// If `extract_key` returns a key, the request uses consistent hashing unless a `loadbalance` policy selects
    /// another rule.
    #[inline]
    pub fn new<'a>(
        policies: &Policies,
        request: &'a dyn GatewayRequest,
        extract_key: impl FnOnce() -> Option<Cow<'a, [u8]>>,
    ) -> Self {
        let initial_order = match policies.load_balance() {
            Some(policy) => match policy.rule {
                Balancer::Random => SearchOrder::Random,
                Balancer::ConsistentHash => {
                    let header = policy.hash_header.as_ref().and_then(|name| request.part(RequestPart::Header, name));
                    SearchOrder::from_key(header.or_else(extract_key).as_deref())
                }
                _ => SearchOrder::RoundRobin,
            },
            None => SearchOrder::from_key(extract_key().as_deref()),
        };
        Self { initial_order, attempted_ids: SmallVec::new() }
    }

    /// The search order for the next attempt.
    #[inline]
    pub(super) fn search_order(&self) -> SearchOrder {
        match self.initial_order {
            // A retry must not advance the round-robin cursor, or the next request would get the failed instance.
            SearchOrder::RoundRobin if !self.attempted_ids.is_empty() => SearchOrder::Random,
            order => order,
        }
    }

    #[inline]
    pub(super) fn has_attempted(&self, id: InstanceId) -> bool {
        self.attempted_ids.contains(&id)
    }
}
