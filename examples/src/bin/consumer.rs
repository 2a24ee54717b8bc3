//! Calls the `orders` service. Without a service registry it starts three providers, one of them unhealthy.
#![allow(clippy::print_stdout, reason = "the example prints usage instructions")]

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, reqwest};
use tidegate::middleware::ClientLayer;
use tidegate::{Error, Tidegate};
use tidegate_examples::{BoxError, ProviderHealth, build_orders_router, start_example};
use tokio::net::TcpListener;

/// Starts three providers in this process, and returns a client layer that balances over them.
async fn start_local_providers(gate: &Tidegate) -> Result<ClientLayer, BoxError> {
    let mut instances = Vec::new();
    for health in [ProviderHealth::Healthy, ProviderHealth::Healthy, ProviderHealth::Unhealthy] {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        tokio::spawn(axum::serve(listener, build_orders_router(address, health)).into_future());
        instances.push(address.to_string().parse()?);
    }
    let orders_layer = ClientLayer::new(gate.engine(), "orders");
    orders_layer.set_instances(&instances);
    Ok(orders_layer)
}

async fn fetch_order(client: &ClientWithMiddleware, id: u64) -> reqwest_middleware::Result<(StatusCode, String)> {
    let response = client.get(format!("http://orders/orders/{id}")).send().await?;
    Ok((response.status(), response.text().await?))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (gate, listener) = start_example("outbound.yaml", 3003).await?;
    let orders_layer = match gate.client("orders").await {
        Err(Error::Settings(_)) => start_local_providers(&gate).await?,
        result => result?,
    };
    let client = ClientBuilder::new(reqwest::Client::builder().no_proxy().build()?).with(orders_layer).build();
    let get_order = async move |Path(id): Path<u64>| {
        fetch_order(&client, id).await.unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, format!("{error}\n")))
    };

    let address = listener.local_addr()?;
    println!("consumer is at http://{address}");
    println!(
        "  try:  curl 'http://{address}/orders/[1-40]'  (all succeed: calls to the unhealthy provider are retried)"
    );
    println!("        curl http://{address}/admin/status     (that provider is isolated after its tenth call)");
    let app = Router::new().route("/orders/{id}", get(get_order)).nest("/admin", gate.admin().router());
    Ok(axum::serve(listener, app).await?)
}
