//! The keys of a `redis` binding and of `cluster.redis`.

use std::path::Path;

use tidegate_datasource_core::{Binding, Secret};
use tidegate_datasource_redis::Redis;
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::addresses::read_addresses;
use crate::settings::stores::context::StoreContext;
use crate::settings::stores::endpoint::{Endpoint, read_endpoint};

const DEFAULT_PORT: u16 = 6379;

pub(super) fn create_binding(
    name: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    let config = RedisConfig::from_section(section, context.base_directory)?;
    // Databases share their channels, so Java would take each document that is written to another database for its own.
    if config.sentinels.is_some() && config.database != 0 {
        let message = format!(
            "cannot be used with `nodes`, because Java then ignores it and reads database 0; remove it, and if the \
             document is in database {}, move it to database 0",
            config.database
        );
        return Err(section.create_error("database", message));
    }
    let client = context.get_or_create_client(config, RedisConfig::create_client);
    let rule_key = section.get_required_text("rule-key")?;
    let channel = section.get_text("channel")?;
    Ok(Binding::new(name, client.source(&rule_key, channel.as_deref().unwrap_or(&rule_key))))
}

/// Reads the client of `cluster.redis`. Java does not use its keys, so it may have any `database`.
#[cfg(feature = "cluster")]
pub(crate) fn read_client(section: &Section<'_>, context: &StoreContext<'_>) -> Result<Redis, SettingsError> {
    let config = RedisConfig::from_section(section, context.base_directory)?;
    Ok(context.get_or_create_client(config, RedisConfig::create_client))
}

#[derive(PartialEq)]
struct RedisConfig {
    /// If `sentinels` is set, the host and the port are unused.
    endpoint: Endpoint,
    sentinels: Option<SentinelConfig>,
    username: Option<String>,
    password: Option<Secret>,
    sentinel_password: Option<Secret>,
    database: u32,
}

impl RedisConfig {
    fn from_section(section: &Section<'_>, base_directory: &Path) -> Result<Self, SettingsError> {
        let sentinels = read_sentinels(section)?;
        let username = section.get_credential("redis", "username")?;
        let password = section.get_credential("redis", "password")?.map(Secret::from);
        let sentinel_password = section.get_credential("redis", "sentinel-password")?.map(Secret::from);
        if username.is_some() && password.is_none() {
            return Err(section.create_error("password", "is missing, though `username` is set"));
        }
        let endpoint = read_endpoint(section, DEFAULT_PORT, base_directory)?;
        let database = section.get_integer("database")?.unwrap_or(0);
        Ok(Self { endpoint, sentinels, username, password, sentinel_password, database })
    }

    fn create_client(&self) -> Redis {
        let mut client = match &self.sentinels {
            Some(sentinels) => {
                Redis::with_sentinels(&sentinels.addresses, &sentinels.master_name, self.sentinel_password.clone())
            }
            None => Redis::new(&self.endpoint.host, self.endpoint.port),
        };
        client = client.database(self.database);
        if let Some(tls) = &self.endpoint.tls {
            client = client.tls(tls.clone());
        }
        if let Some(password) = &self.password {
            client = client.login(self.username.as_deref(), password.clone());
        }
        client
    }
}

/// The Redis Sentinel nodes that provide the address of the master.
#[derive(PartialEq)]
struct SentinelConfig {
    addresses: Vec<String>,
    master_name: String,
}

fn read_sentinels(section: &Section<'_>) -> Result<Option<SentinelConfig>, SettingsError> {
    // Java requires `master-id` even without `nodes`, so `master-id` alone does not select Redis Sentinel.
    section.ignore_keys(&["master-id"]);
    let Some(addresses) = read_addresses(section, "nodes")? else { return Ok(None) };
    Ok(Some(SentinelConfig { addresses, master_name: section.get_required_text("master-id")? }))
}
