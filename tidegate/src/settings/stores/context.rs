//! The state that the bindings of one `Settings` share.
#![cfg_attr(
    not(all(feature = "file", feature = "nacos")),
    allow(dead_code, reason = "each store uses only a part of the context")
)]

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// The store clients that have been created. Each element is a `CachedClient` for one kind of store.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClientCache(Arc<Mutex<Vec<Box<dyn Any + Send>>>>);

struct CachedClient<Config, Client> {
    config: Config,
    client: Client,
}

pub(crate) struct StoreContext<'a> {
    /// The directory against which relative paths are resolved.
    pub(in crate::settings) base_directory: &'a Path,
    clients: ClientCache,
}

impl<'a> StoreContext<'a> {
    pub(crate) fn new(base_directory: &'a Path, clients: &ClientCache) -> Self {
        Self { base_directory, clients: clients.clone() }
    }

    /// Returns the client of an earlier binding with an equal `config`, or else a new client, so that the bindings to
    /// one server share a connection.
    pub(super) fn get_or_create_client<Config: PartialEq + Send + 'static, Client: Clone + Send + 'static>(
        &self,
        config: Config,
        create_client: impl FnOnce(&Config) -> Client,
    ) -> Client {
        let mut clients = self.clients.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cached_client = clients
            .iter()
            .filter_map(|cached| cached.downcast_ref::<CachedClient<Config, Client>>())
            .find(|cached| cached.config == config);
        if let Some(cached) = cached_client {
            return cached.client.clone();
        }
        let client = create_client(&config);
        clients.push(Box::new(CachedClient { config, client: client.clone() }));
        client
    }
}
