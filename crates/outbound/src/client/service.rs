//! The adapter for tower clients, such as hyper's.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::uri::{InvalidUriParts, PathAndQuery, Scheme};
use http::{HeaderMap, Request, Response, StatusCode, Uri};
use http_body::Body;
use tower::{BoxError, Service};

use super::config::Config;
use super::error::ClientError;
use super::exchange::Exchange;
use super::request_body::ClientBody;
use super::request_head::RequestHead;
use super::response_body::BalancedBody;
use super::transport::{Endpoint, SendMode, Transport, TransportError};

/// A client wrapped by a [`ClientLayer`](crate::ClientLayer).
///
/// Dropping a response future cancels the current attempt and any retries, and releases the request's permits.
#[derive(Clone, Debug)]
pub struct Balanced<S> {
    pub(super) inner: S,
    pub(super) config: Arc<Config>,
}

impl<S, In, Out> Service<Request<In>> for Balanced<S>
where
    S: Service<Request<ClientBody<In>>, Response = Response<Out>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + 'static,
    In: Body + Send + 'static,
    Out: Send + 'static,
{
    type Response = Response<BalancedBody<Out>>;
    type Error = ClientError;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, ClientError>> + Send>>;

    /// Always ready. The inner client is polled for each attempt, so that a blocked request reserves no capacity in it.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), ClientError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let (parts, body) = request.into_parts();
        let config = Arc::clone(&self.config);
        let head = RequestHead {
            method: &parts.method,
            path: parts.uri.path(),
            query: parts.uri.query(),
            headers: &parts.headers,
        };
        let mut exchange = Exchange::from_request(&config, parts.uri.host(), &head);
        let mut transport = TowerTransport { inner: self.inner.clone(), parts, body: ClientBody::new(body) };
        Box::pin(async move {
            match &mut exchange {
                Some(exchange) => exchange.send_request(&config, &mut transport).await,
                None => {
                    let uri = std::mem::take(&mut transport.parts.uri);
                    let result = transport.send_to_uri(uri, SendMode::Final).await;
                    result.map_err(|failure| ClientError::Transport(failure.error))
                }
            }
        })
    }
}

struct TowerTransport<S, In> {
    inner: S,
    parts: Parts,
    body: ClientBody<In>,
}

impl<S, In: Body, Out> TowerTransport<S, In>
where
    S: Service<Request<ClientBody<In>>, Response = Response<Out>, Error: Into<BoxError>>,
{
    #[inline]
    async fn send_to_uri(&mut self, uri: Uri, mode: SendMode) -> Result<Response<BalancedBody<Out>>, TransportError> {
        poll_fn(|context| self.inner.poll_ready(context).map_err(TransportError::from_client_error)).await?;
        // The block keeps `request` out of this future's state.
        let response_future = {
            let request = self.build_request(uri, mode);
            self.inner.call(request)
        };
        let response = response_future.await.map_err(TransportError::from_client_error)?;
        Ok(response.map(BalancedBody::from_inner))
    }

    #[inline]
    fn build_request(&mut self, uri: Uri, mode: SendMode) -> Request<ClientBody<In>> {
        let mut request = Request::new(self.body.take_for_attempt(mode));
        *request.method_mut() = self.parts.method.clone();
        *request.uri_mut() = uri;
        *request.version_mut() = self.parts.version;
        match mode {
            SendMode::Replayable => {
                request.headers_mut().clone_from(&self.parts.headers);
                request.extensions_mut().clone_from(&self.parts.extensions);
            }
            SendMode::Final => {
                std::mem::swap(request.headers_mut(), &mut self.parts.headers);
                std::mem::swap(request.extensions_mut(), &mut self.parts.extensions);
            }
        }
        request
    }
}

impl<S, In: Body, Out> Transport for TowerTransport<S, In>
where
    S: Service<Request<ClientBody<In>>, Response = Response<Out>, Error: Into<BoxError>>,
{
    type Response = Response<BalancedBody<Out>>;

    #[inline]
    async fn send_attempt(&mut self, endpoint: &Endpoint, mode: SendMode) -> Result<Self::Response, TransportError> {
        let uri = build_instance_uri(&self.parts.uri, endpoint).map_err(TransportError::from_request_error)?;
        self.send_to_uri(uri, mode).await
    }

    fn rewind_request(&mut self) -> bool {
        self.body.rewind()
    }

    fn get_response_head(response: &Self::Response) -> (StatusCode, &HeaderMap) {
        (response.status(), response.headers())
    }

    fn convert_fallback(response: Response<Bytes>) -> Self::Response {
        response.map(BalancedBody::from_fallback)
    }
}

/// Returns `uri` with the authority of `endpoint`, and with the scheme `https` if the instance requires TLS.
#[inline]
fn build_instance_uri(uri: &Uri, endpoint: &Endpoint) -> Result<Uri, InvalidUriParts> {
    let scheme =
        if endpoint.instance.is_secure { Scheme::HTTPS } else { uri.scheme().cloned().unwrap_or(Scheme::HTTP) };
    let mut parts = http::uri::Parts::default();
    parts.scheme = Some(scheme);
    parts.authority = Some(endpoint.authority.clone());
    parts.path_and_query = Some(uri.path_and_query().cloned().unwrap_or(const { PathAndQuery::from_static("/") }));
    Uri::from_parts(parts)
}
