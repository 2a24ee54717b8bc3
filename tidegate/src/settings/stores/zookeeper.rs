//! The keys of a `zk` binding and of a ZooKeeper registry.

use std::sync::Arc;

use tidegate_datasource_core::{Binding, Discovery};
use tidegate_datasource_zookeeper::{NodeAccess, ZooKeeper};
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::context::StoreContext;
use crate::settings::stores::login::{Login, read_login};
use crate::settings::stores::pair::require_pair;

pub(super) fn create_binding(
    name: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    let node_path = read_node_path(section)?;
    let config = ZooKeeperConfig::from_section(section, "server-addr")?;
    let access = section.parse_value("acl", |acl| parse_acl(acl, config.login.as_ref()))?;
    let mut source = context.get_or_create_client(config, ZooKeeperConfig::create_client).source(&node_path);
    if let Some(access) = access {
        source = source.access(access);
    }
    Ok(Binding::new(name, source))
}

pub(crate) fn create_zookeeper_registry(
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Arc<dyn Discovery>, SettingsError> {
    let root_path = section.get_text("root")?.unwrap_or_else(|| "/services".to_owned());
    let address_key = if section.get_text("connect-string")?.is_some() { "connect-string" } else { "server-addr" };
    let config = ZooKeeperConfig::from_section(section, address_key)?;
    let client = context.get_or_create_client(config, ZooKeeperConfig::create_client);
    Ok(Arc::new(client.discovery(&root_path)))
}

/// Returns `/GROUP-ID/DATA-ID` if both of these keys are set, or else the value of `path`.
fn read_node_path(section: &Section<'_>) -> Result<String, SettingsError> {
    let group = section.get_text("group-id")?;
    let data_id = section.get_text("data-id")?;
    let path = section.get_text("path")?;
    match require_pair(section, ("group-id", group), ("data-id", data_id)) {
        Ok(Some((group, data_id))) => Ok(format!("/{}/{}", group.trim_matches('/'), data_id.trim_matches('/'))),
        Err(error) if path.is_none() => Err(error),
        _ => section.get_required_text("path"),
    }
}

fn parse_acl(acl: &str, login: Option<&Login>) -> Result<NodeAccess, &'static str> {
    match acl {
        "open" => Ok(NodeAccess::Open),
        "world-read" | "private" if login.is_none() => Err("this ACL needs `username` and `password`"),
        "world-read" => Ok(NodeAccess::WorldRead),
        "private" => Ok(NodeAccess::Private),
        _ => Err("use open, world-read or private"),
    }
}

#[derive(PartialEq)]
struct ZooKeeperConfig {
    addresses: Vec<String>,
    login: Option<Login>,
}

impl ZooKeeperConfig {
    /// Reads the login, and the addresses of the ensemble from the key `address_key`.
    fn from_section(section: &Section<'_>, address_key: &str) -> Result<Self, SettingsError> {
        let addresses = section.get_list(address_key)?.unwrap_or_else(|| vec!["localhost:2181".to_owned()]);
        let login = read_login(section, "zk", "username", "password")?;
        if addresses.iter().any(|address| address.contains('@') || address.contains("://")) {
            return Err(section.create_error(address_key, "must be `host:port`, without credentials"));
        }
        Ok(Self { addresses, login })
    }

    fn create_client(&self) -> ZooKeeper {
        let client = ZooKeeper::new(&self.addresses);
        match &self.login {
            Some(login) => client.login(&login.user, login.password.clone()),
            None => client,
        }
    }
}
