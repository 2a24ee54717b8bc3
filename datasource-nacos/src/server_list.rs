//! The servers of a cluster, from the settings or from an address server.

use parking_lot::Mutex;
use reqwest::Method;
use tidegate_datasource_core::SourceError;

use crate::address::{DEFAULT_SERVER_PORT, ServerAddress};
use crate::http::{build_server_request, send_request};
use crate::options::{Options, Servers};

#[derive(Default)]
pub(crate) struct ServerList {
    /// The address server's last list, which is used while that server is down.
    last_listed: Mutex<Option<Vec<ServerAddress>>>,
}

impl ServerList {
    /// Returns at least one server. An address server is asked on every call, so a new connection follows its changes.
    pub(crate) async fn resolve(&self, options: &Options) -> Result<Vec<ServerAddress>, SourceError> {
        match &options.servers {
            Servers::Listed(servers) => Ok(servers.clone()),
            Servers::Endpoint(endpoint) => match fetch_servers(options, endpoint).await {
                Ok(servers) => Ok(self.last_listed.lock().insert(servers).clone()),
                Err(error) => self.last_listed.lock().clone().ok_or(error),
            },
        }
    }
}

async fn fetch_servers(options: &Options, endpoint: &ServerAddress) -> Result<Vec<ServerAddress>, SourceError> {
    let path = options.endpoint_path.clone().unwrap_or_else(|| options.format_api_path("serverlist"));
    // An address server is a separate service, so only its own scheme decides whether it uses TLS.
    let tls = options.select_tls(None, endpoint.is_https);
    let mut request = build_server_request(Method::GET, endpoint, &path, tls.as_ref())?;
    if !options.namespace.is_empty() {
        request = request.query(&[("namespace", &options.namespace)]);
    }
    let response = send_request(request).await?;
    let status = response.status;
    let text = String::from_utf8_lossy(&response.body);
    let servers: Vec<_> = text.lines().flat_map(|line| ServerAddress::parse(line, DEFAULT_SERVER_PORT)).collect();
    if !status.is_success() || servers.is_empty() {
        return Err(SourceError::Unreachable(format!("the endpoint {endpoint} lists no server at /{path} ({status})")));
    }
    Ok(servers)
}
