//! The gRPC protocol that Nacos 2 and 3 share: JSON messages in one protobuf envelope.

pub(crate) mod connection;
pub(crate) mod message;
mod push;
pub(crate) mod session;
pub(crate) mod state;
