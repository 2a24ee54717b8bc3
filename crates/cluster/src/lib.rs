//! Cluster-wide rate limits. Each instance leases tokens from Redis in batches, and a call consumes local tokens.
//!
//! ```
//! use tidegate_cluster::{Cluster, ScriptRunner};
//! use tidegate_engine::Engine;
//!
//! # async fn example(redis: impl ScriptRunner) -> Result<(), tidegate_engine::BuildError> {
//! let cluster = Cluster::new("user-service", Cluster::DEFAULT_TIMEOUT);
//! let engine = Engine::builder().quota_provider(cluster.clone()).build()?;
//! cluster.run(&engine, redis).await; // in a dedicated task or thread
//! # Ok(()) }
//! ```
//!
//! # Terms
//!
//! | Term | Meaning |
//! |---|---|
//! | slot | A 100 ms interval of Redis's clock |
//! | token | One permit of a cluster-wide limit |
//! | lease | A batch of tokens that one instance may consume during one slot |
//! | charge | The amount that Redis adds to the rule's sliding window for a lease |
//! | round | One request to Redis, which covers all rules of an instance |
//!
//! # The lease algorithm
//!
//! 1. **Acquire** (`lease.rs`). A call subtracts its permits from the tokens of the current slot with one
//!    compare-and-swap. It performs no I/O.
//! 2. **Renew** (`renewal.rs`, `planner.rs`). 25 to 50 ms before a slot starts, a round requests a lease for that slot
//!    for each rule that had recent calls. The request is sized from a moving average of the demand.
//! 3. **Refill.** A call that finds too few tokens, or leaves few, triggers an immediate round for the current slot. If
//!    Redis has already reported the limit as exhausted for that slot, no round is triggered, and a call that finds
//!    too few tokens is blocked. Overload therefore does not increase the load on Redis.
//! 4. **Grant** (`lease.lua`). Redis grants what fits in the rule's sliding window. It rounds a lease up to whole
//!    calls but charges only the expected use, so an instance with little traffic can hold a token without reserving
//!    all of it.
//! 5. **Settle.** Each round reports the difference between the tokens that were used and their charge. Redis refunds
//!    the unused charge of a slot that has ended, and charges any use beyond the charge. Use that does not fit in the
//!    window becomes a debt, which reduces later leases.
//!
//! While Redis is unreachable, a call that finds too few tokens follows its rule's `fallbackToLocalWhenFail`.

mod cluster;
mod counters;
mod lease;
mod lease_table;
mod planner;
mod protocol;
mod renewal;
mod scripts;
mod slot;
mod state;

pub use cluster::Cluster;
pub use scripts::ScriptRunner;
