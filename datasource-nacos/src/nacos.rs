//! The public handle on a cluster.

use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use tidegate_datasource_core::{Secret, Tls};

use crate::address::{DEFAULT_ENDPOINT_PORT, DEFAULT_SERVER_PORT, ServerAddress};
use crate::client::Client;
use crate::config::source::NacosSource;
use crate::discovery::NacosDiscovery;
use crate::grpc::state::Topic;
use crate::name::{InvalidName, validate_data_id, validate_group, validate_namespace};
use crate::options::{KeySource, Login, Options, Servers};

/// A Nacos cluster and a namespace in it.
///
/// Its clones and all their sources share one login, one connection for documents and one for discovery. A connection
/// opens when it is first needed, and closes when the last of them is dropped. Two values are equal if their settings
/// are.
#[derive(Clone, Debug)]
pub struct Nacos(Arc<Client>);

impl Nacos {
    /// A cluster with these servers, each `host` or `host:port` with the HTTP port (8848 by default). A server with
    /// `https://` uses TLS on both ports. The client writes no files, so `_state_dir` is not used.
    ///
    /// # Errors
    ///
    /// [`InvalidName::Server`] if `servers` is empty or holds an invalid address.
    pub fn new(
        servers: impl IntoIterator<Item = impl AsRef<str>>,
        _state_dir: impl Into<PathBuf>,
    ) -> Result<Self, InvalidName> {
        let servers = servers.into_iter().map(|server| ServerAddress::parse(server.as_ref(), DEFAULT_SERVER_PORT));
        let servers = servers.collect::<Result<Vec<_>, _>>()?;
        if servers.is_empty() {
            return Err(InvalidName::Server);
        }
        Ok(Self::from_options(Options::new(Servers::Listed(servers))))
    }

    /// A cluster whose servers an address server lists. `endpoint` is its `host` or `host:port` (8080 by default). With
    /// `https://`, the listed servers use TLS too.
    ///
    /// # Errors
    ///
    /// [`InvalidName::Server`] if `endpoint` is not a valid address.
    pub fn with_endpoint(endpoint: &str, _state_dir: impl Into<PathBuf>) -> Result<Self, InvalidName> {
        let endpoint = ServerAddress::parse(endpoint, DEFAULT_ENDPOINT_PORT)?;
        let is_https = endpoint.is_https;
        let nacos = Self::from_options(Options::new(Servers::Endpoint(endpoint)));
        Ok(if is_https { nacos.tls(Tls::default()) } else { nacos })
    }

    fn from_options(options: Options) -> Self {
        Self(Arc::new(Client::new(options)))
    }

    fn change_options(self, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = self.0.options.clone();
        change(&mut options);
        Self::from_options(options)
    }

    /// Uses the namespace with this id, instead of `public`.
    #[must_use]
    pub fn namespace(self, id: &str) -> Self {
        // Nacos 2 knows the default namespace only as blank.
        self.change_options(|options| options.namespace = if id == "public" { "" } else { id }.to_owned())
    }

    /// Logs in as `user` when a server requires it.
    #[must_use]
    pub fn login(self, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        self.change_options(|options| options.login = Some(Login { user: user.into(), password: password.into() }))
    }

    /// Signs each request with an Alibaba Cloud access key.
    #[must_use]
    pub fn access_key(self, id: impl Into<String>, secret: impl Into<Secret>) -> Self {
        let key_source = KeySource::Fixed { id: id.into(), secret: secret.into() };
        self.change_options(|options| options.key_source = Some(key_source))
    }

    /// Signs each request with a RAM role's temporary key, which `url` returns as JSON. It replaces an access key.
    #[must_use]
    pub fn security_credentials_url(self, url: &str) -> Self {
        self.change_options(|options| options.key_source = Some(KeySource::Url(url.into())))
    }

    /// Makes version 4 signatures for this Alibaba Cloud region, such as `cn-hangzhou`.
    #[must_use]
    pub fn signature_region(self, region_id: &str) -> Self {
        self.change_options(|options| options.signature_region = Some(region_id.to_owned()))
    }

    /// Sets the path prefix of the HTTP API, instead of `/nacos`.
    #[must_use]
    pub fn context_path(self, path: &str) -> Self {
        self.change_options(|options| options.context_path = path.trim_matches('/').to_owned())
    }

    /// Sets the path of the server list on the address server, instead of `serverlist` under the context path.
    #[must_use]
    pub fn endpoint_path(self, path: &str) -> Self {
        self.change_options(|options| options.endpoint_path = Some(path.trim_matches('/').to_owned()))
    }

    /// Sets the gRPC port minus the HTTP port, instead of 1000.
    #[must_use]
    pub fn grpc_port_offset(self, offset: i32) -> Self {
        self.change_options(|options| options.grpc_port_offset = offset)
    }

    /// Uses TLS on both ports. It needs the cargo feature `tls`.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        self.grpc_tls(Some(tls.clone())).http_tls(Some(tls))
    }

    /// Sets TLS for the gRPC port, which carries documents and tokens. `None` has no effect on an `https://` server.
    #[must_use]
    pub fn grpc_tls(self, tls: Option<Tls>) -> Self {
        self.change_options(|options| options.grpc_tls = tls)
    }

    /// Sets TLS for the HTTP port, which carries the password. `None` has no effect on an `https://` server.
    #[must_use]
    pub fn http_tls(self, tls: Option<Tls>) -> Self {
        self.change_options(|options| options.http_tls = tls)
    }

    /// A source for one data-id.
    ///
    /// # Errors
    ///
    /// [`InvalidName::Name`] if the namespace, `group` or `data_id` is invalid.
    pub fn source(&self, group: &str, data_id: &str) -> Result<NacosSource, InvalidName> {
        validate_namespace(&self.0.options.namespace)?;
        validate_group(group)?;
        validate_data_id(data_id)?;
        Ok(NacosSource::new(Arc::clone(&self.0), Topic { group: group.to_owned(), name: data_id.to_owned() }))
    }

    /// The services of `group`. Java's default is `DEFAULT_GROUP`.
    ///
    /// # Errors
    ///
    /// [`InvalidName::Name`] if the namespace or `group` is invalid.
    pub fn discovery(&self, group: &str) -> Result<NacosDiscovery, InvalidName> {
        validate_namespace(&self.0.options.namespace)?;
        validate_group(group)?;
        Ok(NacosDiscovery { client: Arc::clone(&self.0), group: group.to_owned() })
    }
}

impl PartialEq for Nacos {
    fn eq(&self, other: &Self) -> bool {
        self.0.options == other.0.options
    }
}

impl Eq for Nacos {}

impl Hash for Nacos {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.options.hash(hasher);
    }
}
