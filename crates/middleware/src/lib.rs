//! The tower layer that guards an axum, tonic or hyper server. See [`ServerLayer`].

mod admission;
mod blocked_response;
mod config;
mod outer_layer;
mod policy_guard;
mod request;
mod route_index;
mod tower;

pub use crate::tower::body::GuardedBody;
pub use crate::tower::future::ResponseFuture;
pub use crate::tower::layer::{InvalidRoute, ServerLayer};
pub use crate::tower::service::Guarded;
