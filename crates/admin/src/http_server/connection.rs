//! Serves one connection until its peer closes it or stalls.

use std::convert::Infallible;
use std::mem::DropGuard;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::activity::{Activity, Phase};
use super::tracked_stream::TrackedStream;

/// The timeout of a request head, including the idle time before it, and the maximum stall of a body or a response.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How long input is discarded after the last response. Closing a socket that has unread input resets the connection,
/// and the peer may then lose the response that rejects its request.
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);
/// The size of the read buffer, which also limits a request head.
const MAX_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Connection {
    pub(super) stream: TcpStream,
    pub(super) peer_address: SocketAddr,
    pub(super) activity: Arc<Activity>,
    /// Whether the connection stays open after a response.
    pub(super) keep_alive: bool,
}

pub(super) async fn serve_connection(connection: Connection, router: Router) {
    let Connection { mut stream, peer_address, activity, keep_alive } = connection;
    activity.start_phase(Phase::Idle);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer_address));
        handle_request(request, router.clone(), Arc::clone(&activity))
    });
    let http_connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(STALL_TIMEOUT)
        .max_buf_size(MAX_BUFFER_BYTES)
        .keep_alive(keep_alive)
        .serve_connection(TokioIo::new(TrackedStream { stream: Pin::new(&mut stream), activity: &activity }), service);
    let is_closed_cleanly = tokio::select! {
        result = http_connection => result.is_ok(),
        () = wait_for_stall_timeout(&activity) => false,
    };
    if is_closed_cleanly {
        let _ = timeout(LINGER_TIMEOUT, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}

async fn handle_request(
    request: Request<Incoming>,
    router: Router,
    activity: Arc<Activity>,
) -> Result<Response, Infallible> {
    activity.start_phase(if request.body().is_end_stream() { Phase::Processing } else { Phase::ReadingBody });
    // The body owns the guard, so the phase ends when the handler has consumed or dropped the body. Unlike
    // `map_frame`, `map_err` keeps the declared length.
    let body_guard =
        DropGuard::new(Arc::clone(&activity), |activity| activity.finish_phase(Phase::ReadingBody, Phase::Processing));
    let request = request.map(|body| {
        body.map_err(move |error| {
            let _captured_guard = &body_guard;
            error
        })
    });
    let response = TowerToHyperService::new(router).call(request).await;
    activity.start_phase(Phase::WritingResponse);
    response
}

/// hyper's timer covers only the request head. This timer also covers the body and the response.
async fn wait_for_stall_timeout(activity: &Activity) {
    while let Some(remaining_time) = STALL_TIMEOUT.checked_sub(activity.measure_stall().duration)
        && !remaining_time.is_zero()
    {
        sleep(remaining_time).await;
    }
}
