//! The interface between the retry loop and an HTTP client.

use std::error::Error;
use std::io;

use bytes::Bytes;
use http::uri::Authority;
use http::{HeaderMap, Response, StatusCode};
use tidegate_datasource_core::Instance;
use tower::BoxError;

/// One request, with the client that sends it.
pub(super) trait Transport {
    type Response;

    async fn send_attempt(&mut self, endpoint: &Endpoint, mode: SendMode) -> Result<Self::Response, TransportError>;

    /// Prepares the request for another attempt. Returns `false` if its body cannot be replayed.
    fn rewind_request(&mut self) -> bool;

    fn get_response_head(response: &Self::Response) -> (StatusCode, &HeaderMap);

    /// Converts a fallback's response to the client's response type.
    fn convert_fallback(response: Response<Bytes>) -> Self::Response;
}

/// An instance, with its address parsed as a URI authority.
pub(super) struct Endpoint {
    pub(super) authority: Authority,
    pub(super) instance: Instance,
}

/// Whether another attempt may follow the current attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SendMode {
    /// The transport retains the request, so that it can send it again.
    Replayable,
    /// The transport may consume the request.
    Final,
}

/// Whether a request may be sent again after an instance may have processed it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Idempotency {
    Idempotent,
    NotIdempotent,
}

impl Idempotency {
    /// The request's idempotency at `endpoint`. Any request may be repeated after it was sent to a retryable instance.
    #[inline]
    pub(super) fn for_endpoint(self, endpoint: &Endpoint) -> Self {
        if endpoint.instance.is_retryable { Self::Idempotent } else { self }
    }
}

pub(super) struct TransportError {
    pub(super) error: BoxError,
    pub(super) kind: FailureKind,
}

impl TransportError {
    pub(super) fn from_client_error(error: impl Into<BoxError>) -> Self {
        let error = error.into();
        Self { kind: FailureKind::from_error(&*error), error }
    }

    pub(super) fn from_request_error(error: impl Into<BoxError>) -> Self {
        Self { error: error.into(), kind: FailureKind::Request }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FailureKind {
    /// No connection was established, so the instance has not received the request.
    Connect,
    /// The instance failed, and may have processed the request.
    Instance,
    /// The request itself caused the error, for example through its body.
    Request,
}

impl FailureKind {
    /// Classifies `error` by the first recognized error in its source chain.
    pub(super) fn from_error(error: &(dyn Error + 'static)) -> Self {
        for cause in std::iter::successors(Some(error), |error| (*error).source()) {
            if is_connect_error(cause) {
                return Self::Connect;
            }
            if is_request_error(cause) {
                return Self::Request;
            }
        }
        Self::Instance
    }
}

fn is_connect_error(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<hyper_util::client::legacy::Error>().is_some_and(|error| error.is_connect())
        || error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

fn is_request_error(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<hyper::Error>().is_some_and(|error| error.is_user() && error.source().is_some())
}
