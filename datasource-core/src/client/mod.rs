//! What the store crates share to connect to their servers.

pub(crate) mod connection;
#[cfg(feature = "http")]
pub(crate) mod http;
#[cfg(feature = "tls")]
pub(crate) mod rustls_config;
pub(crate) mod tls;
