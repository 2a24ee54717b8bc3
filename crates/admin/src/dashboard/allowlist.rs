//! Access control for the command port. The dashboard sends no credentials, so only its address can be checked.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, header};
use parking_lot::Mutex;
use tidegate_rules::IpRange;

/// The maximum number of denied peers that are logged. Each peer is logged once.
const MAX_LOGGED_PEERS: usize = 256;

pub(super) struct PeerAllowlist {
    /// The `Host` header that the dashboard sends, which is the announced address.
    expected_host: String,
    allowed_networks: Vec<IpRange>,
    dashboard_ips: Mutex<Vec<IpAddr>>,
    logged_peers: Mutex<HashSet<IpAddr>>,
}

impl PeerAllowlist {
    pub(super) fn new(announced_address: SocketAddr, allowed_networks: Vec<IpRange>) -> Self {
        Self {
            expected_host: announced_address.to_string(),
            allowed_networks,
            dashboard_ips: Mutex::default(),
            logged_peers: Mutex::default(),
        }
    }

    pub(super) fn set_dashboard_ips(&self, dashboard_ips: Vec<IpAddr>) {
        *self.dashboard_ips.lock() = dashboard_ips;
    }

    /// Returns whether `peer` is the dashboard or is in an allowed network, and logs the first denial of each peer.
    pub(super) fn authorize_peer(&self, peer: IpAddr) -> bool {
        let is_allowed = self.dashboard_ips.lock().contains(&peer)
            || self.allowed_networks.iter().any(|network| network.contains(&peer));
        if !is_allowed {
            self.log_denied_peer(peer);
        }
        is_allowed
    }

    /// Checks that a request comes from the dashboard or an allowed network. The error is the reason for the denial.
    pub(super) fn authorize_request(&self, peer: IpAddr, headers: &HeaderMap) -> Result<(), &'static str> {
        // The dashboard's addresses may have changed since the connection was accepted.
        if !self.authorize_peer(peer) {
            return Err("the peer address is not an address of the dashboard; see `transport.allow`");
        }
        // A web page in a browser on the dashboard's machine also has an allowed address, but its headers differ.
        let has_expected_host = headers.get(header::HOST).is_some_and(|host| host == self.expected_host.as_str());
        if !has_expected_host || headers.contains_key(header::ORIGIN) {
            return Err("the request must have the announced address as its `Host` header, and no `Origin` header");
        }
        Ok(())
    }

    fn log_denied_peer(&self, peer: IpAddr) {
        let mut logged_peers = self.logged_peers.lock();
        if logged_peers.len() < MAX_LOGGED_PEERS && logged_peers.insert(peer) {
            tracing::warn!(
                "denied {peer} access to the command port; if it is the dashboard, add `transport.allow: {}`",
                IpRange::from(peer)
            );
        }
    }
}
