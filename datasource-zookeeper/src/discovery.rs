//! Service discovery with ephemeral nodes in the format of Curator, which Spring Cloud Zookeeper uses.

use std::time::SystemTime;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tidegate_datasource_core::{Discovery, Hints, Instance, SourceError, async_trait};
use zookeeper_client::{Client, CreateMode, Error, OneshotWatcher, Stat};

use crate::client::{ZooKeeper, convert_error};
use crate::node::create_node;

/// A service registry under one ZooKeeper node.
#[derive(Clone, Debug)]
pub struct ZooKeeperDiscovery {
    zookeeper: ZooKeeper,
    root: String,
}

impl ZooKeeper {
    /// Creates a registry for the services under the node `root`. Spring Cloud Zookeeper uses `/services`.
    pub fn discovery(&self, root: &str) -> ZooKeeperDiscovery {
        ZooKeeperDiscovery { zookeeper: self.clone(), root: root.to_owned() }
    }
}

impl ZooKeeperDiscovery {
    /// Returns the absolute path of the node at `relative_segments` under the root.
    fn build_path(&self, relative_segments: &[&str]) -> String {
        let segments = self.root.split('/').chain(relative_segments.iter().copied());
        segments.filter(|segment| !segment.is_empty()).flat_map(|segment| ["/", segment]).collect()
    }

    async fn read_instances(&self, client: Client, service: &str) -> Result<Vec<Instance>, Error> {
        let service_path = self.build_path(&[service]);
        let children = ignore_missing_node(client.list_children(&service_path).await)?.unwrap_or_default();
        let child_paths: Vec<_> = children.iter().map(|child| self.build_path(&[service, child])).collect();
        let mut instances = Vec::new();
        for result in join_all(child_paths.iter().map(|path| client.get_data(path))).await {
            if let Some((body, _)) = ignore_missing_node(result)?
                && let Some(instance) = decode_instance(&body)
            {
                instances.push(instance);
            }
        }
        Ok(instances)
    }

    async fn create_instance_node(&self, client: Client, service: &str, instance: &Instance) -> Result<(), Error> {
        let path = self.build_path(&[service, &instance.address()]);
        if let Some(stat) = client.check_stat(&path).await? {
            if is_owned_by_session(&stat, &client) {
                return Ok(());
            }
            // The node belongs to an earlier process at this address, and would be deleted when that session expires.
            ignore_missing_node(client.delete(&path, None).await)?;
        }
        let body = encode_instance(service, instance).to_string();
        create_node(&client, &path, body.as_bytes(), CreateMode::Ephemeral, self.zookeeper.default_access()).await?;
        Ok(())
    }

    async fn delete_instance_node(&self, client: Client, service: &str, instance: &Instance) -> Result<(), Error> {
        let path = self.build_path(&[service, &instance.address()]);
        // A later process at this address may have replaced the node with its own.
        if let Some(stat) = client.check_stat(&path).await?
            && is_owned_by_session(&stat, &client)
        {
            ignore_missing_node(client.delete(&path, None).await)?;
        }
        Ok(())
    }
}

#[async_trait]
impl Discovery for ZooKeeperDiscovery {
    async fn instances(&self, service: &str) -> Result<Vec<Instance>, SourceError> {
        self.zookeeper.run_request(|client| self.read_instances(client, service)).await.map_err(convert_error)
    }

    async fn watch(&self, service: &str) -> Result<Hints, SourceError> {
        self.zookeeper.watch_path(self.build_path(&[service]), create_children_watcher).await
    }

    async fn register(&self, service: &str, instance: &Instance) -> Result<(), SourceError> {
        let request = |client| self.create_instance_node(client, service, instance);
        self.zookeeper.run_request(request).await.map_err(convert_error)
    }

    async fn deregister(&self, service: &str, instance: &Instance) -> Result<(), SourceError> {
        let request = |client| self.delete_instance_node(client, service, instance);
        self.zookeeper.run_request(request).await.map_err(convert_error)
    }
}

/// Watches the children of the node at `path`, or the creation of that node if it does not exist.
async fn create_children_watcher(client: Client, path: String) -> Result<OneshotWatcher, Error> {
    loop {
        if let Some((_, watcher)) = ignore_missing_node(client.list_and_watch_children(&path).await)? {
            return Ok(watcher);
        }
        if let (None, watcher) = client.check_and_watch_stat(&path).await? {
            return Ok(watcher);
        }
    }
}

fn is_owned_by_session(stat: &Stat, client: &Client) -> bool {
    stat.ephemeral_owner == client.session_id().0
}

/// Converts `Error::NoNode` to `None`, because another client can delete a node at any time.
fn ignore_missing_node<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Error::NoNode) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Returns `None` if `body` is malformed, or if the instance is disabled or its status is not `UP`.
fn decode_instance(body: &[u8]) -> Option<Instance> {
    let node: Value = serde_json::from_slice(body).ok()?;
    let metadata = &node["payload"]["metadata"];
    let is_up = node["enabled"] != false && metadata["instance_status"].as_str().is_none_or(|status| status == "UP");
    if !is_up {
        return None;
    }
    let tls_port = node["sslPort"].as_u64().filter(|port| *port > 0);
    let port = tls_port.or(node["port"].as_u64())?.try_into().ok()?;
    let mut instance = Instance::new(node["address"].as_str()?, port).ok()?;
    instance.is_secure = tls_port.is_some();
    instance.is_retryable = metadata["retryable"] == "true";
    Some(instance)
}

fn encode_instance(service: &str, instance: &Instance) -> Value {
    json!({
        "name": service,
        "id": instance.address(),
        "address": instance.host,
        "port": instance.port,
        "sslPort": instance.is_secure.then_some(instance.port),
        "payload": {
            "@class": "org.springframework.cloud.zookeeper.discovery.ZookeeperInstance",
            "id": service,
            "name": service,
            "metadata": { "instance_status": "UP", "retryable": instance.is_retryable.to_string() },
        },
        "registrationTimeUTC": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
        "serviceType": "DYNAMIC",
    })
}
