//! The session with a ZooKeeper ensemble, and its watches.

use std::time::Duration;

use futures_util::StreamExt;
use tidegate_datasource_core::{Connection, Hints, Secret, SourceError};
use zookeeper_client::{Client, Error, EventType, OneshotWatcher};

use crate::node::NodeAccess;

const CONNECTION_TIMEOUT: Duration = Duration::from_secs(1);

/// A ZooKeeper ensemble. Its clones and sources share one session, which is opened on first use.
#[derive(Clone, Debug)]
pub struct ZooKeeper {
    /// The addresses of the servers, separated by commas.
    pub(crate) servers: String,
    credentials: Option<Credentials>,
    connection: Connection<Client>,
}

#[derive(Clone, Debug)]
struct Credentials {
    user: String,
    password: Secret,
}

impl ZooKeeper {
    /// Creates a client for `servers`, each of which is `host:port`. The last address may end in a `/chroot` path.
    pub fn new(servers: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let servers = servers.into_iter().map(Into::into).collect::<Vec<_>>().join(",");
        Self { servers, credentials: None, connection: Connection::default() }
    }

    /// Authenticates as `user` with `password`, by the `digest` scheme.
    #[must_use]
    pub fn login(self, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        let credentials = Credentials { user: user.into(), password: password.into() };
        Self { credentials: Some(credentials), connection: Connection::default(), ..self }
    }

    pub(crate) fn default_access(&self) -> NodeAccess {
        if self.credentials.is_some() { NodeAccess::WorldRead } else { NodeAccess::Open }
    }

    /// Watches `path` with one-shot watchers, calling `create_watcher` again after each event. A persistent watcher
    /// would miss a change that is made while the client is disconnected.
    pub(crate) async fn watch_path<F>(
        &self,
        path: String,
        create_watcher: fn(Client, String) -> F,
    ) -> Result<Hints, SourceError>
    where
        F: Future<Output = Result<OneshotWatcher, Error>> + Send + 'static,
    {
        let create_first_watcher = async |client: Client| {
            let watcher = create_watcher(client.clone(), path.clone()).await?;
            Ok((client, watcher))
        };
        let (client, first_watcher) = self.run_request(create_first_watcher).await.map_err(convert_error)?;
        let wait_for_change = move |watcher: OneshotWatcher| {
            let client = client.clone();
            let path = path.clone();
            async move {
                if watcher.changed().await.event_type == EventType::Session {
                    return None;
                }
                let next_watcher = create_watcher(client, path).await.ok()?;
                Some(((), next_watcher))
            }
        };
        Ok(futures_util::stream::unfold(first_watcher, wait_for_change).boxed())
    }

    /// Runs `request` in the current session. An expired session never recovers, so every outage replaces the session.
    pub(crate) async fn run_request<T, F: Future<Output = Result<T, Error>>>(
        &self,
        request: impl FnOnce(Client) -> F,
    ) -> Result<T, Error> {
        self.connection.run_request(|_| self.connect(), request, is_outage).await
    }

    async fn connect(&self) -> Result<Client, Error> {
        let mut connector = Client::connector().with_connection_timeout(CONNECTION_TIMEOUT).with_fail_eagerly();
        if let Some(Credentials { user, password }) = &self.credentials {
            connector = connector.with_auth("digest", format!("{user}:{}", password.expose()).as_bytes());
        }
        connector.connect(&self.servers).await
    }
}

fn is_outage(error: &Error) -> bool {
    !matches!(error, Error::NoNode | Error::NodeExists | Error::BadVersion | Error::NoAuth)
}

pub(crate) fn convert_error(error: Error) -> SourceError {
    match error {
        Error::NoAuth | Error::AuthFailed | Error::InvalidAcl => {
            SourceError::Denied(format!("{error}; check the user, the password and the node's ACL"))
        }
        _ => SourceError::from_transport_error(error),
    }
}
