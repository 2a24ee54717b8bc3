//! Mutual exclusion among Tidegate's writers, for a server that ignores the MD5 of a write.
//!
//! Each writer registers an ephemeral instance of a service that is named after the document, and then lists that
//! service. It holds the lock once all other instances in that list are gone. Of two writers, the later to register
//! sees the earlier, so both cannot hold it. No clock is relied on: the timestamp in an instance's name only decides
//! which of two writers that see each other yields.
//!
//! The lock has a session of its own, and the write is sent on that session. The server releases the lock when the
//! session ends, and rejects requests from an ended session, so a writer that has lost the lock cannot write.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use serde::de::IgnoredAny;
use tidegate_datasource_core::{SourceError, WriteError};
use tokio::time::{Instant, sleep};

use crate::client::Client;
use crate::config::content::compute_revision;
use crate::grpc::session::{Module, Session};
use crate::grpc::state::Topic;
use crate::naming::{self, ServiceInstance, ServiceResponse};

const LOCK_GROUP: &str = "TIDEGATE_WRITE_LOCK";
/// How long the earliest writer waits for later ones to yield or finish.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Dropping it releases the lock too, once the server notices the closed connection.
pub(super) struct WriteLock {
    pub(super) session: Session,
    service: Topic,
    claim: ServiceInstance,
}

impl WriteLock {
    /// Fails with `WriteError::Conflict` if another writer is writing `document`.
    pub(super) async fn acquire(
        client: &Client,
        shared_session: &Session,
        document: &Topic,
    ) -> Result<Self, WriteError> {
        let name = compute_revision(&format!("{}/{}", document.group, document.name)).to_string();
        let service = Topic { group: LOCK_GROUP.to_owned(), name };
        // Finds most contention without another connection.
        if !list_claims(client, shared_session, &service).await?.is_empty() {
            return Err(WriteError::Conflict);
        }
        let session = open_lock_session(client).await?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let claim_name = format!("{:020}-{:016x}", now.as_micros(), fastrand::u64(..));
        let lock = Self { session, service, claim: ServiceInstance::new(claim_name, 1, BTreeMap::new()) };
        let register = naming::build_register_call(&client.options, &lock.service, &lock.claim);
        client.query_on::<IgnoredAny>(&lock.session, &register).await?.map_err(SourceError::from)?;
        if lock.wait_for_other_claims(client).await? {
            Ok(lock)
        } else {
            lock.release(client).await;
            Err(WriteError::Conflict)
        }
    }

    /// Returns `false` if this writer must yield.
    async fn wait_for_other_claims(&self, client: &Client) -> Result<bool, SourceError> {
        let deadline = Instant::now() + ACQUIRE_TIMEOUT;
        let mut other_claims = list_claims(client, &self.session, &self.service).await?;
        if other_claims.pop_first().as_ref() != Some(&self.claim.ip) {
            return Ok(false);
        }
        while !other_claims.is_empty() {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            sleep(POLL_INTERVAL).await;
            let current_claims = list_claims(client, &self.session, &self.service).await?;
            other_claims.retain(|claim| current_claims.contains(claim));
        }
        Ok(true)
    }

    /// Waits for the release, so that this client's next write does not find its own claim.
    pub(super) async fn release(self, client: &Client) {
        let deregister = naming::build_deregister_call(&client.options, &self.service, &self.claim);
        // If this fails, closing the session releases the lock.
        let _ = client.query_on::<IgnoredAny>(&self.session, &deregister).await;
    }
}

/// The nodes of a cluster exchange instances with a delay, so all writers must lock on the same node: the first in order
/// that is up. A node that is merely slow is waited for, because another writer may hold the lock there.
async fn open_lock_session(client: &Client) -> Result<Session, SourceError> {
    let mut servers = client.resolve_servers().await?;
    servers.sort();
    let mut result = Err(SourceError::Unreachable("there is no Nacos server to lock on".to_owned()));
    for server in servers {
        result = Session::open(&client.options, server, Module::Naming).await;
        if result.is_ok() {
            break;
        }
    }
    result
}

/// Returns the names of the claims on the lock `service`, the earliest first.
async fn list_claims(client: &Client, session: &Session, service: &Topic) -> Result<BTreeSet<String>, SourceError> {
    let response: ServiceResponse =
        client.query_on(session, &naming::build_query_call(&client.options, service)).await??;
    Ok(response.into_available_instances().into_iter().map(|claim| claim.ip).collect())
}
