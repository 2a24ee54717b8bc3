//! The adapter for reqwest, through reqwest-middleware.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Extensions, HeaderMap, StatusCode};
use http_body::{Frame, SizeHint};
use reqwest_middleware::reqwest::{self, Body, Request, Response, Url};
use reqwest_middleware::{Error, Middleware, Next};
use tidegate_datasource_core::async_trait;

use super::error::ClientError;
use super::exchange::Exchange;
use super::layer::ClientLayer;
use super::request_head::RequestHead;
use super::transport::{Endpoint, FailureKind, Idempotency, SendMode, Transport, TransportError};

/// reqwest's errors are returned unchanged. Any other error is a [`ClientError`] in `Error::Middleware`.
#[async_trait]
impl Middleware for ClientLayer {
    async fn handle(&self, request: Request, extensions: &mut Extensions, next: Next<'_>) -> Result<Response, Error> {
        let url = request.url();
        let head =
            RequestHead { method: request.method(), path: url.path(), query: url.query(), headers: request.headers() };
        let Some(mut exchange) = Exchange::from_request(&self.config, url.host_str(), &head) else {
            return next.run(request, extensions).await;
        };
        let idempotency = exchange.idempotency;
        let mut transport = ReqwestTransport { request: Some(request), extensions, next, idempotency };
        exchange.send_request(&self.config, &mut transport).await.map_err(convert_error)
    }
}

fn convert_error(error: ClientError) -> Error {
    match error {
        ClientError::Transport(error) => match error.downcast::<Error>() {
            Ok(error) => *error,
            Err(error) => Error::middleware(ClientError::Transport(error)),
        },
        error => Error::middleware(error),
    }
}

struct ReqwestTransport<'a, 'n> {
    /// `None` after an attempt has consumed the request. A request with a streaming body cannot be cloned, so its
    /// first attempt consumes it.
    request: Option<Request>,
    extensions: &'a mut Extensions,
    next: Next<'n>,
    idempotency: Idempotency,
}

impl ReqwestTransport<'_, '_> {
    /// Returns a clone of the request if it may be sent again, and otherwise the request itself.
    ///
    /// If the clone is not idempotent, its body sets `is_sent` when a connection accepts it.
    fn take_request(&mut self, endpoint: &Endpoint, mode: SendMode, is_sent: &Arc<AtomicBool>) -> Option<Request> {
        if mode == SendMode::Replayable
            && let Some(mut request) = self.request.as_ref()?.try_clone()
        {
            if self.idempotency.for_endpoint(endpoint) == Idempotency::NotIdempotent {
                let body = request.body_mut().take().unwrap_or_default();
                *request.body_mut() = Some(Body::wrap(SendTrackingBody { body, is_sent: Arc::clone(is_sent) }));
            }
            return Some(request);
        }
        self.request.take()
    }
}

impl Transport for ReqwestTransport<'_, '_> {
    type Response = Response;

    async fn send_attempt(&mut self, endpoint: &Endpoint, mode: SendMode) -> Result<Response, TransportError> {
        let is_sent = Arc::default();
        let mut request = self.take_request(endpoint, mode, &is_sent).ok_or_else(create_unsendable_error)?;
        set_url_endpoint(request.url_mut(), endpoint)?;
        self.next.clone().run(request, self.extensions).await.map_err(|error| {
            let kind = match FailureKind::from_error(&error) {
                _ if error.is_builder() || error.is_middleware() => FailureKind::Request,
                FailureKind::Connect if is_sent.load(SeqCst) => FailureKind::Instance,
                kind => kind,
            };
            TransportError { error: error.into(), kind }
        })
    }

    fn rewind_request(&mut self) -> bool {
        self.request.is_some()
    }

    fn get_response_head(response: &Response) -> (StatusCode, &HeaderMap) {
        (response.status(), response.headers())
    }

    fn convert_fallback(response: http::Response<Bytes>) -> Response {
        response.into()
    }
}

fn set_url_endpoint(url: &mut Url, endpoint: &Endpoint) -> Result<(), TransportError> {
    if endpoint.instance.is_secure {
        url.set_scheme("https").map_err(|()| create_unsendable_error())?;
    }
    url.set_host(Some(endpoint.authority.host())).map_err(|_| create_unsendable_error())?;
    url.set_port(Some(endpoint.instance.port)).map_err(|()| create_unsendable_error())
}

fn create_unsendable_error() -> TransportError {
    TransportError::from_request_error("the request cannot be sent to an instance")
}

/// Sets `is_sent` when a connection accepts the request.
///
/// reqwest returns the same error for an unreachable instance as for an instance that has processed the request and
/// redirected it to an unreachable server.
struct SendTrackingBody {
    body: Body,
    is_sent: Arc<AtomicBool>,
}

impl http_body::Body for SendTrackingBody {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<reqwest::Result<Frame<Bytes>>>> {
        self.is_sent.store(true, SeqCst);
        Pin::new(&mut self.body).poll_frame(context)
    }

    /// For an empty body, a connection calls only this method.
    fn is_end_stream(&self) -> bool {
        self.is_sent.store(true, SeqCst);
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
