//! A small HTTP service whose limits come from `examples/rules.json`, Nacos or etcd.
#![allow(clippy::print_stdout, reason = "the example prints usage instructions")]

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::get;
use tidegate::Blocked;
use tidegate_examples::{BoxError, serve_with_peer_address, start_example};

type HandlerResult = Result<String, (StatusCode, String)>;

#[tidegate::guard("getUserById", on_block = handle_block)]
async fn get_user(Path(id): Path<String>) -> HandlerResult {
    Ok(format!("user {id}\n"))
}

#[tidegate::guard("queryItem", args(id), on_block = handle_block)]
async fn get_item(Path(id): Path<String>) -> HandlerResult {
    Ok(format!("item {id}\n"))
}

async fn handle_block(_id: String, blocked: Blocked) -> HandlerResult {
    Err((StatusCode::TOO_MANY_REQUESTS, format!("{blocked}\n")))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (gate, listener) = start_example("tidegate.yaml", 3000).await?;
    gate.install()?;
    // The layer also makes each route a resource: `/users/{id}` and `/items/{id}`.
    let app = Router::new().route("/users/{id}", get(get_user)).route("/items/{id}", get(get_item)).layer(gate.layer());

    let address = listener.local_addr()?;
    println!("user-service is at http://{address}");
    println!("  try:  curl -i http://{address}/users/1      (resource getUserById)");
    println!("        curl -i http://{address}/items/12345  (resource queryItem, with the id as argument 0)");
    println!("        curl http://{address}/admin/status    (and /admin/metrics)");
    for binding in &gate.status().bindings {
        println!("  edit: {}", binding.source);
    }
    Ok(serve_with_peer_address(listener, app.nest("/admin", gate.admin().router())).await?)
}
