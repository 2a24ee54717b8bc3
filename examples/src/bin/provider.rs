//! One instance of the `orders` service, registered in Nacos or ZooKeeper while it runs.
#![allow(clippy::print_stdout, reason = "the example prints its address")]

use tidegate_examples::{BoxError, ProviderHealth, build_orders_router, start_example};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (gate, listener) = start_example("provider.yaml", 0).await?;
    let address = listener.local_addr()?;
    let registration = gate.register(address.to_string().parse()?).await?;
    println!("{} is at http://{address}", gate.app());

    // Deregister before the server stops accepting requests.
    let shutdown_signal = async {
        let _ = tokio::signal::ctrl_c().await;
        if let Err(error) = registration.deregister().await {
            tracing::warn!("{error}");
        }
    };
    let app = build_orders_router(address, ProviderHealth::Healthy).layer(gate.layer());
    Ok(axum::serve(listener, app).with_graceful_shutdown(shutdown_signal).await?)
}
