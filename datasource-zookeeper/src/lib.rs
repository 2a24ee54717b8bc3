//! Tidegate rules from ZooKeeper, and service discovery through ZooKeeper.
//!
//! ```
//! use tidegate_datasource_core::Binding;
//! use tidegate_datasource_zookeeper::ZooKeeper;
//!
//! let zookeeper = ZooKeeper::new(["127.0.0.1:2181"]).login("app", "secret");
//! let binding = Binding::new("flow", zookeeper.source("/sentinel_rule_config/shop"));
//! ```

mod client;
mod discovery;
mod node;
mod source;

pub use client::ZooKeeper;
pub use discovery::ZooKeeperDiscovery;
pub use node::NodeAccess;
pub use source::ZooKeeperSource;
