//! Finds the master through Redis Sentinel. A sentinel that has missed a failover still reports the old master, so the
//! responses of all sentinels are compared.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use redis::aio::MultiplexedConnection;
use redis::{ErrorKind, RedisConnectionInfo, RedisError, RedisResult, Value, from_redis_value};
use tidegate_datasource_core::{Secret, Tls};
use tokio::time::{Instant, timeout_at};

use crate::address::ServerAddress;
use crate::transport::{create_client, open_connection};

const QUERY_TIMEOUT: Duration = Duration::from_millis(800);
/// How long the other sentinels have to respond after a quorum has responded.
const TIMEOUT_AFTER_QUORUM: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub(crate) struct SentinelConfig {
    pub(crate) addresses: Vec<ServerAddress>,
    pub(crate) master_name: String,
    pub(crate) password: Option<Secret>,
}

/// The result of a query to all sentinels.
pub(crate) struct MasterLookup {
    pub(crate) address: ServerAddress,
    /// Whether at least half of the sentinels responded. A failover needs the votes of a majority, so one of them has
    /// then taken part in the latest failover.
    pub(crate) has_quorum: bool,
}

/// One sentinel's view of the master.
struct MasterView {
    sentinel_index: usize,
    address: ServerAddress,
    /// Each failover increases the epoch.
    config_epoch: u64,
}

impl SentinelConfig {
    /// Queries the sentinels concurrently, and returns the master of the highest epoch. Within one epoch, the address
    /// that most sentinels report applies, and then that of the first sentinel.
    pub(crate) async fn find_master(&self, tls: Option<&Tls>) -> RedisResult<MasterLookup> {
        let quorum = self.addresses.len().div_ceil(2);
        let mut queries: FuturesUnordered<_> =
            (0..self.addresses.len()).map(|sentinel_index| self.query_sentinel(sentinel_index, tls)).collect();
        let mut deadline = Instant::now() + QUERY_TIMEOUT;
        let mut views = Vec::new();
        let mut last_error =
            RedisError::from((ErrorKind::Io, "no sentinel reported the master's address", self.master_name.clone()));
        while let Ok(Some(result)) = timeout_at(deadline, queries.next()).await {
            match result {
                Ok(view) => views.push(view),
                Err(error) => last_error = error,
            }
            if views.len() >= quorum {
                deadline = deadline.min(Instant::now() + TIMEOUT_AFTER_QUORUM);
            }
        }
        let count_votes = |address: &ServerAddress| views.iter().filter(|view| view.address == *address).count();
        let latest_view = views
            .iter()
            .max_by_key(|view| (view.config_epoch, count_votes(&view.address), Reverse(view.sentinel_index)))
            .ok_or(last_error)?;
        Ok(MasterLookup { address: latest_view.address.clone(), has_quorum: views.len() >= quorum })
    }

    async fn query_sentinel(&self, sentinel_index: usize, tls: Option<&Tls>) -> RedisResult<MasterView> {
        let mut settings = RedisConnectionInfo::default();
        if let Some(password) = &self.password {
            settings = settings.set_password(password.expose());
        }
        let mut connection = open_connection(&create_client(&self.addresses[sentinel_index], settings, tls)?).await?;
        let build_command = |subcommand: &str| redis::cmd("SENTINEL").arg(subcommand).arg(&self.master_name).clone();
        let fields: HashMap<String, String> = build_command("MASTER").query_async(&mut connection).await?;
        let config_epoch = fields.get("config-epoch").and_then(|epoch| epoch.parse().ok()).unwrap_or_default();
        // During a failover, `fields` has the new epoch with the old address. This command returns the new address.
        let (host, port) = build_command("GET-MASTER-ADDR-BY-NAME").query_async(&mut connection).await?;
        Ok(MasterView { sentinel_index, address: ServerAddress { host, port }, config_epoch })
    }
}

/// Fails unless the server of `connection`, which is at `address`, has the role of a master.
pub(crate) async fn require_master_role(
    connection: &mut MultiplexedConnection,
    address: &ServerAddress,
) -> RedisResult<()> {
    let role = match redis::cmd("ROLE").query_async::<Vec<Value>>(connection).await {
        Ok(fields) => fields.into_iter().next(),
        // `ROLE` is in the ACL category `@dangerous`. `HELLO` needs no permission, but Redis 5 does not have it.
        Err(error) if error.code() == Some("NOPERM") => {
            redis::cmd("HELLO").arg(2).query_async::<HashMap<String, Value>>(connection).await?.remove("role")
        }
        Err(error) => return Err(error),
    };
    if role.is_some_and(|role| from_redis_value::<String>(role).is_ok_and(|role| role == "master")) {
        Ok(())
    } else {
        Err(RedisError::from((
            ErrorKind::Io,
            "the sentinels report a server that is not a master",
            address.to_string(),
        )))
    }
}
