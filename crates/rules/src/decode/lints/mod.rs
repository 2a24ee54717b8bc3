//! Warnings about valid rules that probably do not behave as their author expects.

mod context;
pub(super) mod document;
pub(super) mod sentinel;
pub(super) mod servicecomb;
