//! ServiceComb's policies, as the components from which the layers and commands are built.
//!
//! Applications use the layers and commands. Use this module to guard another transport in the same way.
//!
//! ```
//! use tidegate_engine::{Engine, Verdict};
//! use tidegate_rules::Decoder;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let engine = Engine::new();
//! engine.load(Decoder::new().decode(b"servicecomb: {bulkhead: {sms: 'maxConcurrentCalls: 1'}}")?.rules);
//! let policies = engine.resource("sms").policies();
//! let mut permit = policies.admit(None).await.expect("the bulkhead has a free permit");
//! assert!(policies.admit(None).await.is_err());
//! permit.record(Verdict::Success);
//! # Ok(()) }
//! ```

pub(crate) mod call_policies;
mod isolation;
mod permit;

pub use call_policies::Policies;
pub use isolation::Isolation;
pub use permit::Permit;

pub use crate::policy_state::instances::{InstanceReport, InstanceState};
pub use crate::policy_state::matcher::Target;
pub use crate::policy_state::policy_block::PolicyBlock;
pub use crate::policy_state::retry_budget::RetryBudget;
