//! End-to-end tests of the `tidegate` binary.
#![allow(clippy::unwrap_used)]

mod check;
mod console;
mod console_connections;
mod editing;
mod fixture;
mod front_ends;
mod help;
mod interleaving;
mod simulate;
mod stores;
