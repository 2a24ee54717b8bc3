//! The first stage of decoding: parses text of any format into a tree with byte spans.
//!
//! The module is public so that settings files are read by the same parser as rules.

mod budget;
pub(crate) mod document;
pub(crate) mod embedded;
pub(crate) mod encoding;
pub(crate) mod error;
pub(crate) mod format;
mod json;
pub(crate) mod tree;
mod xml;
mod yaml;

pub use document::parse_yaml_documents;
pub use encoding::decode_utf8;
pub use format::Format;
pub use tree::{Member, Node, Number, Value};

pub use crate::keys::{is_probable_typo, normalize_key};
pub use crate::span::Span;
