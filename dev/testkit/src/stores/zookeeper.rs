//! ZooKeeper, in standalone mode.

use std::process::Command;
use std::time::Duration;

use async_trait::async_trait;
use zookeeper_client::{Acls, Client, CreateMode, Error};

use super::context::ServerContext;
use super::driver::Driver;
use crate::credentials::{PASSWORD, USER};

pub(super) struct ZooKeeperDriver;

#[async_trait]
impl Driver for ZooKeeperDriver {
    fn build_command(&self, server: &ServerContext) -> Command {
        let config = format!(
            "tickTime=500\ndataDir=data\nclientPortAddress=127.0.0.1\nclientPort={}\nadmin.enableServer=false\n",
            server.port
        );
        std::fs::write(server.directory.path().join("zoo.cfg"), config).unwrap();
        let mut command = Command::new("zkServer.sh");
        command.args(["start-foreground", "./zoo.cfg"]);
        command
    }

    async fn put_document(&self, server: &ServerContext, key: &str, body: &str) -> Option<()> {
        let client = get_or_connect_client(server).await?;
        let path = format_node_path(key);
        match client.set_data(&path, body.as_bytes(), None).await {
            Ok(_) => Some(()),
            Err(Error::NoNode) => {
                client.mkdir("/rules", &CreateMode::Persistent.with_acls(Acls::anyone_all())).await.ok()?;
                let acls = if server.is_secured { Acls::creator_all() } else { Acls::anyone_all() };
                client.create(&path, body.as_bytes(), &CreateMode::Persistent.with_acls(acls)).await.ok().map(drop)
            }
            Err(_) => None,
        }
    }

    async fn get_document(&self, server: &ServerContext, key: &str) -> Option<String> {
        let (body, _) = get_or_connect_client(server).await?.get_data(&format_node_path(key)).await.ok()?;
        String::from_utf8(body).ok()
    }

    async fn delete_document(&self, server: &ServerContext, key: &str) -> Option<()> {
        get_or_connect_client(server).await?.delete(&format_node_path(key), None).await.ok()
    }
}

fn format_node_path(key: &str) -> String {
    format!("/rules/{key}")
}

/// Returns the cached client, after connecting if there is none.
///
/// If the session has terminated, this clears the cache and returns `None`, so that the next call reconnects.
async fn get_or_connect_client(server: &ServerContext) -> Option<Client> {
    let mut cached_client = server.zookeeper_client.lock().await;
    if cached_client.is_none() {
        *cached_client = Client::connector()
            .with_session_timeout(Duration::from_secs(10))
            .with_connection_timeout(Duration::from_secs(2))
            .with_fail_eagerly()
            .with_auth("digest", format!("{USER}:{PASSWORD}").as_bytes())
            .connect(&format!("127.0.0.1:{}", server.port))
            .await
            .ok();
    }
    if cached_client.as_ref().is_some_and(|client| client.state().is_terminated()) {
        *cached_client = None;
    }
    cached_client.clone()
}
