//! The connection to a Redis server, at a fixed address or at the address that Redis Sentinel reports.

use redis::aio::{MultiplexedConnection, PubSub};
use redis::{Client, Cmd, ErrorKind, FromRedisValue, RedisConnectionInfo, RedisError, RedisResult};
use tidegate_datasource_core::{Connection, Secret, Tls};

use crate::address::ServerAddress;
use crate::error::{is_denial, is_missing_script};
use crate::sentinel::{SentinelConfig, require_master_role};
use crate::transport::{create_client, open_connection};

const DEFAULT_SENTINEL_PORT: u16 = 26379;

/// A Redis server. Its clones and sources share one connection for commands, and each watch has its own connection.
#[derive(Clone, Debug)]
pub struct Redis {
    location: Location,
    database: u32,
    credentials: Option<Credentials>,
    tls: Option<Tls>,
    connection: Connection<ConnectedClient>,
}

#[derive(Clone, Debug)]
enum Location {
    Direct(ServerAddress),
    Sentinel(SentinelConfig),
}

#[derive(Clone, Debug)]
struct Credentials {
    /// `None` for the default user.
    user: Option<String>,
    password: Secret,
}

#[derive(Clone)]
struct ConnectedClient {
    address: ServerAddress,
    client: Client,
    connection: MultiplexedConnection,
}

impl Redis {
    /// Creates a client for the server at `host` and `port`.
    pub fn new(host: &str, port: u16) -> Self {
        Self::from_location(Location::Direct(ServerAddress { host: host.to_owned(), port }))
    }

    /// Creates a client for the master that Redis Sentinel monitors under the name `master`.
    ///
    /// Each of `sentinels` is `host:port`, or `host` for the port 26379. `password` authenticates to the sentinels,
    /// not to the master.
    ///
    /// Each read and write queries all sentinels, and uses the master of the latest failover. A write fails unless at
    /// least half of `sentinels` respond.
    pub fn with_sentinels(
        sentinels: impl IntoIterator<Item = impl AsRef<str>>,
        master: &str,
        password: Option<Secret>,
    ) -> Self {
        let addresses = sentinels
            .into_iter()
            .map(|sentinel| ServerAddress::parse(sentinel.as_ref(), DEFAULT_SENTINEL_PORT))
            .collect();
        Self::from_location(Location::Sentinel(SentinelConfig { addresses, master_name: master.to_owned(), password }))
    }

    fn from_location(location: Location) -> Self {
        Self { location, database: 0, credentials: None, tls: None, connection: Connection::default() }
    }

    /// Selects `database` instead of database 0. With Redis Sentinel, Java always reads database 0.
    #[must_use]
    pub fn database(self, database: u32) -> Self {
        Self { database, connection: Connection::default(), ..self }
    }

    /// Authenticates with `password` as `user`, or with `None` as the default user.
    #[must_use]
    pub fn login(self, user: Option<&str>, password: impl Into<Secret>) -> Self {
        let credentials = Credentials { user: user.map(str::to_owned), password: password.into() };
        Self { credentials: Some(credentials), connection: Connection::default(), ..self }
    }

    /// Connects with TLS, also to the sentinels. This requires the cargo feature `tls`.
    #[must_use]
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), connection: Connection::default(), ..self }
    }

    /// Returns a client for the same server that has its own connection.
    #[must_use]
    pub fn unshared(&self) -> Self {
        Self { connection: Connection::default(), ..self.clone() }
    }

    /// Returns the `redis://` URL of `key`, without credentials.
    pub(crate) fn format_address(&self, key: &str) -> String {
        let mut query_parameters = Vec::new();
        let authority = match &self.location {
            Location::Direct(address) => address.to_string(),
            Location::Sentinel(config) => {
                query_parameters.push(format!("master-id={}", config.master_name));
                config.addresses.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
            }
        };
        if self.database != 0 {
            query_parameters.push(format!("database={}", self.database));
        }
        let separator = if query_parameters.is_empty() { "" } else { "?" };
        format!("redis://{authority}/{key}{separator}{}", query_parameters.join("&"))
    }

    pub(crate) async fn send_command<T: FromRedisValue>(&self, command: &Cmd) -> RedisResult<T> {
        let request =
            |mut connected: ConnectedClient| async move { command.query_async(&mut connected.connection).await };
        let is_outage = |error: &RedisError| !is_denial(error) && !is_missing_script(error);
        self.connection.run_request(|_| self.connect(), request, is_outage).await
    }

    /// Opens a publish/subscribe connection to the server that receives the commands.
    pub(crate) async fn open_pubsub(&self) -> RedisResult<PubSub> {
        let request = |connected: ConnectedClient| async move { connected.client.get_async_pubsub().await };
        let is_outage = |error: &RedisError| !is_denial(error);
        self.connection.run_request(|_| self.connect(), request, is_outage).await
    }

    /// Ensures that the connection is to the master before a read. Without a quorum of sentinels, an existing
    /// connection stays in use, because the sentinels that respond may have missed a failover.
    pub(crate) async fn prepare_read(&self) -> RedisResult<()> {
        let Location::Sentinel(config) = &self.location else { return Ok(()) };
        match config.find_master(self.tls.as_ref()).await {
            Ok(master) if master.has_quorum => self.switch_to_master(&master.address).await,
            lookup => {
                let connect = async |_| self.connect_to(lookup?.address).await;
                self.connection.run_request(connect, async |_| Ok(()), |_| true).await
            }
        }
    }

    /// Ensures that the connection is to the master before a write. After a failover, the old master keeps accepting
    /// writes for some time, and then discards them.
    pub(crate) async fn prepare_write(&self) -> RedisResult<()> {
        let Location::Sentinel(config) = &self.location else { return Ok(()) };
        let master = config.find_master(self.tls.as_ref()).await?;
        if !master.has_quorum {
            let description = "fewer than half of the sentinels responded, so nothing was written";
            return Err(RedisError::from((ErrorKind::Io, description)));
        }
        self.switch_to_master(&master.address).await
    }

    /// Replaces the connection unless it is to `master_address` and that server is still a master.
    async fn switch_to_master(&self, master_address: &ServerAddress) -> RedisResult<()> {
        let connect = |_| self.connect_to(master_address.clone());
        let verify_connection = |mut connected: ConnectedClient| async move {
            if connected.address != *master_address {
                return Err(RedisError::from((ErrorKind::Io, "the address of the master has changed")));
            }
            require_master_role(&mut connected.connection, master_address).await
        };
        // Every error counts as an outage, which discards the connection, so the second attempt has a new one.
        match self.connection.run_request(connect, verify_connection, |_| true).await {
            Ok(()) => Ok(()),
            Err(_) => self.connection.run_request(connect, verify_connection, |_| true).await,
        }
    }

    async fn connect(&self) -> RedisResult<ConnectedClient> {
        let address = match &self.location {
            Location::Direct(address) => address.clone(),
            Location::Sentinel(config) => config.find_master(self.tls.as_ref()).await?.address,
        };
        self.connect_to(address).await
    }

    async fn connect_to(&self, address: ServerAddress) -> RedisResult<ConnectedClient> {
        let mut settings = RedisConnectionInfo::default().set_db(self.database.into());
        if let Some(Credentials { user, password }) = &self.credentials {
            if let Some(user) = user {
                settings = settings.set_username(user);
            }
            settings = settings.set_password(password.expose());
        }
        let client = create_client(&address, settings, self.tls.as_ref())?;
        let mut connection = open_connection(&client).await?;
        if let Location::Sentinel(_) = self.location {
            require_master_role(&mut connection, &address).await?;
        }
        Ok(ConnectedClient { address, client, connection })
    }
}
