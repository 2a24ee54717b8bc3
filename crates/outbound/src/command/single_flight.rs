//! Lets concurrent callers with the same key share one execution, which is called a flight.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::result_cache::{CacheKey, ErasedResult};

/// The cell that receives a flight's result. If the caller that initializes it is cancelled, another caller does so.
type Flight = OnceCell<ErasedResult>;

#[derive(Clone, PartialEq, Eq, Hash)]
struct FlightKey {
    command_name: String,
    cache_key: CacheKey,
}

/// The flights in progress.
#[derive(Default)]
pub(super) struct FlightTable {
    flights: Mutex<HashMap<FlightKey, Arc<Flight>>>,
}

/// One caller's participation in a flight.
///
/// Dropping it removes the flight from the table if the flight has a result or no other caller.
pub(super) struct SingleFlightGuard<'a> {
    table: &'a FlightTable,
    key: FlightKey,
    /// `drop` takes this reference, so that the reference count decreases while the table is locked.
    flight: Option<Arc<Flight>>,
}

impl FlightTable {
    /// Joins the flight for `command_name` and `cache_key`, and creates it if there is none.
    pub(super) fn join_flight(&self, command_name: &str, cache_key: CacheKey) -> SingleFlightGuard<'_> {
        let key = FlightKey { command_name: command_name.to_owned(), cache_key };
        let flight = Arc::clone(self.flights.lock().entry(key.clone()).or_default());
        SingleFlightGuard { table: self, key, flight: Some(flight) }
    }
}

impl SingleFlightGuard<'_> {
    pub(super) fn cache_key(&self) -> &CacheKey {
        &self.key.cache_key
    }

    pub(super) fn flight(&self) -> &Flight {
        self.flight.as_ref().expect("only `drop` takes `flight`")
    }
}

impl Drop for SingleFlightGuard<'_> {
    fn drop(&mut self) {
        let mut flights = self.table.flights.lock();
        let Some(flight) = self.flight.take() else { return };
        // With two references, only the table and this guard hold the flight.
        let is_finished = flight.initialized() || Arc::strong_count(&flight) == 2;
        if is_finished && flights.get(&self.key).is_some_and(|current_flight| Arc::ptr_eq(current_flight, &flight)) {
            flights.remove(&self.key);
        }
    }
}
