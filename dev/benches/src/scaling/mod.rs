//! The `wide` group: every public code path at a typical input size and at ten times that size, to detect
//! superlinear growth.

mod calls;
mod case;
mod cli;
mod documents;
mod inputs;
mod pages;
mod runner;
mod startup;

pub(crate) use runner::run_group;
