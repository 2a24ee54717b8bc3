//! Rule forms and rule descriptions, both derived from the JSON Schemas.

pub(crate) mod details;
pub(crate) mod draft;
mod encoding;
pub(crate) mod fields;
mod input_error;
pub(crate) mod inputs;
mod labels;
mod localized_text;
pub(crate) mod merge;
pub(crate) mod messages;
pub(crate) mod schema;
