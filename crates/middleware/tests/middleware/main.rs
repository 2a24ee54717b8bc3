//! Tests of the server layer, mostly over loopback sockets.
#![allow(clippy::unwrap_used)]

mod call_completion;
mod fixture;
mod gateway;
mod grpc;
mod http;
mod policies;
mod unmatched_routes;
