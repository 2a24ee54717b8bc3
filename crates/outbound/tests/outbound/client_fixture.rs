//! A client layer for the service `orders`, with mock instances on loopback sockets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32, Ordering::SeqCst};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{Request, StatusCode};
use axum::response::IntoResponse;
use futures_util::future::join_all;
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tidegate_datasource_core::Instance;
use tidegate_engine::{Engine, ManualClock};
use tidegate_outbound::{ClientError, ClientLayer};
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt};

use crate::fixture::create_engine_with_clock;

/// The pseudo-status of a mock server that never responds.
pub(crate) const HANG: u16 = 1;
/// The pseudo-status of a mock server whose handler panics.
pub(crate) const PANIC: u16 = 2;
/// The pseudo-status that `ClientFixture::collect_statuses` reports for an error.
pub(crate) const CLIENT_ERROR: u16 = 0;

const MATCH_GROUPS: &str = "matchGroup: {all: {matches: [{apiPath: {prefix: /}}]}, \
    posts: {matches: [{apiPath: {exact: /safe}, method: [POST]}]}}";

pub(crate) async fn bind_listener() -> (TcpListener, Instance) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let instance = listener.local_addr().unwrap().to_string().parse().unwrap();
    (listener, instance)
}

pub(crate) async fn start_server(app: Router) -> Instance {
    let (listener, instance) = bind_listener().await;
    tokio::spawn(axum::serve(listener, app).into_future());
    instance
}

/// A server that responds with `status` and echoes the request body.
pub(crate) struct MockServer {
    pub(crate) instance: Instance,
    pub(crate) status: Arc<AtomicU16>,
    pub(crate) request_count: Arc<AtomicU32>,
}

impl MockServer {
    pub(crate) async fn start(status: u16) -> Self {
        let status = Arc::new(AtomicU16::new(status));
        let request_count = Arc::new(AtomicU32::new(0));
        let handler_status = Arc::clone(&status);
        let handler_request_count = Arc::clone(&request_count);
        let handle_request = async move |body: Bytes| {
            handler_request_count.fetch_add(1, SeqCst);
            match handler_status.load(SeqCst) {
                HANG => std::future::pending().await,
                PANIC => std::panic::resume_unwind(Box::new(())),
                status => (StatusCode::from_u16(status).unwrap(), body).into_response(),
            }
        };
        let instance = start_server(Router::new().fallback(handle_request)).await;
        Self { instance, status, request_count }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum ClientKind {
    Hyper,
    Reqwest,
}

#[derive(Debug)]
pub(crate) struct CollectedResponse {
    pub(crate) status: u16,
    pub(crate) body: Bytes,
}

pub(crate) struct ClientFixture {
    pub(crate) layer: ClientLayer,
    pub(crate) servers: Vec<MockServer>,
    pub(crate) engine: Engine,
    pub(crate) clock: ManualClock,
    client_kind: ClientKind,
}

/// Starts one fixture for each kind of client.
pub(crate) async fn start_fixtures(policies: &str, statuses: &[u16]) -> [ClientFixture; 2] {
    [
        ClientFixture::start(ClientKind::Hyper, policies, statuses).await,
        ClientFixture::start(ClientKind::Reqwest, policies, statuses).await,
    ]
}

impl ClientFixture {
    /// Starts one server for each of the `statuses`. `policies` may refer to the match groups `all` and `posts`.
    pub(crate) async fn start(client_kind: ClientKind, policies: &str, statuses: &[u16]) -> Self {
        let clock = ManualClock::new();
        let engine = create_engine_with_clock(&format!("servicecomb: {{{MATCH_GROUPS}, {policies}}}"), &clock);
        let servers = join_all(statuses.iter().copied().map(MockServer::start)).await;
        let layer = ClientLayer::new(&engine, "orders");
        layer.set_instances(&servers.iter().map(|server| server.instance.clone()).collect::<Vec<_>>());
        Self { layer, servers, engine, clock, client_kind }
    }

    /// Sends a request with the fixture's kind of client. An error is returned as its message.
    pub(crate) async fn send_request(&self, method: &str, url: &str, body: &str) -> Result<CollectedResponse, String> {
        match self.client_kind {
            ClientKind::Hyper => {
                let request = Request::builder().method(method).uri(url).body(Body::from(body.to_owned())).unwrap();
                self.send_hyper_request(request).await.map_err(|error| error.to_string())
            }
            ClientKind::Reqwest => {
                let client = reqwest_middleware::reqwest::Client::builder().no_proxy().build().unwrap();
                let client = reqwest_middleware::ClientBuilder::new(client).with(self.layer.clone()).build();
                let request = client.request(method.parse().unwrap(), url).body(body.to_owned());
                let response = request.send().await.map_err(|error| error.to_string())?;
                Ok(CollectedResponse { status: response.status().as_u16(), body: response.bytes().await.unwrap() })
            }
        }
    }

    pub(crate) async fn send_hyper_request(&self, request: Request<Body>) -> Result<CollectedResponse, ClientError> {
        let response = self.layer.layer(Client::builder(TokioExecutor::new()).build_http()).oneshot(request).await?;
        let status = response.status().as_u16();
        Ok(CollectedResponse { status, body: response.into_body().collect().await.unwrap().to_bytes() })
    }

    /// Sends `request_count` requests, checks each echoed body, and returns the sorted statuses.
    pub(crate) async fn collect_statuses(&self, method: &str, path: &str, request_count: usize) -> Vec<u16> {
        let mut statuses = Vec::new();
        for _ in 0..request_count {
            match self.send_request(method, &format!("http://orders{path}"), "text").await {
                Ok(response) => {
                    assert_eq!(response.body, "text");
                    statuses.push(response.status);
                }
                Err(_) => statuses.push(CLIENT_ERROR),
            }
        }
        statuses.sort_unstable();
        statuses
    }

    /// Returns each server's request count, and resets it.
    pub(crate) fn take_request_counts(&self) -> Vec<u32> {
        self.servers.iter().map(|server| server.request_count.swap(0, SeqCst)).collect()
    }
}
