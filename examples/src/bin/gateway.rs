//! A small gateway in front of `user-service`, limited by `examples/gateway-rules.json`.
#![allow(clippy::print_stdout, reason = "the example prints usage instructions")]

use axum::Router;
use axum::body::Bytes;
use axum::http::{StatusCode, Uri};
use axum::routing::get;
use tidegate_examples::{BoxError, serve_with_peer_address, start_example};

async fn fetch_upstream(client: &reqwest::Client, url: String) -> reqwest::Result<(StatusCode, Bytes)> {
    let response = client.get(url).send().await?;
    Ok((response.status(), response.bytes().await?))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (gate, listener) = start_example("gateway.yaml", 3001).await?;
    let upstream_url = std::env::var("UPSTREAM").unwrap_or_else(|_| "http://127.0.0.1:3000".to_owned());
    let client = reqwest::Client::builder().no_proxy().build()?;
    let forward_request = async move |uri: Uri| {
        fetch_upstream(&client, format!("{upstream_url}{}", uri.path()))
            .await
            .map_err(|_| (StatusCode::BAD_GATEWAY, "start user-service too: cargo run -p tidegate-examples\n"))
    };
    let app = Router::new()
        .route("/users/{id}", get(forward_request.clone()))
        .route("/items/{id}", get(forward_request))
        .layer(gate.layer());

    let address = listener.local_addr()?;
    println!("gateway is at http://{address}");
    println!("  try:  curl -i -H 'X-Tenant: free-1' http://{address}/users/1  (3 per minute for each free tenant)");
    for binding in &gate.status().bindings {
        println!("  edit: {}", binding.source);
    }
    Ok(serve_with_peer_address(listener, app).await?)
}
