//! Plans edits, and applies each change to the text of a document while it preserves all other text.

mod bundle;
mod document;
pub(crate) mod error;
mod json;
mod list_text;
mod lists;
mod map_editor;
mod operation;
mod patch;
pub(crate) mod plan;
mod restore;
pub(crate) mod risk;
mod rules_text;
mod servicecomb;
mod text;
mod value_update;
mod yaml;
