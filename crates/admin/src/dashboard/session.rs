//! The state of an open command port.

use std::net::SocketAddr;
use std::sync::Arc;

use super::allowlist::PeerAllowlist;
use super::baseline::BaselineTable;
use super::options::DashboardOptions;
use crate::state::AdminState;

/// The Sentinel version that the instance announces. From version 1.7.1, the dashboard sends edits by POST in UTF-8.
/// The dashboard ignores the text after the first hyphen.
pub(super) const CLIENT_VERSION: &str = concat!("1.8.9-rust-", env!("CARGO_PKG_VERSION"));

/// The state that the heartbeat loop and the command handlers share.
pub(super) struct DashboardSession {
    pub(super) admin: Arc<AdminState>,
    pub(super) options: DashboardOptions,
    pub(super) announced_address: SocketAddr,
    pub(super) allowlist: PeerAllowlist,
    pub(super) baselines: BaselineTable,
}

impl DashboardSession {
    pub(super) fn new(admin: Arc<AdminState>, options: DashboardOptions, announced_address: SocketAddr) -> Self {
        let allowlist = PeerAllowlist::new(announced_address, options.allow.clone());
        Self { admin, options, announced_address, allowlist, baselines: BaselineTable::default() }
    }
}
