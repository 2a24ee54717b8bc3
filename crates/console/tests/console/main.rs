//! Tests of the console through HTTP requests. The browser test is in `examples`, because it needs their service.

#![allow(clippy::unwrap_used)]

mod auth;
mod conflicts;
mod connections;
mod edits;
mod fixture;
mod forms;
mod history;
mod lists;
