//! The document that a binding last read, and the types of rules that can be added to it.

use std::sync::OnceLock;

use tidegate_datasource_core::Stored;
use tidegate_rules::{Decoder, Format, RuleType};

#[derive(Default)]
pub(crate) struct LatestRead {
    pub(crate) stored: Stored,
    /// Computed on first use, because that decodes the document.
    addable_types: OnceLock<Vec<RuleType>>,
}

impl LatestRead {
    pub(crate) fn new(stored: Stored) -> Self {
        Self { stored, addable_types: OnceLock::new() }
    }

    /// Returns whether a form can add a rule of `rule_type` to the document. It must be called on the blocking pool.
    pub(crate) fn can_hold(&self, decoder: Decoder, rule_type: RuleType) -> bool {
        self.addable_types.get_or_init(|| self.list_addable_types(decoder)).contains(&rule_type)
    }

    fn list_addable_types(&self, decoder: Decoder) -> Vec<RuleType> {
        let body = self.stored.as_ref().map_or(&[][..], |(body, _)| body);
        match decoder.decode(body) {
            Ok(decoded) => RuleType::ALL.iter().copied().filter(|rule_type| decoded.can_hold(*rule_type)).collect(),
            Err(error) if error.is_empty_document() && decoder != decoder.format(Format::Xml) => RuleType::ALL.to_vec(),
            Err(_) => Vec::new(),
        }
    }
}
