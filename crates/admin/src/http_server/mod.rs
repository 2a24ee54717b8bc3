//! An HTTP/1 server that bounds the descriptors and the time that its peers can occupy. It serves the command port and
//! the console.

pub(crate) mod accept_loop;
mod activity;
mod connection;
mod tracked_stream;
