//! Keeps an instance registered in a service registry.

use std::sync::Arc;
use std::time::Duration;

use tidegate_datasource_core::{Discovery, Instance, SourceError, join_task, run_with_timeout};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::timeout::REGISTRY_TIMEOUT;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);

/// Keeps an instance registered, and registers it again after a registry outage.
///
/// Dropping it deregisters the instance in the background.
#[must_use = "dropping a `Registration` deregisters the instance"]
#[derive(Debug)]
pub struct Registration {
    /// Dropping this sender stops the task.
    stop_sender: oneshot::Sender<()>,
    task: JoinHandle<Result<(), SourceError>>,
}

impl Registration {
    /// Registers `instance` under `service`, and spawns a task that renews the registration.
    ///
    /// If this future is dropped before it completes, the registry may have received the registration, which is then
    /// neither renewed nor removed.
    ///
    /// # Errors
    ///
    /// Returns [`SourceError::Denied`] if the registry denies the registration. After any other error, such as an
    /// unreachable registry, the task retries.
    ///
    /// # Panics
    ///
    /// Panics outside a tokio runtime.
    pub async fn start(registry: Arc<dyn Discovery>, service: &str, instance: Instance) -> Result<Self, SourceError> {
        let initial_result = run_with_timeout(REGISTRY_TIMEOUT, registry.register(service, &instance)).await;
        if let Err(error @ SourceError::Denied(_)) = initial_result {
            return Err(error);
        }
        let (stop_sender, stop_receiver) = oneshot::channel();
        let task =
            tokio::spawn(renew_until_stopped(registry, service.to_owned(), instance, initial_result, stop_receiver));
        Ok(Self { stop_sender, task })
    }

    /// Deregisters the instance, and waits for the registry's confirmation.
    ///
    /// If this future is dropped, the deregistration continues in the background.
    ///
    /// # Errors
    ///
    /// Returns the registry's error if the request fails or times out.
    ///
    /// # Panics
    ///
    /// Resumes the panic if the [`Discovery`] implementation has panicked in the renewal task.
    pub async fn deregister(self) -> Result<(), SourceError> {
        drop(self.stop_sender);
        join_task(self.task).await
    }
}

/// Renews the registration until the sender of `stop_receiver` is dropped, and then deregisters `instance`.
///
/// It logs only the first error of an outage, and the recovery.
async fn renew_until_stopped(
    registry: Arc<dyn Discovery>,
    service: String,
    instance: Instance,
    mut last_result: Result<(), SourceError>,
    mut stop_receiver: oneshot::Receiver<()>,
) -> Result<(), SourceError> {
    let mut was_failing = false;
    loop {
        match &last_result {
            Err(error) if !was_failing => tracing::error!(service, "cannot register the instance: {error}"),
            Ok(()) if was_failing => tracing::info!(service, "registered the instance"),
            _ => {}
        }
        was_failing = last_result.is_err();
        let is_stopped = tokio::time::timeout(RENEWAL_INTERVAL, &mut stop_receiver).await.is_ok();
        if is_stopped {
            return run_with_timeout(REGISTRY_TIMEOUT, registry.deregister(&service, &instance)).await;
        }
        last_result = run_with_timeout(REGISTRY_TIMEOUT, registry.register(&service, &instance)).await;
    }
}
