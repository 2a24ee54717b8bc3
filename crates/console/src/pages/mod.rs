//! The page handlers, and the conversion of submitted forms to edits.

mod conflict;
mod edit;
pub(crate) mod history;
mod intent;
pub(crate) mod login;
pub(crate) mod new_rule;
mod promotion;
pub(crate) mod resource;
mod review;
pub(crate) mod revision;
pub(crate) mod rollout;
pub(crate) mod rule_editor;
pub(crate) mod rules;
pub(crate) mod save;
pub(crate) mod shadow;
mod submitted_form;
pub(crate) mod switches;
pub(crate) mod text_editor;
pub(crate) mod traffic;
