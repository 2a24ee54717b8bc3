//! The response future: it waits for admission if necessary, and then polls the inner service.

use std::fmt;
use std::mem::DropGuard;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body::Body;
use pin_project_lite::pin_project;
use tidegate_engine::{Blocked, Scope};
use tokio::task::futures::TaskLocalFuture;
use tower::Service;

use super::body::{GuardedBody, MethodKind};
use crate::admission::{AdmittedRequest, InFlightRequest, RequestOutcome};
use crate::blocked_response::build_blocked_response;
use crate::config::Config;

const POLLED_AFTER_COMPLETION: &str = "`ResponseFuture` was polled after it had completed";

/// The admission of a request that may have to wait. It returns the request's head with the decision.
pub(super) type AdmissionFuture =
    Pin<Box<dyn Future<Output = (Parts, Result<AdmittedRequest, Blocked>)> + Send + Sync>>;

pin_project! {
    /// The response future of a [`Guarded`](crate::Guarded) service.
    ///
    /// Dropping it cancels the call and releases its permits.
    ///
    /// # Panics
    ///
    /// It may panic if it is polled after it has completed.
    pub struct ResponseFuture<S: Service<Request<In>>, In> {
        #[pin]
        state: State<S, In, S::Future>,
        config: Option<Arc<Config>>,
    }
}

pin_project! {
    // The rare states are boxed, so that they do not enlarge the future of every request.
    #[project = StateProjection]
    enum State<S, In, F> {
        Serving { #[pin] response: TaskLocalFuture<Scope, F>, request: InFlightRequest, method_kind: MethodKind },
        Waiting { admission: AdmissionFuture, deferred_call: Option<Box<DeferredCall<S, In>>> },
        Blocked { response: Option<Box<Response<Bytes>>> },
    }
}

/// The ready inner service and the request body, stored until the request is admitted.
struct DeferredCall<S, In> {
    inner: S,
    body: In,
}

impl<S: Service<Request<In>>, In> ResponseFuture<S, In> {
    /// Creates the future of a request that needs no wait. It calls `inner` immediately if `decision` is `Ok`.
    #[inline]
    pub(super) fn from_decision(
        inner: &mut S,
        parts: Parts,
        body: In,
        decision: Result<AdmittedRequest, Blocked>,
        config: &Arc<Config>,
    ) -> Self {
        Self { state: State::from_decision(inner, parts, body, decision, config), config: Some(Arc::clone(config)) }
    }

    /// Creates a future that awaits `admission` before it calls `inner`, which must be ready.
    #[inline]
    pub(super) fn from_admission(inner: S, body: In, admission: AdmissionFuture, config: &Arc<Config>) -> Self {
        let deferred_call = Some(Box::new(DeferredCall { inner, body }));
        Self { state: State::Waiting { admission, deferred_call }, config: Some(Arc::clone(config)) }
    }
}

impl<S: Service<Request<In>>, In> State<S, In, S::Future> {
    #[inline]
    fn from_decision(
        inner: &mut S,
        parts: Parts,
        body: In,
        decision: Result<AdmittedRequest, Blocked>,
        config: &Config,
    ) -> Self {
        let mut admitted = match decision {
            Ok(admitted) => admitted,
            Err(blocked) => {
                return Self::Blocked { response: Some(Box::new(build_blocked_response(config, &blocked, &parts))) };
            }
        };
        let mut request = Request::from_parts(parts, body);
        if let Some(layer_record) = admitted.layer_record.take() {
            request.extensions_mut().insert(*layer_record);
        }
        let (in_flight_request, scope) = admitted.start_calls();
        let method_kind = MethodKind::from_method(request.method());
        // The closure captures both by reference, because a value that moves through a scope is copied several times.
        let mut request = Some(request);
        let mut response = None;
        scope.clone().within(|| response = request.take().map(|request| inner.call(request)));
        let response = scope.around(response.expect("`Scope::within` has called the closure"));
        Self::Serving { response, request: in_flight_request, method_kind }
    }
}

impl<S, In, Out> Future for ResponseFuture<S, In>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: Body<Data = Bytes>,
{
    type Output = Result<Response<GuardedBody<Out>>, S::Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        loop {
            match this.state.as_mut().project() {
                StateProjection::Serving { response, request, method_kind } => {
                    // A panic in the handler is a failure, regardless of where the panic is caught.
                    let unwind_guard = DropGuard::new(request, |request| request.finish_calls(RequestOutcome::Failure));
                    let poll_result = response.poll(context);
                    let request = DropGuard::dismiss(unwind_guard);
                    let response = match ready!(poll_result) {
                        Ok(response) => response,
                        Err(error) => {
                            request.finish_calls(RequestOutcome::Failure);
                            return Poll::Ready(Err(error));
                        }
                    };
                    let config = this.config.take().expect(POLLED_AFTER_COMPLETION);
                    let request = std::mem::take(request);
                    return Poll::Ready(Ok(GuardedBody::track_response(response, request, config, *method_kind)));
                }
                StateProjection::Waiting { admission, deferred_call } => {
                    let (parts, decision) = ready!(admission.as_mut().poll(context));
                    let DeferredCall { mut inner, body } = *deferred_call.take().expect(POLLED_AFTER_COMPLETION);
                    let config = this.config.as_ref().expect(POLLED_AFTER_COMPLETION);
                    this.state.set(State::from_decision(&mut inner, parts, body, decision, config));
                }
                StateProjection::Blocked { response } => {
                    let response = response.take().expect(POLLED_AFTER_COMPLETION);
                    return Poll::Ready(Ok(response.map(GuardedBody::from_blocked_data)));
                }
            }
        }
    }
}

impl<S: Service<Request<In>>, In> fmt::Debug for ResponseFuture<S, In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
