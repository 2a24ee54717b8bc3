//! Configuration documents.

pub(crate) mod content;
mod metadata;
mod requests;
pub(crate) mod source;
mod write;
mod write_lock;
