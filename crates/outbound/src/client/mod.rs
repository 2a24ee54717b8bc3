//! The layer that guards requests to another service.

mod attempt;
mod config;
pub(crate) mod error;
mod exchange;
pub(crate) mod layer;
mod replay_buffer;
pub(crate) mod request_body;
pub(crate) mod request_head;
#[cfg(feature = "reqwest")]
mod reqwest;
pub(crate) mod response_body;
pub(crate) mod service;
mod transport;
