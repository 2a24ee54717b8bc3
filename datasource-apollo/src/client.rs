//! Discovers Apollo's config services, and sends requests to them.

use std::time::{Duration, SystemTime};

use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tidegate_datasource_core::{Bytes, Connection, Secret, SourceError, Tls, build_http_client, convert_http_error};

use crate::signature::compute_signature;

pub(crate) const DEFAULT_CLUSTER: &str = "default";
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(1);

/// One application in an Apollo installation. Its clones and sources share their connections.
#[derive(Clone, Debug)]
pub struct Apollo {
    server_urls: Vec<String>,
    server_role: ServerRole,
    pub(crate) app_id: String,
    pub(crate) cluster: String,
    secret: Option<Secret>,
    tls: Option<Tls>,
    connection: Connection<ServerList>,
}

#[derive(Clone, Copy, Debug)]
enum ServerRole {
    /// The server lists the config services.
    MetaServer,
    ConfigService,
}

/// Equivalent servers, and the HTTP client for them.
#[derive(Clone)]
pub(crate) struct ServerList {
    http_client: reqwest::Client,
    /// Each request tries the servers in this order.
    base_urls: Vec<String>,
}

pub(crate) struct Response {
    /// 200, 304 or 404. Every other status is an error.
    pub(crate) status: StatusCode,
    body: Bytes,
}

/// One entry in a meta server's list of config services.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ConfigServiceEntry {
    homepage_url: String,
}

impl Apollo {
    /// Creates a client for the application `app_id` that discovers the config services through `meta_servers`.
    pub fn new(meta_servers: impl IntoIterator<Item = impl Into<String>>, app_id: impl Into<String>) -> Self {
        Self {
            server_urls: meta_servers.into_iter().map(Into::into).collect(),
            server_role: ServerRole::MetaServer,
            app_id: app_id.into(),
            cluster: DEFAULT_CLUSTER.to_owned(),
            secret: None,
            tls: None,
            connection: Connection::default(),
        }
    }

    /// Creates a client for the application `app_id` that uses the config services `services`, without discovery.
    pub fn with_config_services(
        services: impl IntoIterator<Item = impl Into<String>>,
        app_id: impl Into<String>,
    ) -> Self {
        Self { server_role: ServerRole::ConfigService, ..Self::new(services, app_id) }
    }

    /// Selects the Apollo cluster `cluster` instead of `default`.
    #[must_use]
    pub fn cluster(self, cluster: impl Into<String>) -> Self {
        Self { cluster: cluster.into(), ..self }
    }

    /// Signs each request with `secret`, the secret of an access key.
    #[must_use]
    pub fn access_key(self, secret: impl Into<Secret>) -> Self {
        Self { secret: Some(secret.into()), ..self }
    }

    /// Connects with TLS. This requires the cargo feature `tls` of `tidegate` or `tidegate-datasource-core`.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), connection: Connection::default(), ..self }
    }

    /// Returns the `host:port` of every configured server, separated by commas.
    pub(crate) fn authority(&self) -> String {
        self.server_urls.iter().filter_map(|url| extract_host_and_port(url)).collect::<Vec<_>>().join(",")
    }

    /// Runs `request` with the list of config services, which is discovered again after an outage.
    pub(crate) async fn run_request<T, F: Future<Output = Result<T, SourceError>>>(
        &self,
        request: impl FnOnce(ServerList) -> F,
    ) -> Result<T, SourceError> {
        let connect = |reconnect_count| self.discover_config_services(reconnect_count);
        self.connection.run_request(connect, request, SourceError::is_outage).await
    }

    async fn discover_config_services(&self, reconnect_count: usize) -> Result<ServerList, SourceError> {
        let http_client = build_http_client(self.tls.as_ref())?.build().map_err(convert_http_error)?;
        let servers = ServerList { http_client, base_urls: self.build_base_urls(&self.server_urls, reconnect_count) };
        match self.server_role {
            ServerRole::ConfigService => Ok(servers),
            ServerRole::MetaServer => {
                let query = [("appId", self.app_id.as_str())];
                let response =
                    self.get_with_failover(&servers, &["services", "config"], &query, DISCOVERY_TIMEOUT).await?;
                let entries: Vec<ConfigServiceEntry> = response.parse_json()?;
                let service_urls: Vec<_> = entries.into_iter().map(|entry| entry.homepage_url).collect();
                Ok(ServerList { base_urls: self.build_base_urls(&service_urls, reconnect_count), ..servers })
            }
        }
    }

    /// Adds the missing schemes to `urls`, and rotates them by `reconnect_count`, so that one unresponsive server
    /// cannot delay every attempt.
    fn build_base_urls(&self, urls: &[String], reconnect_count: usize) -> Vec<String> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let first_index = reconnect_count % urls.len().max(1);
        let rotated_urls = urls.iter().cycle().skip(first_index).take(urls.len());
        rotated_urls.map(|url| if url.contains("://") { url.clone() } else { format!("{scheme}://{url}") }).collect()
    }

    /// Sends a `GET` request to each of `servers` in turn, and returns the first response. A 404 may come from a
    /// proxy, so it is returned only if no server sends another response.
    pub(crate) async fn get_with_failover(
        &self,
        servers: &ServerList,
        path_segments: &[&str],
        query: &[(&str, &str)],
        timeout: Duration,
    ) -> Result<Response, SourceError> {
        let mut fallback_result = Err(SourceError::Unreachable("no config service is listed".to_owned()));
        for base_url in &servers.base_urls {
            let url = build_url(base_url, path_segments, query)?;
            match self.send_request(&servers.http_client, url, timeout).await {
                Ok(response) if response.status == StatusCode::NOT_FOUND => fallback_result = Ok(response),
                Err(error) if error.is_outage() => fallback_result = fallback_result.or(Err(error)),
                result => return result,
            }
        }
        fallback_result
    }

    async fn send_request(
        &self,
        http_client: &reqwest::Client,
        url: Url,
        timeout: Duration,
    ) -> Result<Response, SourceError> {
        if self.tls.is_some() && url.scheme() != "https" {
            let server = url.origin().ascii_serialization();
            let message = format!("TLS is enabled, but {server} is not https; set `config-service`");
            return Err(SourceError::Unreachable(message));
        }
        let path_and_query = match url.query() {
            Some(query) => format!("{}?{query}", url.path()),
            None => url.path().to_owned(),
        };
        let mut request = http_client.get(url).timeout(timeout);
        if let Some(secret) = &self.secret {
            let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string();
            let signature = compute_signature(secret, &timestamp, &path_and_query);
            request = request
                .header("Authorization", format!("Apollo {}:{signature}", self.app_id))
                .header("Timestamp", timestamp);
        }
        let response = request.send().await.map_err(convert_http_error)?;
        match response.status() {
            status @ (StatusCode::OK | StatusCode::NOT_MODIFIED | StatusCode::NOT_FOUND) => {
                Ok(Response { status, body: response.bytes().await.map_err(convert_http_error)? })
            }
            StatusCode::UNAUTHORIZED => Err(SourceError::Denied(
                "Apollo responded with 401; check the access key, and this machine's clock".to_owned(),
            )),
            status => Err(SourceError::Unreachable(format!("the response status was {status}"))),
        }
    }
}

impl Response {
    pub(crate) fn parse_json<T: DeserializeOwned>(&self) -> Result<T, SourceError> {
        serde_json::from_slice(&self.body)
            .map_err(|_| SourceError::Unreachable("the response is not an Apollo response".to_owned()))
    }
}

fn build_url(base_url: &str, path_segments: &[&str], query: &[(&str, &str)]) -> Result<Url, SourceError> {
    let mut url = Url::parse(base_url).map_err(SourceError::from_transport_error)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path_segments);
    }
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    Ok(url)
}

/// Returns the `host:port` of `url`, without its scheme, user information or path.
fn extract_host_and_port(url: &str) -> Option<&str> {
    url.rsplit("://").next()?.split('/').next()?.rsplit('@').next()
}
