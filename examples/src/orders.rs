//! The `orders` service, which `provider` serves and `consumer` calls.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;

/// The simulated health of an instance of the `orders` service.
#[derive(Clone, Copy, Debug)]
pub enum ProviderHealth {
    /// The instance responds with 200.
    Healthy,
    /// The instance responds with 503.
    Unhealthy,
}

/// Builds the routes of the instance at `address`. Each response names that address.
pub fn build_orders_router(address: SocketAddr, health: ProviderHealth) -> Router {
    let status = match health {
        ProviderHealth::Healthy => StatusCode::OK,
        ProviderHealth::Unhealthy => StatusCode::SERVICE_UNAVAILABLE,
    };
    let get_order = async move |Path(id): Path<u64>| (status, format!("order {id} from http://{address}\n"));
    Router::new().route("/orders/{id}", get(get_order))
}
