//! Tests of the engine through its public interface, in virtual time.
#![allow(clippy::unwrap_used)]

mod call_completion;
mod circuit_breakers;
mod fixture;
mod gateway;
mod java_bugs;
mod limits;
mod policies;
mod policy_breakers;
mod statistics;
mod swaps;
mod table_capacity;
mod threads;
