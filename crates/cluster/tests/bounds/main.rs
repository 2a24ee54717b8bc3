//! Simulated clusters in virtual time. The lease script runs on a real Redis, with the time passed as an argument.

#![allow(clippy::unwrap_used)]

mod limits;
mod redis_client;
mod simulation;
