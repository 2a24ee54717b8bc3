//! Tidegate's rule engine: Java Sentinel's decisions, and statistics. It does no I/O.
//!
//! ```
//! use std::time::Duration;
//! use tidegate_engine::{BlockKind, Engine, ManualClock};
//! use tidegate_rules::{FlowRule, RuleSet};
//!
//! let clock = ManualClock::new();
//! let engine = Engine::builder().clock(&clock).build()?;
//! engine.load(RuleSet::new([FlowRule::qps("search", 1.0)])?);
//!
//! let search = engine.resource("search");
//! drop(search.try_enter()?);
//! assert_eq!(search.try_enter().unwrap_err().kind(), BlockKind::Flow);
//! clock.advance(Duration::from_secs(1));
//! assert!(search.try_enter().is_ok());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// In dependency order: a module imports only from its own group and from the groups above it.
mod types;

#[cfg(feature = "http")]
pub mod http_head;
mod matching;
mod scope;
mod stats;
mod value_cache;

mod circuit_breaker;
mod context;
mod held_permits;
mod rule_index;

mod checks;
mod policy_state;

mod compiled_rules;
mod node;
mod plan;
mod registry;

mod admission;
mod blocked;
mod entry;
mod lease_wait;
pub mod policies;
pub mod quota;

mod call;
mod reporter;
mod resource;
mod run_error;
mod wait;

mod builder;
mod engine;

pub use blocked::Blocked;
pub use builder::{BuildError, EngineBuilder};
pub use call::Call;
pub use circuit_breaker::state::{BreakerChange, BreakerState};
pub use engine::Engine;
pub use entry::{Entry, Reservation};
pub use matching::path_set::PathSet;
pub use reporter::{Reporter, ResourceReport};
pub use resource::Resource;
pub use run_error::RunError;
pub use scope::Scope;
pub use stats::call_stats::{Second, Stats};
pub use stats::histogram::Histogram;
pub use types::arg::{Arg, ToArg};
pub use types::block_kind::BlockKind;
pub use types::call_info::CallInfo;
pub use types::clock::ManualClock;
pub use types::gateway_request::GatewayRequest;
pub use types::host::HostReading;
pub use types::outcome::Verdict;
