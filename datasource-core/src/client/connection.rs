//! Replaces a store's client after its connection has failed or stopped responding.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use std::mem::DropGuard;
use tokio::sync::OnceCell;

/// A client that is created on first use, and created again after an outage or a timeout. Clones share the client.
pub struct Connection<C>(Arc<Mutex<ClientSlot<C>>>);

#[derive(Clone)]
struct ClientSlot<C> {
    /// The number of clients that were discarded before this one.
    reconnect_count: usize,
    client: Arc<OnceCell<C>>,
}

impl<C: Clone> Connection<C> {
    /// Runs `request` with the current client, which `connect` creates if there is none.
    ///
    /// `connect` receives the number of clients that were discarded so far, which it can use to select another
    /// server. The client is discarded if `is_outage` returns true for the error, or if this future is dropped before
    /// it completes, as happens when the request times out.
    ///
    /// # Errors
    ///
    /// Returns the error of `connect` or of `request`.
    pub async fn run_request<T, E, ConnectFuture, RequestFuture>(
        &self,
        connect: impl FnOnce(usize) -> ConnectFuture,
        request: impl FnOnce(C) -> RequestFuture,
        is_outage: impl FnOnce(&E) -> bool,
    ) -> Result<T, E>
    where
        ConnectFuture: Future<Output = Result<C, E>>,
        RequestFuture: Future<Output = Result<T, E>>,
    {
        let ClientSlot { reconnect_count, client } = self.0.lock().clone();
        let discard_guard = DropGuard::new((), |()| self.discard_client(reconnect_count));
        let result = match client.get_or_try_init(|| connect(reconnect_count)).await {
            Ok(client) => request(client.clone()).await,
            Err(error) => Err(error),
        };
        if !result.as_ref().is_err_and(is_outage) {
            DropGuard::dismiss(discard_guard);
        }
        result
    }

    /// Discards the client that has this `reconnect_count`, unless a concurrent request has already discarded it.
    fn discard_client(&self, reconnect_count: usize) {
        let mut slot = self.0.lock();
        if slot.reconnect_count == reconnect_count {
            *slot = ClientSlot { reconnect_count: reconnect_count + 1, client: Arc::default() };
        }
    }
}

impl<C> Default for Connection<C> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(ClientSlot { reconnect_count: 0, client: Arc::default() })))
    }
}

impl<C> Clone for Connection<C> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<C> fmt::Debug for Connection<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
