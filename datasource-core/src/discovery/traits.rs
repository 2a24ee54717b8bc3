//! The trait that a service registry implements.

use std::fmt;

use async_trait::async_trait;

use crate::discovery::instance::Instance;
use crate::error::SourceError;
use crate::watch_loop::Hints;

/// A service registry.
///
/// Like a data source, an implementation needs no timers, retries or timeouts. The future of a request that times out
/// is dropped.
#[async_trait]
pub trait Discovery: fmt::Debug + Send + Sync + 'static {
    /// Returns the instances of `service` that currently accept requests. An unknown service has no instances.
    ///
    /// # Errors
    ///
    /// Fails if the registry denies the read or is unreachable.
    async fn instances(&self, service: &str) -> Result<Vec<Instance>, SourceError>;

    /// Starts a watch. Each change of the instances of `service` after this method returns should cause a
    /// notification.
    ///
    /// # Errors
    ///
    /// Fails if the registry denies the watch or is unreachable.
    async fn watch(&self, service: &str) -> Result<Hints, SourceError>;

    /// Registers `instance` for the lifetime of this process, unless it is already registered. This method is called
    /// again every two seconds.
    ///
    /// # Errors
    ///
    /// Fails if the registry denies the registration or is unreachable.
    async fn register(&self, service: &str, instance: &Instance) -> Result<(), SourceError>;

    /// Removes `instance` from the registry, if it is registered.
    ///
    /// # Errors
    ///
    /// Fails if the registry denies the removal or is unreachable.
    async fn deregister(&self, service: &str, instance: &Instance) -> Result<(), SourceError>;
}
