//! The settings of a client.

use std::fmt;

use tidegate_datasource_core::{Secret, Tls};

use crate::address::ServerAddress;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Options {
    pub(crate) servers: Servers,
    /// Empty for the default namespace.
    pub(crate) namespace: String,
    /// Without slashes at its ends.
    pub(crate) context_path: String,
    /// The path of the server list on an address server. By default, `serverlist` under `context_path`.
    pub(crate) endpoint_path: Option<String>,
    pub(crate) grpc_port_offset: i32,
    pub(crate) grpc_tls: Option<Tls>,
    pub(crate) http_tls: Option<Tls>,
    pub(crate) login: Option<Login>,
    pub(crate) key_source: Option<KeySource>,
    /// The region for version 4 signatures.
    pub(crate) signature_region: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Servers {
    Listed(Vec<ServerAddress>),
    /// An address server, which lists the servers.
    Endpoint(ServerAddress),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Login {
    pub(crate) user: String,
    pub(crate) password: Secret,
}

/// Where the Alibaba Cloud access key comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KeySource {
    Fixed {
        id: String,
        secret: Secret,
    },
    /// A URL that returns a RAM role's temporary key.
    Url(Secret),
}

impl Options {
    pub(crate) fn new(servers: Servers) -> Self {
        Self {
            servers,
            namespace: String::new(),
            context_path: "nacos".to_owned(),
            endpoint_path: None,
            grpc_port_offset: 1000,
            grpc_tls: None,
            http_tls: None,
            login: None,
            key_source: None,
            signature_region: None,
        }
    }

    pub(crate) fn select_grpc_tls(&self, server: &ServerAddress) -> Option<Tls> {
        self.select_tls(self.grpc_tls.as_ref(), server.is_https)
    }

    pub(crate) fn select_http_tls(&self, server: &ServerAddress) -> Option<Tls> {
        self.select_tls(self.http_tls.as_ref(), server.is_https)
    }

    /// Returns `port_tls`, except that an `https://` address uses TLS even on a port that has no TLS settings.
    pub(crate) fn select_tls(&self, port_tls: Option<&Tls>, is_https: bool) -> Option<Tls> {
        if !is_https {
            return port_tls.cloned();
        }
        Some(port_tls.or(self.http_tls.as_ref()).or(self.grpc_tls.as_ref()).cloned().unwrap_or_default())
    }

    /// Prefixes `path` with the context path.
    pub(crate) fn format_api_path(&self, path: &str) -> String {
        if self.context_path.is_empty() { path.to_owned() } else { format!("{}/{path}", self.context_path) }
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed(servers) => servers.iter().map(ToString::to_string).collect::<Vec<_>>().join(",").fmt(f),
            Self::Endpoint(endpoint) => endpoint.fmt(f),
        }
    }
}
