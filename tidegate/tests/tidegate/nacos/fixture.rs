//! Helpers of the Nacos tests.

use std::time::Duration;

use tidegate::Binding;
use tidegate::source::suite::SyncProbe;

pub(super) const TIMEOUT: Duration = Duration::from_secs(20);

/// Starts a sync loop without timed reads, so that only the watch can deliver a change.
pub(super) async fn start_push_only_probe(binding: Binding) -> SyncProbe {
    SyncProbe::start(binding.poll_interval(Duration::from_secs(3600))).await
}
