//! `tidegate simulate`: replays recorded traffic through an engine with a manual clock.

mod command;
mod decision;
mod replay;
mod table;
mod trace;

pub(crate) use command::SimulateCommand;
