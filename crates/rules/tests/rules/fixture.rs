//! Functions that several test modules share.

use std::path::{Path, PathBuf};

use tidegate_rules::{Decoder, Diagnostic, FlowRule, Rule, RuleSet};

/// Decodes `text` with the default decoder. Panics if the document is rejected.
pub(crate) fn decode_rules(text: &str) -> RuleSet {
    Decoder::new().decode(text.as_bytes()).unwrap_or_else(|error| panic!("{text}\n{error}")).rules
}

pub(crate) fn decode_first_rule(text: &str) -> Rule {
    Rule::clone(decode_rules(text).iter().next().unwrap())
}

/// Returns the errors of `document`. Panics if the document is accepted.
pub(crate) fn collect_errors(decoder: Decoder, document: impl AsRef<[u8]>) -> Vec<Diagnostic> {
    let bytes = document.as_ref();
    match decoder.decode(bytes) {
        Ok(decoded) => panic!("{} was accepted as {}", String::from_utf8_lossy(bytes), decoded.rules.to_json()),
        Err(error) => error.errors().to_vec(),
    }
}

pub(crate) fn create_regex_rule(pattern: &str) -> FlowRule {
    let mut rule = FlowRule::qps(pattern, 1.0);
    rule.regex = true;
    rule
}

/// Returns the directory of the sample documents and `cases.tsv`.
pub(crate) fn get_input_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/inputs")
}
