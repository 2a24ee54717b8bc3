//! The pipeline from a document to typed rules: parse, find the rules, normalize, validate, deserialize, lint.

pub(crate) mod aliases;
mod checks;
mod code_names;
mod collector;
pub(crate) mod decoder;
mod deserializer;
mod from_rules;
mod infer_type;
mod json_view;
pub(crate) mod layout;
mod lints;
mod normalize;
mod request_syntax;
mod servicecomb;
pub(crate) mod servicecomb_layout;
mod unmatchable;
mod validate;
mod violations;
