//! Tidegate rules from etcd 3.4 or later.
//!
//! Building this crate needs `protoc`, as `etcd-client` does.
//!
//! ```
//! use tidegate_datasource_core::Binding;
//! use tidegate_datasource_etcd::Etcd;
//!
//! let etcd = Etcd::new(["http://127.0.0.1:2379"]).login("app", "secret");
//! let binding = Binding::new("flow", etcd.source("/rules/flow"));
//! ```

mod client;
mod error;
mod source;

pub use client::Etcd;
pub use source::EtcdSource;
