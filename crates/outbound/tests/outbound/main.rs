//! Tests of discovery, the balancer, the client layer and commands.
#![allow(clippy::unwrap_used)]

mod balancer;
mod client;
mod client_fixture;
mod client_retries;
mod commands;
mod discovery;
mod fixture;
