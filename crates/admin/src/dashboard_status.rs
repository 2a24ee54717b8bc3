//! The status of the connection to the Sentinel Dashboard, and of its edits.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use tidegate_datasource_core::epoch_millis;
use tidegate_rules::RuleType;

/// The time without a command after which the status has a warning. A dashboard that can reach the command port polls
/// the metrics every seven seconds.
const POLL_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REJECTED_EDITS: usize = 10;

/// The status of the connection to the Sentinel Dashboard. In JSON, times are milliseconds since the Unix epoch.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DashboardStatus {
    /// The announced address of the command port, once the port is open.
    pub address: Option<SocketAddr>,
    /// The reason why the command port is not open, or why the last heartbeat failed.
    pub error: Option<String>,
    /// A diagnosis that is present while heartbeats succeed but the dashboard does not poll the command port.
    pub warning: Option<String>,
    /// The time since which every heartbeat has succeeded.
    #[serde(serialize_with = "epoch_millis")]
    pub registered_since: Option<SystemTime>,
    /// The time at which the last command was received.
    #[serde(serialize_with = "epoch_millis")]
    pub last_command: Option<SystemTime>,
    /// The number of edits accepted since the instance started.
    pub edits_accepted: u64,
    /// The number of edits rejected since the instance started.
    #[serde(rename = "edits_refused")]
    pub edits_rejected: u64,
    /// The last ten rejected edits, oldest first. The dashboard does not show most rejections to its user.
    #[serde(rename = "refusals")]
    pub rejected_edits: VecDeque<RejectedEdit>,
}

/// An edit from the dashboard that was not stored.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RejectedEdit {
    /// The time at which the edit was rejected.
    #[serde(rename = "at", serialize_with = "epoch_millis")]
    pub rejected_at: Option<SystemTime>,
    /// The address that sent the edit.
    pub peer: IpAddr,
    /// The type of the edited rules.
    pub rule_type: RuleType,
    /// The reason why the edit was rejected.
    pub reason: String,
}

impl DashboardStatus {
    /// Returns the status with the `warning` that applies at `now`.
    pub(crate) fn with_warning_at(self, now: SystemTime) -> Self {
        let warning = match self.address {
            Some(address) if self.is_poll_overdue(now) => Some(format!(
                "heartbeats succeed but no poll arrives, so the dashboard cannot use {address}; \
                 check the firewall, `transport.client-ip` and `transport.allow`"
            )),
            _ => None,
        };
        Self { warning, ..self }
    }

    fn is_poll_overdue(&self, now: SystemTime) -> bool {
        let Some(registered_since) = self.registered_since else { return false };
        let idle_since = self.last_command.map_or(registered_since, |last_command| last_command.max(registered_since));
        idle_since + POLL_TIMEOUT < now
    }

    pub(crate) fn record_rejection(&mut self, edit: RejectedEdit) {
        self.edits_rejected += 1;
        self.rejected_edits.push_back(edit);
        self.rejected_edits.retain_back(MAX_REJECTED_EDITS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the status has a warning at second 100. The arguments are Unix times in seconds.
    fn has_warning(registered_since: Option<u64>, last_command: Option<u64>) -> bool {
        let to_system_time = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let status = DashboardStatus {
            address: Some(([127, 0, 0, 1], 8719).into()),
            registered_since: registered_since.map(to_system_time),
            last_command: last_command.map(to_system_time),
            ..Default::default()
        };
        status.with_warning_at(to_system_time(100)).warning.is_some()
    }

    #[test]
    fn warns_only_while_heartbeats_succeed_and_poll_is_overdue() {
        assert!(has_warning(Some(0), None));
        assert!(has_warning(Some(0), Some(60)));
        assert!(!has_warning(None, None));
        assert!(!has_warning(Some(0), Some(95)));
        assert!(!has_warning(Some(90), Some(10)));
    }
}
