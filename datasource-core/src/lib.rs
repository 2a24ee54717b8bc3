//! What every data source shares: the traits, the sync loop, status, snapshots and write-back.
//!
//! A data source only reads bytes from its store, writes them, and sends notifications. [`RuleSync`] handles timeouts,
//! retries, validation, snapshots and status.
//!
//! ```
//! use tidegate_datasource_core::{Binding, MemorySource, RuleSync, State, SyncOptions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let store = MemorySource::new("demo");
//! store.set(r#"[{"resource": "search", "count": 30}]"#);
//! let binding = Binding::new("flow", store.clone());
//! let sync = RuleSync::start(vec![binding], SyncOptions::default(), |_mode, rules| assert_eq!(rules.len(), 1)).await?;
//!
//! store.set("[{");
//! let status = sync.subscribe().wait_for(|status| status.bindings[0].state == State::Invalid).await?.clone();
//! assert_eq!(status.bindings[0].rules, 1);
//! # Ok(()) }
//! ```

mod client;
mod discovery;
mod error;
mod runtime;
mod secret;
mod source;
#[cfg(feature = "suite")]
pub mod suite;
/// The behaviour suite. It is empty without the feature `suite` of `tidegate-datasource-core`.
#[cfg(not(feature = "suite"))]
pub mod suite {}
mod sync;
mod timeout;
pub mod watch_loop;

pub use async_trait::async_trait;
pub use bytes::Bytes;
pub use client::connection::Connection;
#[cfg(feature = "http")]
pub use client::http::{build_http_client, convert_http_error};
#[cfg(feature = "tls")]
pub use client::rustls_config::build_rustls_config;
pub use client::tls::Tls;
pub use discovery::instance::{Instance, InvalidInstance};
pub use discovery::traits::Discovery;
pub use error::{SourceError, WriteError};
pub use runtime::{join_task, run_blocking};
pub use secret::Secret;
pub use source::memory::MemorySource;
pub use source::revision::Revision;
pub use source::traits::{CompareAndSwap, Fetched, ReadableDataSource, Stored, WritableDataSource};
pub use sync::binding::{Binding, Mode};
pub use sync::rule_sync::{RuleSync, SyncOptions};
pub use sync::snapshot::create_private_dir;
pub use sync::start_error::StartError;
pub use sync::status::{BindingStatus, Overlap, Rejected, State, Status, epoch_millis};
pub use sync::write_back::ChangeError;
pub use tidegate_rules::limits::MAX_BYTES;
pub use timeout::run_with_timeout;
pub use watch_loop::Hints;
