//! The configuration of the dashboard protocol.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tidegate_rules::IpRange;

/// The address of a Sentinel Dashboard, and the access that it has to this instance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DashboardOptions {
    /// The host name or IP address of the dashboard.
    pub host: String,
    /// The port of the dashboard.
    pub dashboard_port: u16,
    /// The dashboard's servlet context path, such as `/sentinel`. It is empty by default.
    pub context_path: String,
    /// The command port of this instance: 8719 by default. If the port is in use, the next higher port is tried.
    pub port: u16,
    /// The IP address to announce. The default is the local address of the route to the dashboard.
    pub client_ip: Option<IpAddr>,
    /// The IP address to listen on. The default is the announced address.
    pub bind: Option<IpAddr>,
    /// The networks that may use the command port, in addition to the dashboard's addresses.
    pub allow: Vec<IpRange>,
    /// The interval between heartbeats: 10 seconds by default.
    pub heartbeat_interval: Duration,
    /// Whether edits from the dashboard are accepted and written to the store: true by default.
    pub write_back: bool,
    /// Whether to announce this instance as a gateway, for which the dashboard shows its gateway pages.
    pub gateway: bool,
    /// The host name that the dashboard displays for this instance.
    pub hostname: Option<String>,
}

impl DashboardOptions {
    /// Creates the default options for the dashboard at `host` and `port`.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self {
            host: host.into(),
            dashboard_port: port,
            context_path: String::new(),
            port: 8719,
            client_ip: None,
            bind: None,
            allow: Vec::new(),
            heartbeat_interval: Duration::from_secs(10),
            write_back: true,
            gateway: false,
            hostname: None,
        }
    }

    pub(super) async fn resolve_dashboard_addresses(&self) -> io::Result<Vec<SocketAddr>> {
        Ok(tokio::net::lookup_host((self.host.as_str(), self.dashboard_port)).await?.collect())
    }
}
