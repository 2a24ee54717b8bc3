//! Reads request bodies.

use axum::body::{Body, Bytes, HttpBody, to_bytes};

/// Reads `body`. Returns `None` if it is incomplete or exceeds `max_bytes`. If its declared length exceeds
/// `max_bytes`, none of it is read.
pub(super) async fn read_body(body: Body, max_bytes: usize) -> Option<Bytes> {
    if body.size_hint().lower() > max_bytes as u64 {
        return None;
    }
    to_bytes(body, max_bytes).await.ok()
}
