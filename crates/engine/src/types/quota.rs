//! The traits and results of cluster quotas.

use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use tidegate_rules::FlowRule;

/// Provides the quotas of rules in cluster mode.
pub trait QuotaProvider: fmt::Debug + Send + Sync + 'static {
    /// Returns the quota of `rule`. The engine calls this method each time it loads rules, and drops
    /// a quota when it no longer needs that quota.
    fn quota(&self, rule: &FlowRule) -> Arc<dyn Quota>;

    /// Returns the state of the connection to the cluster.
    fn status(&self) -> QuotaStatus;
}

/// This instance's share of one cluster limit. No method may block the thread.
pub trait Quota: Send + Sync + 'static {
    /// Consumes `count` of the tokens that this instance holds at `now`.
    fn try_acquire(&self, count: u32, now: u64, mode: CallMode) -> AcquireResult;

    /// Returns whether a caller that can wait needs a new lease to acquire `count` tokens at `now`.
    /// If so, records that demand. Consumes no token.
    fn request_lease_if_needed(&self, count: u32, now: u64) -> bool;

    /// Requests a lease, and wakes `waker` when that request succeeds or fails.
    fn register_waker(&self, waker: Waker);

    /// The number of responses that the cluster has sent so far.
    fn response_count(&self) -> u64;

    /// The maximum total time that one call may wait for leases.
    fn timeout(&self) -> Duration;
}

/// Whether a call that finds too few tokens can wait for a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallMode {
    /// The caller responds to [`AcquireResult::NeedsLease`] by calling [`Quota::register_waker`] and waiting.
    Waiting,
    /// The caller cannot wait, so a lease can serve only later calls.
    Nonblocking,
}

/// The result of [`Quota::try_acquire`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AcquireResult {
    /// The tokens were consumed, so the call may pass.
    Granted,
    /// The cluster has exhausted the limit for at least this many nanoseconds. 0 means that the call
    /// can never fit within the limit.
    Exhausted(u64),
    /// The cluster may have tokens, but this instance holds none.
    NeedsLease,
    /// The cluster is unreachable, so the rule's `fallbackToLocalWhenFail` decides.
    Unavailable,
}

/// The state of the connection to the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QuotaStatus {
    /// The error that currently prevents limits from being shared, if there is one.
    pub error: Option<String>,
    /// The number of live instances in the last response, including this instance.
    pub instances: u64,
    /// The number of requests sent since startup.
    pub requests: u64,
}

/// What a call does if this instance holds too few tokens for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeaseMissAction {
    /// Block the call, because it cannot wait.
    Block,
    /// Wait for a lease.
    Wait,
    /// Apply the local fallback, because the wait timed out without a response from the cluster.
    FallBack,
    /// Block the call. The wait timed out although the cluster responded, so the fallback would admit a burst.
    BlockAfterTimeout,
}
