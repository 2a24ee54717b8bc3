//! One HTTP/2 connection to a gRPC port.
//!
//! Nacos identifies a client by its TCP connection. A tonic `Channel` reconnects by itself and would lose the
//! subscriptions unnoticed, so tonic runs directly on a hyper connection here.

use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use http::uri::{PathAndQuery, Uri};
use http_body_util::BodyExt;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::rt::Executor;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tidegate_datasource_core::{MAX_BYTES, SourceError, Tls};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::Instant;
use tonic::Streaming;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic_prost::ProstCodec;

use crate::address::ServerAddress;
use crate::grpc::message::Payload;
use crate::options::Options;

/// Owns the tasks of a connection. Dropping it ends them, which closes the socket even if the peer is unresponsive.
#[derive(Default)]
pub(super) struct TaskScope(watch::Sender<()>);

/// Spawns tasks in a [`TaskScope`].
#[derive(Clone)]
pub(super) struct ScopedExecutor(watch::Receiver<()>);

impl TaskScope {
    pub(super) fn create_executor(&self) -> ScopedExecutor {
        ScopedExecutor(self.0.subscribe())
    }
}

impl<F: Future + Send + 'static> Executor<F> for ScopedExecutor {
    fn execute(&self, task: F) {
        let mut scope = self.0.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = task => {}
                _ = scope.changed() => {}
            }
        });
    }
}

#[derive(Clone)]
pub(super) struct Connection {
    grpc: Grpc<Http2Service>,
    last_frame_time: Arc<Mutex<Instant>>,
    /// The address of this end of the socket.
    pub(super) local_ip: IpAddr,
}

impl Connection {
    pub(super) async fn open(
        options: &Options,
        server: &ServerAddress,
        scope: &TaskScope,
    ) -> Result<Self, SourceError> {
        let offset = options.grpc_port_offset;
        let port = u16::try_from(i64::from(server.port) + i64::from(offset))
            .map_err(|_| SourceError::Unreachable(format!("{server} has no gRPC port at the offset {offset}")))?;
        let authority = server.format_authority(port);
        let describe_error = |error: std::io::Error| {
            SourceError::Unreachable(format!("cannot connect to the gRPC port {authority}: {error}"))
        };
        let socket = TcpStream::connect((server.host.as_str(), port)).await.map_err(describe_error)?;
        socket.set_nodelay(true).map_err(describe_error)?;
        let local_ip = socket.local_addr().map_err(describe_error)?.ip();

        let tls = options.select_grpc_tls(server);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let sender = match tls {
            Some(tls) => start_tls(socket, &server.host, &tls, scope).await?,
            None => start_http2(socket, scope).await?,
        };
        let origin: Uri = format!("{scheme}://{authority}").parse().map_err(SourceError::from_transport_error)?;
        let last_frame_time = Arc::new(Mutex::new(Instant::now()));
        let service = Http2Service { sender, last_frame_time: Arc::clone(&last_frame_time) };
        let grpc = Grpc::with_origin(service, origin).max_decoding_message_size(MAX_BYTES);
        Ok(Self { grpc, last_frame_time, local_ip })
    }

    pub(super) async fn send_request(&self, request: Payload) -> Result<Payload, SourceError> {
        let path = PathAndQuery::from_static("/Request/request");
        let response = self.grpc.clone().unary(tonic::Request::new(request), path, ProstCodec::default()).await;
        Ok(response.map_err(convert_status)?.into_inner())
    }

    /// Opens the bidirectional stream. Java's Nacos sends no response head until its first push.
    pub(super) async fn open_stream(
        &self,
        outgoing: BoxStream<'static, Payload>,
    ) -> Result<Streaming<Payload>, SourceError> {
        let path = PathAndQuery::from_static("/BiRequestStream/requestBiStream");
        let response = self.grpc.clone().streaming(tonic::Request::new(outgoing), path, ProstCodec::default()).await;
        Ok(response.map_err(convert_status)?.into_inner())
    }

    /// When the last frame of any response arrived.
    pub(super) fn last_frame_time(&self) -> Instant {
        *self.last_frame_time.lock()
    }
}

pub(super) fn convert_status(status: tonic::Status) -> SourceError {
    match std::error::Error::source(&status) {
        Some(cause) => SourceError::unreachable(cause),
        None => SourceError::Unreachable(format!("gRPC status {:?}: {:.200}", status.code(), status.message())),
    }
}

#[cfg(feature = "tls")]
async fn start_tls(
    socket: TcpStream,
    host: &str,
    tls: &Tls,
    scope: &TaskScope,
) -> Result<SendRequest<Body>, SourceError> {
    let mut config = tidegate_datasource_core::build_rustls_config(tls)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    let server_name = host.to_owned().try_into().map_err(SourceError::from_transport_error)?;
    let stream = tokio_rustls::TlsConnector::from(Arc::new(config)).connect(server_name, socket).await;
    let stream = stream.map_err(|error| {
        SourceError::Unreachable(format!(
            "TLS to the gRPC port failed: {error}; check the certificates, and that the port uses TLS"
        ))
    })?;
    start_http2(stream, scope).await
}

#[cfg(not(feature = "tls"))]
async fn start_tls(_: TcpStream, _: &str, _: &Tls, _: &TaskScope) -> Result<SendRequest<Body>, SourceError> {
    Err(SourceError::Unreachable("TLS needs the cargo feature `tls`".to_owned()))
}

async fn start_http2(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    scope: &TaskScope,
) -> Result<SendRequest<Body>, SourceError> {
    let executor = scope.create_executor();
    let handshake = http2::handshake(executor.clone(), TokioIo::new(stream)).await;
    let (sender, driver) = handshake.map_err(SourceError::from_transport_error)?;
    executor.execute(driver);
    Ok(sender)
}

/// Adapts a hyper connection for tonic, and records when each response frame arrives.
#[derive(Clone)]
struct Http2Service {
    sender: SendRequest<Body>,
    last_frame_time: Arc<Mutex<Instant>>,
}

impl tower::Service<http::Request<Body>> for Http2Service {
    type Response = http::Response<Body>;
    type Error = hyper::Error;
    type Future = BoxFuture<'static, hyper::Result<Self::Response>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.sender.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let response = self.sender.send_request(request);
        let last_frame_time = Arc::clone(&self.last_frame_time);
        let record_frame = move |frame| {
            *last_frame_time.lock() = Instant::now();
            frame
        };
        Box::pin(async move { Ok(response.await?.map(|body| Body::new(body.map_frame(record_frame)))) })
    }
}
