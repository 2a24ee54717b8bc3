//! Reports lint warnings at the fields of one rule.

use std::hash::Hash;

use foldhash::HashSet;

use crate::decode::collector::DiagnosticCollector;
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::span::Span;
use crate::syntax::tree::Node;

pub(super) struct LintContext<'c, 'a> {
    /// The normalized node of the rule.
    pub(super) node: &'c Node<'a>,
    pub(super) collector: &'c mut DiagnosticCollector,
}

impl LintContext<'_, '_> {
    /// Returns the span of the value of `field_name`, or of the whole rule if the field is omitted.
    pub(super) fn get_field_span(&self, field_name: &str) -> Span {
        self.node.get(field_name).unwrap_or(self.node).span
    }

    pub(super) fn add_warning(&mut self, field_name: &str, message: &str, help: &str) {
        let warning = Diagnostic::warning(Code::Surprising, message).with_help(help).with_field(field_name);
        self.collector.push(warning.with_span(self.get_field_span(field_name)));
    }

    /// Warns about the first of `items`, the items of `field_name`, that equals an earlier item. Each item is its
    /// identity and its text.
    pub(super) fn warn_repeated_item<'i, K: Eq + Hash>(
        &mut self,
        field_name: &str,
        items: impl IntoIterator<Item = (K, &'i str)>,
        help: &str,
    ) {
        let mut seen_keys = HashSet::default();
        if let Some(text) = items.into_iter().find_map(|(key, text)| (!seen_keys.insert(key)).then_some(text)) {
            self.add_warning(field_name, &format!("`{field_name}` lists {:?} twice", format_excerpt(text)), help);
        }
    }
}
