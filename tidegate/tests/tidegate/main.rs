//! Tests of the `tidegate` crate: its settings, and each store against its real server.
#![allow(clippy::unwrap_used)]

mod admin;
mod apollo;
mod cluster;
mod consul;
mod crash_safety;
mod dashboard;
mod fixture;
mod gate;
mod guard;
mod nacos;
mod outages;
mod outbound;
mod redis_access;
mod settings;
mod store_edge_cases;
mod stores;
mod tls;
