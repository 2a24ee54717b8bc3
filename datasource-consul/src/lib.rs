//! Tidegate rules from Consul's key-value store.
//!
//! ```
//! use tidegate_datasource_consul::Consul;
//! use tidegate_datasource_core::Binding;
//!
//! let binding = Binding::new("flow", Consul::new("127.0.0.1", 8500).token("secret").source("rules/flow"));
//! ```

mod client;
mod source;

pub use client::Consul;
pub use source::ConsulSource;
