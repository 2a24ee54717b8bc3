//! One connection to an etcd cluster, which fails over to the next endpoint after an outage.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use etcd_client::{Client, ConnectOptions, Error};
use tidegate_datasource_core::{Connection, Secret, Tls};

use crate::error::{is_outage, needs_login};

/// etcd closes a connection that sends pings more often than this.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEP_ALIVE_TIMEOUT: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// The time to connect and get a first response if there are other endpoints, so that an unresponsive endpoint cannot
/// consume the whole timeout of the request.
const FAILOVER_TIMEOUT: Duration = Duration::from_millis(1200);

/// An etcd cluster. Its clones and sources share one connection, which is opened on first use.
#[derive(Clone)]
pub struct Etcd {
    endpoints: Arc<[String]>,
    credentials: Option<Credentials>,
    tls: Option<Tls>,
    connection: Connection<Client>,
}

#[derive(Clone, Debug)]
struct Credentials {
    user: String,
    password: Secret,
}

impl Etcd {
    /// Creates a client for `endpoints`, each of which is `host:port` or a URL. The scheme of a URL is ignored:
    /// [`tls`](Self::tls) determines it.
    pub fn new(endpoints: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            endpoints: endpoints.into_iter().map(Into::into).collect(),
            credentials: None,
            tls: None,
            connection: Connection::default(),
        }
    }

    /// Authenticates as `user` with `password`.
    #[must_use]
    pub fn login(self, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        let credentials = Credentials { user: user.into(), password: password.into() };
        Self { credentials: Some(credentials), connection: Connection::default(), ..self }
    }

    /// Connects with TLS. This requires the cargo feature `tls`.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), connection: Connection::default(), ..self }
    }

    /// Returns the `host:port` of every endpoint, separated by commas.
    pub(crate) fn authority(&self) -> String {
        self.endpoints.iter().map(|endpoint| extract_host_and_port(endpoint)).collect::<Vec<_>>().join(",")
    }

    /// Runs an idempotent `request` on each endpoint in turn, until one responds.
    pub(crate) async fn run_with_failover<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl Fn(Client) -> F,
    ) -> Result<T, Error> {
        for _ in 1..self.endpoints.len() {
            match self.run_request(&request).await {
                Err(error) if is_outage(&error) => {}
                result => return result,
            }
        }
        self.run_request(request).await
    }

    /// Runs `request` on the current endpoint. It is retried only if the auth token has expired, in which case etcd has
    /// not executed it.
    pub(crate) async fn run_request<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl Fn(Client) -> F,
    ) -> Result<T, Error> {
        let run_with_login = |mut client: Client| async move {
            match (request(client.clone()).await, &self.credentials) {
                (Err(error), Some(Credentials { user, password })) if needs_login(&error) => {
                    client.update_user(Some((user.clone(), password.expose().to_owned()))).await?;
                    request(client).await
                }
                (result, _) => result,
            }
        };
        self.connection.run_request(|reconnect_count| self.connect(reconnect_count), run_with_login, is_outage).await
    }

    async fn connect(&self, reconnect_count: usize) -> Result<Client, Error> {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let endpoint_url = reconnect_count
            .checked_rem(self.endpoints.len())
            .map(|index| format!("{scheme}://{}", extract_host_and_port(&self.endpoints[index])));
        let options = self.build_connect_options()?;
        let connect_and_probe = async {
            let mut client = Client::connect(endpoint_url.as_slice(), Some(options)).await?;
            // The client connects lazily, so send a request. Even a denial shows that the endpoint responds.
            match client.status().await {
                Err(error) if is_outage(&error) => Err(error),
                _ => Ok(client),
            }
        };
        let timeout = if self.endpoints.len() > 1 { FAILOVER_TIMEOUT } else { Duration::MAX };
        tokio::time::timeout(timeout, connect_and_probe).await.map_err(|elapsed| Error::IoError(elapsed.into()))?
    }

    fn build_connect_options(&self) -> Result<ConnectOptions, Error> {
        let mut options = ConnectOptions::new()
            .with_keep_alive(KEEP_ALIVE_INTERVAL, KEEP_ALIVE_TIMEOUT)
            .with_connect_timeout(CONNECT_TIMEOUT)
            // Otherwise an endpoint that has lost its leader stops responding without reporting an error.
            .with_require_leader(true);
        if let Some(Credentials { user, password }) = &self.credentials {
            options = options.with_user(user, password.expose());
        }
        if let Some(tls) = &self.tls {
            tls.install_crypto_provider().map_err(|error| Error::InvalidArgs(error.to_string()))?;
            #[cfg(feature = "tls")]
            {
                options = options.with_tls(build_tls_options(tls));
            }
        }
        Ok(options)
    }
}

impl fmt::Debug for Etcd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Etcd").field("endpoints", &self.authority()).field("credentials", &self.credentials).finish()
    }
}

#[cfg(feature = "tls")]
fn build_tls_options(tls: &Tls) -> etcd_client::TlsOptions {
    use etcd_client::{Certificate, Identity, TlsOptions};

    let mut options = match &tls.ca {
        Some(ca) => TlsOptions::new().ca_certificate(Certificate::from_pem(ca)),
        None => TlsOptions::new().with_native_roots(),
    };
    if let Some((certificate, key)) = &tls.identity {
        options = options.identity(Identity::from_pem(certificate, key.expose()));
    }
    options
}

/// Returns the `host:port` of `endpoint`, without its scheme or the user information before an `@`.
fn extract_host_and_port(endpoint: &str) -> &str {
    endpoint.trim_end_matches('/').rsplit(['/', '@']).next().unwrap_or_default()
}
