//! Classifies the result of one attempt.

use tidegate_engine::http_head::get_effective_status;
use tidegate_engine::policies::{Permit, Policies};
use tidegate_engine::{BlockKind, Verdict};

use super::error::ClientError;
use super::transport::{FailureKind, Idempotency, Transport};
use crate::balancer::selection::SelectError;

/// The result of one attempt. `R` is the client's response type.
pub(super) enum AttemptResult<R> {
    Response {
        response: R,
        /// The effective status, which includes gRPC statuses and ServiceComb's status header.
        status: u16,
        /// Whether the retry policy's `retryOnResponseStatus` contains `status`.
        is_retry_status: bool,
    },
    NotSelected(SelectError),
    Failed {
        error: ClientError,
        kind: FailureKind,
    },
}

impl<R> AttemptResult<R> {
    /// Classifies `response`, and records it in `permit` for the instance's circuit breaker.
    #[inline]
    pub(super) fn record_response<T: Transport<Response = R>>(
        response: R,
        policies: &Policies,
        permit: &mut Permit,
    ) -> Self {
        let (status, headers) = T::get_response_head(&response);
        let status = get_effective_status(status, headers);
        let is_failure = policies.breaker().is_some_and(|policy| policy.record_failure_status.contains(status));
        permit.record(if is_failure { Verdict::Failure } else { Verdict::Success });
        let is_retry_status = policies.retry().is_some_and(|policy| policy.retry_on_response_status.contains(status));
        Self::Response { response, status, is_retry_status }
    }

    /// Records an attempt without a response in `permit`, for the instance's circuit breaker.
    pub(super) fn record_error(error: ClientError, kind: FailureKind, permit: &mut Permit) -> Self {
        let result = Self::Failed { error, kind };
        permit.record(result.verdict());
        result
    }

    /// How the request counts on its Sentinel resource, if this is its final result.
    #[inline]
    pub(super) fn verdict(&self) -> Verdict {
        match self {
            Self::Response { status, .. } if *status < 500 => Verdict::Success,
            Self::NotSelected(SelectError::Blocked(_)) | Self::Failed { kind: FailureKind::Request, .. } => {
                Verdict::Ignored
            }
            _ => Verdict::Failure,
        }
    }

    /// Whether an instance may have received the request.
    #[inline]
    pub(super) fn was_sent(&self) -> bool {
        !matches!(self, Self::NotSelected(_) | Self::Failed { kind: FailureKind::Connect, .. })
    }

    /// Whether another attempt is safe and may succeed.
    #[inline]
    pub(super) fn is_retryable(&self, idempotency: Idempotency) -> bool {
        let is_idempotent = idempotency == Idempotency::Idempotent;
        match self {
            Self::Response { is_retry_status, .. } => *is_retry_status && is_idempotent,
            Self::NotSelected(SelectError::Blocked(policy_block)) => policy_block.kind() == BlockKind::Bulkhead,
            Self::NotSelected(SelectError::NoInstance) => false,
            Self::Failed { kind: FailureKind::Connect, .. } => true,
            Self::Failed { kind: FailureKind::Instance, .. } => is_idempotent,
            Self::Failed { kind: FailureKind::Request, .. } => false,
        }
    }
}
