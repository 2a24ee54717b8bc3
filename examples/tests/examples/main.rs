//! End-to-end tests that run the example programs as child processes.
#![allow(clippy::unwrap_used)]

mod command_port;
mod console;
mod fixture;
mod gateway_and_grpc;
mod outbound;
mod user_service;
