//! Collects the diagnostics of one document.

use crate::diagnostic::{Code, Diagnostic, RuleRef, Severity, ValidationError, assign_positions, format_excerpt};
use crate::limits::{MAX_DIAGNOSTICS, MAX_RULES};
use crate::model::rule_type::RuleType;
use crate::span::Span;
use crate::syntax::format::Format;

pub(super) struct DiagnosticCollector {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    /// The Java-incompatible constructs that already have a warning. Each construct is reported once.
    reported_constructs: Vec<&'static str>,
    format: Format,
    /// Whether errors with [`Code::Unmatchable`] become warnings.
    allows_unmatchable: bool,
    is_limit_reached: bool,
}

/// The location of one rule in a document.
#[derive(Clone, Copy)]
pub(super) struct RuleLocation {
    pub(super) rule_type: RuleType,
    /// The index of the rule among the rules of its type, starting at 0.
    pub(super) index: usize,
    pub(super) span: Span,
    /// Whether the text in `span` is known to be a rule, and not other content that was decoded as one.
    pub(super) is_quotable: bool,
}

/// The number of diagnostics that a [`DiagnosticCollector`] had at an earlier time.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    error_count: usize,
    warning_count: usize,
}

impl DiagnosticCollector {
    pub(super) fn new(format: Format, allows_unmatchable: bool) -> Self {
        Self {
            errors: Vec::new(),
            warnings: Vec::new(),
            reported_constructs: Vec::new(),
            format,
            allows_unmatchable,
            is_limit_reached: false,
        }
    }

    pub(super) fn format(&self) -> Format {
        self.format
    }

    /// Returns whether the document exceeded a limit, in which case decoding must stop.
    pub(super) fn is_limit_reached(&self) -> bool {
        self.is_limit_reached
    }

    pub(super) fn push(&mut self, mut diagnostic: Diagnostic) {
        if self.allows_unmatchable && diagnostic.code == Code::Unmatchable {
            diagnostic.severity = Severity::Warning;
        }
        match diagnostic.severity {
            Severity::Warning if self.warnings.len() < MAX_DIAGNOSTICS => self.warnings.push(diagnostic),
            Severity::Error if !self.is_limit_reached => {
                // Continuing after a limit error would use the time and memory that the limit is meant to bound.
                self.is_limit_reached = diagnostic.code == Code::Limit;
                self.errors.push(diagnostic);
                if self.errors.len() == MAX_DIAGNOSTICS {
                    self.push(Diagnostic::error(Code::Limit, format!("stopped after {MAX_DIAGNOSTICS} errors")));
                }
            }
            _ => {}
        }
    }

    pub(super) fn report_too_many_rules(&mut self) {
        let message = format!("the document contains more than the limit of {MAX_RULES} rules");
        self.push(Diagnostic::error(Code::Limit, message));
    }

    pub(super) fn warn_if_yaml(&mut self, root_span: Span) {
        if self.format == Format::Yaml {
            let warning = Diagnostic::warning(Code::Java, "Java Sentinel's built-in converters do not read YAML");
            self.push(warning.with_span(root_span.collapse_to_start()));
        }
    }

    /// Warns that Spring Cloud Alibaba reads `construct` in a Sentinel rule differently, with the result `outcome`.
    /// A YAML document gets no such warnings, because Spring Cloud Alibaba does not read it at all.
    pub(super) fn warn_alibaba_incompatibility(&mut self, span: Span, construct: &'static str, outcome: &str) {
        if self.format != Format::Yaml {
            self.warn_incompatibility("Alibaba", span, construct, outcome);
        }
    }

    /// Warns that Spring Cloud Huawei reads `construct` in a ServiceComb entry differently, with the result `outcome`.
    pub(super) fn warn_huawei_incompatibility(&mut self, span: Span, construct: &'static str, outcome: &str) {
        self.warn_incompatibility("Huawei", span, construct, outcome);
    }

    fn warn_incompatibility(&mut self, vendor: &str, span: Span, construct: &'static str, outcome: &str) {
        if !self.reported_constructs.contains(&construct) {
            self.reported_constructs.push(construct);
            let message = format!("given {construct}, a Java service on Spring Cloud {vendor} {outcome}");
            self.push(Diagnostic::warning(Code::Java, message).with_span(span));
        }
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        Checkpoint { error_count: self.errors.len(), warning_count: self.warnings.len() }
    }

    pub(super) fn has_errors_since(&self, checkpoint: Checkpoint) -> bool {
        self.is_limit_reached || self.errors.len() > checkpoint.error_count
    }

    pub(super) fn has_field_error_since(&self, checkpoint: Checkpoint, field_path: &str) -> bool {
        self.errors[checkpoint.error_count..].iter().any(|error| error.field.as_deref() == Some(field_path))
    }

    /// Sets the rule of every diagnostic that was added after `checkpoint`.
    pub(super) fn attribute_to_rule(
        &mut self,
        checkpoint: Checkpoint,
        location: RuleLocation,
        get_name: impl Fn() -> Option<String>,
    ) {
        let new_errors = &mut self.errors[checkpoint.error_count..];
        let new_warnings = &mut self.warnings[checkpoint.warning_count..];
        for diagnostic in new_errors.iter_mut().chain(new_warnings) {
            let name = get_name().as_deref().map(format_excerpt);
            diagnostic.rule = Some(RuleRef { rule_type: location.rule_type, number: location.index + 1, name });
            // The span of a value that a YAML alias copies into the rule is outside the rule.
            let is_in_rule = diagnostic.span.as_ref().is_some_and(|span| location.span.range().contains(&span.start));
            diagnostic.quotable_span = (location.is_quotable && is_in_rule).then(|| location.span.range());
        }
    }

    /// Returns the warnings of a valid document or the errors of an invalid document, with positions in `text`.
    pub(super) fn into_result(mut self, text: &str) -> Result<Vec<Diagnostic>, ValidationError> {
        if !self.errors.is_empty() {
            return Err(ValidationError::with_positions(self.errors, text));
        }
        assign_positions(&mut self.warnings, text);
        Ok(self.warnings)
    }
}
