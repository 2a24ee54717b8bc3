//! The layer in gRPC mode.

use std::convert::Infallible;

use axum::http::{HeaderMap, Request, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use tidegate_middleware::ServerLayer;
use tonic::Code;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tower::{Layer, ServiceExt};

use crate::fixture::{bind_listener, create_engine, list_resources};

const CHECK_METHOD: &str = "grpc.health.v1.Health/Check";
const WATCH_METHOD: &str = "grpc.health.v1.Health/Watch";

#[tokio::test]
async fn tonic_methods_are_blocked_with_grpc_statuses_and_unknown_methods_create_no_resource() {
    let engine = create_engine(&format!(
        "
flow: [{{resource: {CHECK_METHOD}, count: 2}}]
authority: [{{resource: {CHECK_METHOD}, limitApp: guest, strategy: 1}}]"
    ));
    let (listener, server) = bind_listener().await;
    let (_reporter, health_service) = tonic_health::server::health_reporter();
    let layer = ServerLayer::new(&engine).grpc().origin_header("origin-app".parse().unwrap());
    let router = Server::builder().layer(layer).add_service(health_service);
    tokio::spawn(router.serve_with_incoming(TcpIncoming::from(listener)));
    let channel = Endpoint::from_shared(format!("http://{}", server.address)).unwrap().connect().await.unwrap();
    let mut client = HealthClient::new(channel.clone());

    for (origin, service, expected_code) in [
        ("guest", "", Code::PermissionDenied),
        ("a", "", Code::Ok),
        ("a", "unknown", Code::NotFound),
        ("a", "", Code::ResourceExhausted),
    ] {
        let mut request = tonic::Request::new(HealthCheckRequest { service: service.to_owned() });
        request.metadata_mut().insert("origin-app", origin.parse().unwrap());
        assert_eq!(client.check(request).await.map_or_else(|status| status.code(), |_| Code::Ok), expected_code);
    }
    let stats = engine.resource(CHECK_METHOD).stats();
    assert_eq!(stats.completed, 2);
    assert_eq!(stats.failed, 0);
    assert_eq!(stats.in_flight, 0);

    for path in ["/grpc.health.v1.Health/Unknown", "/unknown.Service/Check"] {
        let request =
            Request::post(path).header("content-type", "application/grpc").body(tonic::body::Body::empty()).unwrap();
        assert_eq!(channel.clone().oneshot(request).await.unwrap().headers()["grpc-status"], "12");
    }
    let _stream = client.watch(HealthCheckRequest::default()).await.unwrap();
    assert_eq!(list_resources(&engine), [CHECK_METHOD, WATCH_METHOD]);
    assert_eq!(engine.resource(WATCH_METHOD).stats().in_flight, 1);
}

#[tokio::test]
async fn server_errors_in_headers_and_trailers_are_failures() {
    #[derive(Clone, Copy)]
    enum StatusLocation {
        Headers,
        Trailers,
    }

    let engine = create_engine("flow: [{resource: a.B/C, count: 99}]");
    for (code, location, expected_total_failed) in [
        (0, StatusLocation::Trailers, 0),
        (5, StatusLocation::Trailers, 0),
        (13, StatusLocation::Trailers, 1),
        (3, StatusLocation::Headers, 1),
        (14, StatusLocation::Headers, 2),
    ] {
        let service = tower::service_fn(move |_| async move {
            let status = HeaderMap::from_iter([("grpc-status".parse().unwrap(), code.into())]);
            let (headers, trailers) = match location {
                StatusLocation::Headers => (status, None),
                StatusLocation::Trailers => (HeaderMap::new(), Some(Ok(status))),
            };
            let body = Full::new(Bytes::from("message")).with_trailers(std::future::ready(trailers));
            let mut response = Response::new(body);
            *response.headers_mut() = headers;
            Ok::<_, Infallible>(response)
        });
        let request = Request::post("/a.B/C").body(()).unwrap();
        let response = ServerLayer::new(&engine).grpc().layer(service).oneshot(request).await.unwrap();
        response.into_body().collect().await.unwrap();
        assert_eq!(engine.resource("a.B/C").stats().failed, expected_total_failed, "grpc-status {code}");
    }
}

#[tokio::test]
async fn interceptor_error_before_dispatch_creates_no_resource() {
    let engine = create_engine("[]");
    let interceptor =
        tower::service_fn(|_| async { Response::builder().header("grpc-status", 16).body(Full::<Bytes>::default()) });
    let request = Request::post("/unknown.Service/Check").body(()).unwrap();
    ServerLayer::new(&engine).grpc().layer(interceptor).oneshot(request).await.unwrap();
    assert!(list_resources(&engine).is_empty());
}
