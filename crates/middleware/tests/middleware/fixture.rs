//! Engines and loopback servers for the tests.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use tidegate_engine::{Engine, ManualClock};
use tidegate_rules::{Decoder, RuleSet};
use tokio::net::TcpListener;

pub(crate) const TIMEOUT: Duration = Duration::from_secs(20);

pub(crate) fn decode_rules(text: &str) -> RuleSet {
    Decoder::new().decode(text.as_bytes()).unwrap().rules
}

/// Creates an engine whose clock never advances.
pub(crate) fn create_engine(rules: &str) -> Engine {
    create_engine_with_clock(rules, &ManualClock::new())
}

pub(crate) fn create_engine_with_clock(rules: &str, clock: &ManualClock) -> Engine {
    let engine = Engine::builder().clock(clock).build().unwrap();
    engine.load(decode_rules(rules));
    engine
}

pub(crate) fn list_resources(engine: &Engine) -> Vec<String> {
    engine.reporter().resources().iter().map(|report| report.name.to_string()).collect()
}

/// The address of a test server, and a client for it.
#[derive(Clone)]
pub(crate) struct ServerFixture {
    pub(crate) address: SocketAddr,
    client: reqwest::Client,
}

pub(crate) async fn bind_listener() -> (TcpListener, ServerFixture) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = ServerFixture {
        address: listener.local_addr().unwrap(),
        client: reqwest::Client::builder().no_proxy().build().unwrap(),
    };
    (listener, server)
}

pub(crate) async fn start_server(app: Router) -> ServerFixture {
    let (listener, server) = bind_listener().await;
    tokio::spawn(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).into_future());
    server
}

impl ServerFixture {
    pub(crate) async fn send_request(&self, method: &str, path: &str, headers: &[(&str, &str)]) -> reqwest::Response {
        let mut request = self.client.request(method.parse().unwrap(), format!("http://{}{path}", self.address));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        request.send().await.unwrap()
    }

    /// Sends a GET request, reads the whole response body and returns the status.
    pub(crate) async fn get_status(&self, path: &str, headers: &[(&str, &str)]) -> u16 {
        let response = self.send_request("GET", path, headers).await;
        let status = response.status().as_u16();
        response.bytes().await.unwrap();
        status
    }

    pub(crate) async fn get_statuses(&self, paths: &[&str]) -> Vec<u16> {
        let mut statuses = Vec::new();
        for path in paths {
            statuses.push(self.get_status(path, &[]).await);
        }
        statuses
    }
}
