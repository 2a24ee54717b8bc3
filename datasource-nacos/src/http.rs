//! Requests to the HTTP port. They are rare, so no connection is kept.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use reqwest::{Method, RequestBuilder, StatusCode};
use tidegate_datasource_core::{Bytes, MAX_BYTES, SourceError, Tls, build_http_client, convert_http_error};

use crate::address::ServerAddress;

/// Less than a binding's default timeout, which leaves time for another server.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct HttpResponse {
    pub(crate) status: StatusCode,
    pub(crate) body: Bytes,
}

pub(crate) fn build_server_request(
    method: Method,
    server: &ServerAddress,
    path: &str,
    tls: Option<&Tls>,
) -> Result<RequestBuilder, SourceError> {
    let scheme = if tls.is_some() { "https" } else { "http" };
    build_request(method, &format!("{scheme}://{server}/{path}"), tls)
}

pub(crate) fn build_request(method: Method, url: &str, tls: Option<&Tls>) -> Result<RequestBuilder, SourceError> {
    let client = build_http_client(tls)?.build().map_err(convert_http_error)?;
    Ok(client.request(method, url).timeout(REQUEST_TIMEOUT))
}

/// Sends `request`, and reads a body of at most `MAX_BYTES`.
pub(crate) async fn send_request(request: RequestBuilder) -> Result<HttpResponse, SourceError> {
    let response = request.send().await.map_err(convert_http_error)?;
    let status = response.status();
    let body = Limited::new(reqwest::Body::from(response), MAX_BYTES).collect().await;
    let body = body.map_err(SourceError::from_transport_error)?;
    Ok(HttpResponse { status, body: body.to_bytes() })
}
