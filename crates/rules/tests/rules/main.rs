//! Tests the rules crate through its public API.
#![allow(clippy::unwrap_used)]

mod decoding;
mod editing;
mod errors;
mod fixture;
mod generators;
mod identity;
mod limits;
mod list_items;
mod patterns;
mod plans;
mod properties;
mod schemas;
mod servicecomb;
mod warnings;
