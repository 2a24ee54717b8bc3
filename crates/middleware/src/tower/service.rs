//! The service that admits each request before it calls the inner service.

use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tidegate_engine::Blocked;
use tidegate_engine::quota::LeaseWait;
use tower::Service;

use super::body::GuardedBody;
use super::future::{AdmissionFuture, ResponseFuture};
use crate::admission::{AdmittedRequest, admit_with_policies};
use crate::config::Config;
use crate::policy_guard::select_policies;
use crate::request::InboundRequest;

/// A service wrapped by a [`ServerLayer`](crate::ServerLayer).
///
/// A blocked request produces a response, not an error, and never reaches the inner service.
#[derive(Clone, Debug)]
pub struct Guarded<S> {
    pub(super) inner: S,
    pub(super) config: Arc<Config>,
}

impl<S, In, Out> Service<Request<In>> for Guarded<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone,
    Out: Body<Data = Bytes>,
{
    type Response = Response<GuardedBody<Out>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, In>;

    #[inline]
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (parts, body) = request.into_parts();
        let request = InboundRequest { parts: &parts, config: &self.config };
        let path = request.path();
        let is_guarded = self.config.is_guarded_path(path);
        let admission: AdmissionFuture = if is_guarded && let Some(policies) = select_policies(&request, path) {
            Box::pin(admit_with_policies(parts, policies, Arc::clone(&self.config)))
        } else {
            let decision = if is_guarded {
                AdmittedRequest::try_admit(&request, path, &LeaseWait::default())
            } else {
                Ok(AdmittedRequest::default())
            };
            if !requires_wait(&decision) {
                return ResponseFuture::from_decision(&mut self.inner, parts, body, decision, &self.config);
            }
            let config = Arc::clone(&self.config);
            Box::pin(async move {
                let request = InboundRequest { parts: &parts, config: &config };
                let decision = AdmittedRequest::wait_for_admission(&request, decision).await;
                (parts, decision)
            })
        };
        // Only the instance that `poll_ready` polled is ready, so the future takes it and `self` keeps a clone.
        let inner_clone = self.inner.clone();
        let ready_inner = std::mem::replace(&mut self.inner, inner_clone);
        ResponseFuture::from_admission(ready_inner, body, admission, &self.config)
    }
}

/// Whether the request must wait in a queue or for a lease.
#[inline]
fn requires_wait(decision: &Result<AdmittedRequest, Blocked>) -> bool {
    match decision {
        Ok(admitted) => !admitted.queueing_delay().is_zero(),
        Err(blocked) => blocked.awaits_lease(),
    }
}
