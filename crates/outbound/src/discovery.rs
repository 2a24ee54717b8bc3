//! Watches the instances of an upstream in a service registry.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tidegate_datasource_core::watch_loop::{self, WatchTarget};
use tidegate_datasource_core::{Discovery, Hints, Instance, SourceError, run_with_timeout};
use tokio::time::Instant;

use crate::timeout::REGISTRY_TIMEOUT;

const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// A restarted registry lists only the instances that have registered again. For this period after an outage, or
/// after the list has become empty, instances are added but not removed.
const REMOVAL_GRACE_PERIOD: Duration = Duration::from_secs(10);

/// Watches the instances of `service` in `registry`.
///
/// `on_change` receives the instances after the first attempt to read them, and after every change. While the
/// registry cannot be read, the last list remains in effect.
///
/// The future never completes. Drop it to stop watching.
pub async fn watch_instances(registry: Arc<dyn Discovery>, service: String, on_change: impl FnMut(&[Instance]) + Send) {
    watch_loop::run(InstanceWatcher {
        registry,
        service,
        on_change,
        published_instances: None,
        has_last_read_failed: false,
        empty_since: None,
        outage_grace_deadline: None,
    })
    .await;
}

struct InstanceWatcher<F> {
    registry: Arc<dyn Discovery>,
    service: String,
    on_change: F,
    /// `None` before the first read attempt.
    published_instances: Option<Vec<Instance>>,
    has_last_read_failed: bool,
    empty_since: Option<Instant>,
    outage_grace_deadline: Option<Instant>,
}

impl<F: FnMut(&[Instance])> InstanceWatcher<F> {
    fn publish_if_changed(&mut self, instances: Vec<Instance>) {
        if self.published_instances.as_ref() != Some(&instances) {
            tracing::info!(service = self.service, instances = instances.len(), "the instance list has changed");
            (self.on_change)(self.published_instances.insert(instances));
        }
    }

    /// Records a successful read of `instances`. Returns the end of the removal grace period, if one is active.
    fn update_grace_deadline(&mut self, instances: &[Instance]) -> Option<Instant> {
        let now = Instant::now();
        if self.has_last_read_failed {
            self.has_last_read_failed = false;
            self.outage_grace_deadline = Some(now + REMOVAL_GRACE_PERIOD);
        }
        self.empty_since = if instances.is_empty() { self.empty_since.or(Some(now)) } else { None };
        let empty_grace_deadline = self.empty_since.map(|since| since + REMOVAL_GRACE_PERIOD);
        self.outage_grace_deadline.max(empty_grace_deadline).filter(|deadline| *deadline > now)
    }
}

impl<F: FnMut(&[Instance]) + Send> WatchTarget for InstanceWatcher<F> {
    fn poll_interval(&self) -> Duration {
        POLL_INTERVAL
    }

    async fn watch(&mut self) -> Result<Hints, SourceError> {
        run_with_timeout(REGISTRY_TIMEOUT, self.registry.watch(&self.service)).await
    }

    async fn read(&mut self, _: watch_loop::ReadMode, _: Option<SourceError>) -> Result<Option<Instant>, SourceError> {
        let existing_instances = self.published_instances.clone().unwrap_or_default();
        let mut instances = match run_with_timeout(REGISTRY_TIMEOUT, self.registry.instances(&self.service)).await {
            Ok(instances) => instances,
            Err(error) => {
                if !self.has_last_read_failed {
                    self.has_last_read_failed = true;
                    tracing::error!(
                        service = self.service,
                        instances_kept = existing_instances.len(),
                        "cannot read the instance list: {error}"
                    );
                }
                self.publish_if_changed(existing_instances);
                return Err(error);
            }
        };
        let grace_deadline = self.update_grace_deadline(&instances);
        if grace_deadline.is_some() {
            let addresses: BTreeSet<_> = instances.iter().map(Instance::address).collect();
            instances
                .extend(existing_instances.into_iter().filter(|instance| !addresses.contains(&instance.address())));
        }
        instances.sort();
        self.publish_if_changed(instances);
        Ok(grace_deadline)
    }
}
