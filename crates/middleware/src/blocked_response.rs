//! The response to a blocked request.

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use tidegate_engine::http_head::GRPC_STATUS;
use tidegate_engine::{BlockKind, Blocked};

use crate::config::Config;

const GRPC_MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
const GRPC_PERMISSION_DENIED: u16 = 7;
const GRPC_RESOURCE_EXHAUSTED: u16 = 8;

/// Builds the response to a blocked request. By default it discloses the kind of rule, and nothing else about the rule.
pub(crate) fn build_blocked_response(config: &Config, blocked: &Blocked, request: &Parts) -> Response<Bytes> {
    if let Some(build_response) = &config.block_handler {
        return build_response(blocked, request);
    }
    let message = format!("blocked: {}", blocked.kind());
    if config.is_grpc { build_grpc_response(blocked, message) } else { build_http_response(blocked, message) }
}

fn build_grpc_response(blocked: &Blocked, message: String) -> Response<Bytes> {
    let status = if blocked.kind() == BlockKind::Authority { GRPC_PERMISSION_DENIED } else { GRPC_RESOURCE_EXHAUSTED };
    let mut response = Response::new(Bytes::new());
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    headers.insert(GRPC_STATUS, status.into());
    if let Ok(message) = HeaderValue::try_from(message) {
        headers.insert(GRPC_MESSAGE, message);
    }
    response
}

fn build_http_response(blocked: &Blocked, message: String) -> Response<Bytes> {
    let mut response = Response::new(Bytes::from(message + "\n"));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    if blocked.kind() == BlockKind::Authority {
        *response.status_mut() = StatusCode::FORBIDDEN;
    } else {
        *response.status_mut() = StatusCode::TOO_MANY_REQUESTS;
        let delay_seconds = blocked.retry_after().map_or(1, |delay| delay.as_secs_f64().ceil() as u64);
        response.headers_mut().insert(header::RETRY_AFTER, delay_seconds.into());
    }
    response
}
