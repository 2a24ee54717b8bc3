//! The data source for one ZooKeeper node.

use tidegate_datasource_core::{
    Bytes, CompareAndSwap, Fetched, Hints, ReadableDataSource, Revision, SourceError, WritableDataSource, WriteError,
    async_trait,
};
use zookeeper_client::{Client, CreateMode, Error, OneshotWatcher, Stat};

use crate::client::{ZooKeeper, convert_error};
use crate::node::{NodeAccess, create_node};

/// ZooKeeper closes the connection without an error response if a request exceeds its limit of 1 MiB.
const MAX_NODE_BYTES: usize = 1_000_000;

/// One node in ZooKeeper.
///
/// Its revision combines the node's `czxid` and version, because the version restarts at 0 when the node is recreated.
#[derive(Clone, Debug)]
pub struct ZooKeeperSource {
    zookeeper: ZooKeeper,
    path: String,
    access: NodeAccess,
}

impl ZooKeeper {
    /// Creates a source for the node at `path` that shares this session.
    pub fn source(&self, path: &str) -> ZooKeeperSource {
        let path = format!("/{}", path.trim_matches('/'));
        ZooKeeperSource { zookeeper: self.clone(), path, access: self.default_access() }
    }
}

impl ZooKeeperSource {
    /// Sets the ACL that the node gets if a write creates it.
    #[must_use]
    pub fn access(self, access: NodeAccess) -> Self {
        Self { access, ..self }
    }

    async fn read_node(&self, client: Client, known_revision: Option<&Revision>) -> Result<Fetched, Error> {
        if let Some(known_revision) = known_revision
            && let Some(stat) = client.check_stat(&self.path).await?
            && get_revision(&stat) == *known_revision
        {
            return Ok(Fetched::Unchanged);
        }
        let (body, stat) = client.get_data(&self.path).await?;
        Ok(Fetched::Document(body.into(), get_revision(&stat)))
    }

    async fn write_node(
        &self,
        client: Client,
        body: &[u8],
        expected_revision: Option<&Revision>,
    ) -> Result<Stat, Error> {
        let Some(expected_revision) = expected_revision else {
            return create_node(&client, &self.path, body, CreateMode::Persistent, self.access).await;
        };
        match client.check_stat(&self.path).await? {
            Some(stat) if get_revision(&stat) == *expected_revision => {
                client.set_data(&self.path, body, Some(stat.version)).await
            }
            _ => Err(Error::BadVersion),
        }
    }
}

fn get_revision(stat: &Stat) -> Revision {
    Revision::new(format_args!("{:x}.{}", stat.czxid, stat.version))
}

async fn create_node_watcher(client: Client, path: String) -> Result<OneshotWatcher, Error> {
    let (_, watcher) = client.check_and_watch_stat(&path).await?;
    Ok(watcher)
}

#[async_trait]
impl ReadableDataSource for ZooKeeperSource {
    fn address(&self) -> String {
        format!("zk://{}{}", self.zookeeper.servers, self.path)
    }

    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        match self.zookeeper.run_request(|client| self.read_node(client, known_revision)).await {
            Err(Error::NoNode) => Ok(Fetched::Missing),
            result => result.map_err(convert_error),
        }
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        self.zookeeper.watch_path(self.path.clone(), create_node_watcher).await
    }
}

#[async_trait]
impl WritableDataSource for ZooKeeperSource {
    /// The write is atomic, unless the node is deleted, recreated and updated to the same version between the
    /// comparison of its revision and the write.
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Atomic
    }

    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        if body.len() > MAX_NODE_BYTES {
            return Err(WriteError::TooLarge("1,000,000 bytes"));
        }
        match self.zookeeper.run_request(|client| self.write_node(client, &body, expected_revision)).await {
            Ok(stat) => Ok(get_revision(&stat)),
            Err(Error::NoNode) if expected_revision.is_none() => {
                Err(SourceError::Unreachable("the chroot in `server-addr` does not exist".to_owned()).into())
            }
            Err(Error::BadVersion | Error::NodeExists | Error::NoNode) => Err(WriteError::Conflict),
            Err(error) => Err(convert_error(error).into()),
        }
    }
}
