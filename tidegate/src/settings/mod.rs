//! Tidegate's settings, which use Spring Cloud Alibaba's keys. `tidegate-settings` handles Spring's syntax.

mod binding;
mod cluster;
pub(crate) mod console;
mod discovery;
mod features;
#[cfg(feature = "server")]
mod filter;
mod loader;
pub(crate) mod model;
mod stores;
mod transport;
mod url;
