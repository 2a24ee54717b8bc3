//! Requests to the HTTP API of a Consul agent.

use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode, Url};
use tidegate_datasource_core::{Bytes, Connection, Secret, SourceError, Tls, build_http_client, convert_http_error};

/// A Consul agent. Its clones and sources share their connections.
#[derive(Clone, Debug)]
pub struct Consul {
    pub(crate) authority: String,
    token: Option<Secret>,
    tls: Option<Tls>,
    connection: Connection<reqwest::Client>,
}

pub(crate) struct Request<'a> {
    pub(crate) method: Method,
    /// The path below `/v1`, without percent-encoding.
    pub(crate) path: &'a str,
    pub(crate) query: &'a str,
    pub(crate) body: Bytes,
}

pub(crate) struct Response {
    pub(crate) status: StatusCode,
    /// The value of the header `X-Consul-Index`, or 0 if the header is absent.
    pub(crate) index: u64,
    pub(crate) body: Bytes,
}

impl Consul {
    /// Creates a client for the agent at `host` and `port`.
    pub fn new(host: &str, port: u16) -> Self {
        Self { authority: format!("{host}:{port}"), token: None, tls: None, connection: Connection::default() }
    }

    /// Sends `token` as the ACL token of each request.
    #[must_use]
    pub fn token(self, token: impl Into<Secret>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Connects with TLS. This requires the cargo feature `tls` of `tidegate` or `tidegate-datasource-core`.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), connection: Connection::default(), ..self }
    }

    pub(crate) fn create_http_client(&self) -> Result<reqwest::Client, SourceError> {
        build_http_client(self.tls.as_ref())?.build().map_err(convert_http_error)
    }

    /// Sends `request` with the shared HTTP client, which is replaced after an outage.
    pub(crate) async fn send_request(&self, request: Request<'_>) -> Result<Response, SourceError> {
        let connect = async |_| self.create_http_client();
        let send_request = |http_client| self.send_with_client(http_client, request);
        self.connection.run_request(connect, send_request, SourceError::is_outage).await
    }

    pub(crate) async fn send_with_client(
        &self,
        http_client: reqwest::Client,
        request: Request<'_>,
    ) -> Result<Response, SourceError> {
        let url = self.build_url(request.path, request.query)?;
        let mut builder = http_client.request(request.method, url).body(request.body);
        if let Some(token) = &self.token {
            let mut header_value = HeaderValue::try_from(token.expose().trim())
                .map_err(|_| SourceError::Denied("the token is malformed".to_owned()))?;
            header_value.set_sensitive(true);
            builder = builder.header("X-Consul-Token", header_value);
        }
        read_response(builder.send().await.map_err(convert_http_error)?).await
    }

    fn build_url(&self, path: &str, query: &str) -> Result<Url, SourceError> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let mut url = Url::parse(&format!("{scheme}://{}/v1?{query}", self.authority))
            .map_err(SourceError::from_transport_error)?;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path.split('/'));
        }
        Ok(url)
    }
}

async fn read_response(response: reqwest::Response) -> Result<Response, SourceError> {
    let status = response.status();
    if matches!(status, StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED) {
        return Err(SourceError::Denied("Consul responded with 403; check the token and its policy".to_owned()));
    }
    let index = response.headers().get("X-Consul-Index").and_then(|value| value.to_str().ok()?.parse().ok());
    // A 404 from Consul has an index. A 404 from a proxy has none, and must not be treated as a deletion.
    if status.is_server_error() || (status == StatusCode::NOT_FOUND && index.is_none()) {
        return Err(create_status_error(status));
    }
    let body = response.bytes().await.map_err(convert_http_error)?;
    Ok(Response { status, index: index.unwrap_or_default(), body })
}

/// Creates the error for a `status` that the request does not expect.
pub(crate) fn create_status_error(status: StatusCode) -> SourceError {
    let message = format!("the response status was {status}");
    match status {
        StatusCode::BAD_REQUEST => {
            SourceError::Denied(format!("{message}; check `rule-key`, and whether `port` requires TLS"))
        }
        StatusCode::TOO_MANY_REQUESTS => SourceError::Unreachable(format!("{message}; check Consul's `limits`")),
        _ => SourceError::Unreachable(message),
    }
}
