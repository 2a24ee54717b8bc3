//! The HTML components of pages. Maud escapes every value, so names from stores and instances cannot inject markup.

pub(crate) mod chart;
pub(crate) mod components;
pub(crate) mod diagnostics;
pub(crate) mod diff;
pub(crate) mod edit_form;
pub(crate) mod layout;
pub(crate) mod pagination;
pub(crate) mod rules;
pub(crate) mod search;
pub(crate) mod status;
pub(crate) mod traffic;
