//! A tonic server whose health service is limited by `examples/grpc-rules.json`.
#![allow(clippy::print_stdout, reason = "the example prints usage instructions")]

use tidegate_examples::{BoxError, start_example};
use tonic::transport::Server;
use tonic::transport::server::{TcpConnectInfo, TcpIncoming};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (gate, listener) = start_example("grpc.yaml", 3002).await?;
    let (_health_reporter, health_service) = tonic_health::server::health_reporter();
    let layer = gate.layer().grpc().peer(|request| {
        let connection = request.extensions.get::<TcpConnectInfo>()?;
        Some(connection.remote_addr?.ip())
    });

    let address = listener.local_addr()?;
    println!("grpc-service is at http://{address}");
    println!("  try:  grpc_health_probe -addr {address}  (resource grpc.health.v1.Health/Check, 2 per second)");
    for binding in &gate.status().bindings {
        println!("  edit: {}", binding.source);
    }
    let server = Server::builder().layer(layer).add_service(health_service);
    Ok(server.serve_with_incoming(TcpIncoming::from(listener)).await?)
}
