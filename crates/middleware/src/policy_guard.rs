//! ServiceComb's inbound policies, which are checked before Sentinel's rules.

use http::{HeaderMap, StatusCode};
use tidegate_engine::Verdict;
use tidegate_engine::http_head::get_effective_status;
use tidegate_engine::policies::{Permit, Policies, Target};

use crate::outer_layer::OuterLayerRecord;
use crate::request::InboundRequest;

/// Returns the policies that match `request`, or `None` if none matches or an outer layer has applied them.
#[inline]
pub(crate) fn select_policies(request: &InboundRequest<'_>, path: &str) -> Option<Policies> {
    let target = Target { method: request.parts.method.as_str(), path, service: None, request };
    let read_origin = || request.origin().or_else(|| request.parse_huawei_origin());
    let policies = request.config.engine.inbound_policies(target, read_origin)?;
    let is_already_applied = OuterLayerRecord::find_in_request(request)
        .is_some_and(|outer| outer.has_passed_policies && outer.has_origin(request.origin().as_deref()));
    if is_already_applied { None } else { Some(policies) }
}

/// Holds the permit of a request that the policies have admitted, and reports its outcome to the circuit breaker.
pub(crate) struct PolicyGuard {
    policies: Policies,
    permit: Permit,
    /// Whether the headers or the trailers had one of the breaker's failure statuses. `None` until there is a response.
    has_failed: Option<bool>,
}

impl PolicyGuard {
    pub(crate) fn new(policies: Policies, permit: Permit) -> Self {
        Self { policies, permit, has_failed: None }
    }

    /// Classifies the response. `headers` are its headers or its trailers.
    pub(crate) fn record_response(&mut self, status: StatusCode, headers: &HeaderMap) {
        let status = get_effective_status(status, headers);
        let is_failure = self.policies.breaker().is_some_and(|breaker| breaker.record_failure_status.contains(status));
        self.has_failed = Some(is_failure || self.has_failed == Some(true));
    }

    /// Reports the outcome and releases the permit. A request without a response is a failure.
    pub(crate) fn finish(mut self) {
        self.permit.record(if self.has_failed == Some(false) { Verdict::Success } else { Verdict::Failure });
    }
}
