//! The client side of the Sentinel Dashboard protocol. The instance announces its address in a periodic heartbeat, and
//! the dashboard connects to that address, the command port, for all other operations.

mod allowlist;
mod baseline;
mod commands;
mod edits;
mod flow_id;
mod heartbeat;
mod infer_change;
mod marker;
pub(crate) mod options;
mod parameters;
pub(crate) mod server;
mod session;
mod statistics;
mod view;
