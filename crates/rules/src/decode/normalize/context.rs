//! The state that the normalization of one rule shares.

use crate::decode::collector::DiagnosticCollector;
use crate::diagnostic::{Code, Diagnostic};
use crate::model::rule_type::RuleType;
use crate::span::Span;

pub(super) struct NormalizeContext<'c> {
    pub(super) rule_type: RuleType,
    pub(super) collector: &'c mut DiagnosticCollector,
    /// The path of the current object, such as `paramFlowItemList[0].`. It is empty for the rule itself.
    path_prefix: String,
    /// Whether the rule has a key of another rule type, or of Sentinel's Go or Rust port.
    pub(super) has_foreign_key: bool,
}

impl<'c> NormalizeContext<'c> {
    pub(super) fn new(rule_type: RuleType, collector: &'c mut DiagnosticCollector) -> Self {
        Self { rule_type, collector, path_prefix: String::new(), has_foreign_key: false }
    }

    pub(super) fn is_policy(&self) -> bool {
        self.rule_type == RuleType::Servicecomb
    }

    /// Returns whether the current object is nested in the rule, and not the rule itself.
    pub(super) fn is_nested(&self) -> bool {
        !self.path_prefix.is_empty()
    }

    /// Returns the path of `key`, a key of the current object, relative to the rule.
    pub(super) fn format_path(&self, key: &str) -> String {
        format!("{}{key}", self.path_prefix)
    }

    /// Calls `visit_object` with the nested object at `segment` as the current object.
    pub(super) fn enter_object(&mut self, segment: &str, visit_object: impl FnOnce(&mut Self)) {
        let parent_length = self.path_prefix.len();
        self.path_prefix.extend([segment, "."]);
        visit_object(self);
        self.path_prefix.truncate(parent_length);
    }

    /// Warns that the Java framework for this rule type reads `construct` differently, with the result `outcome`.
    pub(super) fn warn_java_incompatibility(&mut self, span: Span, construct: &'static str, outcome: &str) {
        if self.is_policy() {
            self.collector.warn_huawei_incompatibility(span, construct, outcome);
        } else {
            self.collector.warn_alibaba_incompatibility(span, construct, outcome);
        }
    }

    pub(super) fn report_duplicate_key(&mut self, key: &str, span: Span) {
        let path = self.format_path(key);
        let error = Diagnostic::error(Code::Duplicate, format!("`{path}` is given twice"));
        self.collector.push(error.with_help("keep one").with_field(path).with_span(span));
    }
}
