//! Test support: real servers on free loopback ports, a fault-injecting proxy, child processes and a browser.
//!
//! These helpers report a failure by panicking, which fails the calling test.
#![allow(clippy::unwrap_used, reason = "a failure in a helper must fail the calling test")]

mod browser;
mod certificates;
mod credentials;
mod http_client;
mod ports;
mod process;
mod proxy;
mod rate;
mod sentinel;
mod server;
mod silent_connections;
mod stores;
mod tls_proxy;
mod wait;

pub use browser::Browser;
pub use certificates::write_certificates;
pub use credentials::{PASSWORD, USER};
pub use http_client::build_http_client;
pub use ports::allocate_port;
pub use process::Process;
pub use proxy::Proxy;
pub use rate::{call_at_rate, get_epoch_second};
pub use sentinel::dashboard::{SentinelDashboard, find_dashboard_jar};
pub use sentinel::service::JavaSentinelService;
pub use server::Server;
pub use silent_connections::{SilentConnections, limit_descriptors};
pub use stores::context::RedisRole;
pub use stores::nacos::api::NacosApi;
pub use stores::nacos::java_client::JavaNacosClient;
pub use stores::nacos::launch::{NacosKind, require_java_nacos};
pub use stores::store::Store;
pub use tls_proxy::TlsProxy;
pub use wait::wait_until;
