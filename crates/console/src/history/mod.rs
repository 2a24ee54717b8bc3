//! The SQLite database of every revision that the console has observed. It stores only the rules of each document.

pub(crate) mod database;
pub(crate) mod entry;
mod query;
pub(crate) mod queue;
mod recorder;
