//! The instance watcher and registration, against a mock registry.

use std::assert_matches;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tidegate_datasource_core::{Discovery, Hints, Instance, SourceError, async_trait};
use tidegate_outbound::{Registration, watch_instances};
use tokio::sync::watch;
use tokio::time::Instant;

/// A read-only registry.
#[derive(Debug)]
struct MockRegistry {
    /// The ports of the registered instances, or `None` during an outage.
    ports: watch::Receiver<Option<Vec<u16>>>,
}

#[async_trait]
impl Discovery for MockRegistry {
    async fn instances(&self, _: &str) -> Result<Vec<Instance>, SourceError> {
        let ports = self.ports.borrow().clone().ok_or(SourceError::Unreachable("outage".into()))?;
        Ok(ports.into_iter().map(|port| Instance::new("host", port).unwrap()).collect())
    }

    async fn watch(&self, _: &str) -> Result<Hints, SourceError> {
        let notifications =
            stream::unfold(self.ports.clone(), |mut ports| async { ports.changed().await.ok().map(|()| ((), ports)) });
        Ok(notifications.boxed())
    }

    async fn register(&self, _: &str, _: &Instance) -> Result<(), SourceError> {
        Err(SourceError::Denied("read-only".into()))
    }

    async fn deregister(&self, service: &str, instance: &Instance) -> Result<(), SourceError> {
        self.register(service, instance).await
    }
}

#[tokio::test(start_paused = true)]
async fn instance_list_is_retained_during_outage_and_removal_grace_period() {
    let (registry_ports, ports) = watch::channel(Some(vec![2, 1, 3]));
    let (publisher, mut published_ports) = watch::channel(Vec::new());
    let publish_ports = move |instances: &[Instance]| {
        publisher.send_replace(instances.iter().map(|instance| instance.port).collect());
    };
    tokio::spawn(watch_instances(Arc::new(MockRegistry { ports }), "orders".into(), publish_ports));
    // Returns the next published ports and their delay in seconds, or `None` if nothing is published in 10 minutes.
    let mut update_registry = async |ports: Option<&[u16]>| {
        let start_time = Instant::now();
        registry_ports.send_replace(ports.map(<[u16]>::to_vec));
        tokio::time::timeout(Duration::from_secs(600), published_ports.changed()).await.ok()?.ok()?;
        Some((published_ports.borrow_and_update().clone(), start_time.elapsed().as_secs()))
    };
    assert_eq!(update_registry(Some(&[2, 1, 3])).await, Some((vec![1, 2, 3], 0)));
    assert_eq!(update_registry(Some(&[1, 2])).await, Some((vec![1, 2], 0)));
    assert_eq!(update_registry(None).await, None);
    assert_eq!(update_registry(Some(&[2, 4])).await.unwrap().0, [1, 2, 4]);
    assert_eq!(update_registry(Some(&[2, 4])).await, Some((vec![2, 4], 10)));
    assert_eq!(update_registry(Some(&[])).await, Some((vec![], 10)));
    assert_eq!(update_registry(Some(&[5])).await, Some((vec![5], 0)));
    registry_ports.send_replace(Some(vec![]));
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(update_registry(Some(&[6])).await, Some((vec![6], 0)), "the only instance was replaced");
}

#[tokio::test]
async fn denied_registration_returns_error() {
    let (_, ports) = watch::channel(None);
    let result = Registration::start(Arc::new(MockRegistry { ports }), "orders", "[::1]:80".parse().unwrap()).await;
    assert_matches!(result, Err(SourceError::Denied(_)));
}

#[test]
fn invalid_instance_address_is_rejected() {
    for address in ["0.0.0.0:80", "host", "host:0", "user:pw@host:80", "ftp://host:21", "host:80/path"] {
        assert!(address.parse::<Instance>().is_err(), "{address}");
    }
}
