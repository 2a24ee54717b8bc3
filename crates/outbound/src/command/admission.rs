//! Admits one attempt of a command: the circuit breaker, the bulkhead, and then Sentinel's rules.

use std::time::Duration;

use tidegate_engine::policies::Policies;
use tidegate_engine::{Blocked, Resource};
use tokio::time::Instant;

use super::permits::Permits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AttemptKind {
    Initial,
    Retry,
}

pub(super) struct AdmittedAttempt {
    pub(super) permits: Permits,
    /// The `timeLimiter` policy's timeout minus the duration of the bulkhead wait.
    pub(super) remaining_timeout: Option<Duration>,
}

/// Acquires the permits for one attempt.
#[inline]
pub(super) async fn admit_attempt(
    resource: &Resource,
    policies: &Policies,
    kind: AttemptKind,
) -> Result<AdmittedAttempt, Blocked> {
    let timeout = policies.timeout();
    let start_time = timeout.map(|_| Instant::now());
    let record_block = |policy_block| resource.call().record_block(policy_block);
    let mut policy_permit = policies.admit(None).await.map_err(record_block)?;
    // Recheck `forceOpen`: the rules may have changed during the retry delay or the bulkhead wait.
    if kind == AttemptKind::Retry || policy_permit.has_waited() {
        resource.policies().check_force_open().map_err(record_block)?;
    }
    let remaining_timeout =
        timeout.zip(start_time).map(|(timeout, start_time)| timeout.saturating_sub(start_time.elapsed()));
    let entry = resource.enter().await?;
    policy_permit.start_with(&entry);
    Ok(AdmittedAttempt { permits: Permits { policy_permit, entry: entry.cancel_on_drop() }, remaining_timeout })
}
