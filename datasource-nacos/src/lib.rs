//! Tidegate rules from Nacos 2 or later, and from r-nacos, and discovery through them.
//!
//! ```
//! use tidegate_datasource_core::Binding;
//! use tidegate_datasource_nacos::Nacos;
//!
//! let nacos = Nacos::new(["127.0.0.1:8848"], "state")?.namespace("prod").login("app", "secret");
//! let binding = Binding::new("flow", nacos.source("SENTINEL_GROUP", "user-service-flow-rules")?);
//! # Ok::<(), tidegate_datasource_nacos::InvalidName>(())
//! ```

mod address;
mod auth;
mod client;
mod config;
mod discovery;
mod grpc;
mod http;
mod nacos;
mod name;
mod naming;
mod options;
#[cfg(feature = "nacos-sdk")]
mod sdk_source;
mod server_list;

pub use config::source::NacosSource;
pub use discovery::NacosDiscovery;
pub use nacos::Nacos;
pub use name::InvalidName;
#[cfg(feature = "nacos-sdk")]
pub use sdk_source::NacosSdkSource;
