//! The entry point of decoding, which runs the stages in order.

use std::sync::Arc;

use foldhash::HashSet;

use crate::decode::collector::{DiagnosticCollector, RuleLocation};
use crate::decode::deserializer::NodeDeserializer;
use crate::decode::layout::{self, Layout, UndecodedList};
use crate::decode::lints::document::{LocatedRule, lint_api_groups, lint_redundant_limits};
use crate::decode::lints::sentinel::RuleLinter;
use crate::decode::normalize::object::{TypeMatch, normalize_rule};
use crate::decode::servicecomb_layout::parse_rule_document;
use crate::decode::unmatchable::MatchChecker;
use crate::decode::{checks, servicecomb, validate};
use crate::diagnostic::{Code, Diagnostic, ValidationError};
use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;
use crate::rule_set::RuleSet;
use crate::syntax::encoding;
use crate::syntax::format::Format;
use crate::syntax::tree::Node;

/// Decodes and edits rule documents.
///
/// If no rule type is set, a document is either a bundle, or plain rules whose type is inferred from their fields.
/// If no format is set, it is detected from the first character of the document.
///
/// ```
/// use tidegate_rules::{Decoder, RuleType};
///
/// let yaml = b"- {resource: pay, grade: 1, count: 0.4, time-window: 10}";
/// assert_eq!(Decoder::new().decode(yaml)?.rules.types(), [RuleType::Degrade]);
/// assert!(Decoder::new().rule_type(RuleType::Flow).decode(yaml).is_err());
/// # Ok::<(), tidegate_rules::ValidationError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Decoder {
    pub(crate) rule_type: Option<RuleType>,
    pub(crate) format: Option<Format>,
    has_cluster: bool,
    omits_java_warnings: bool,
    allows_unmatchable: bool,
}

impl Decoder {
    /// Creates a decoder that accepts any rule type and any format.
    pub fn new() -> Self {
        Self::default()
    }

    /// Accepts only rules of `rule_type`, or of any type if it is `None`.
    #[must_use]
    pub fn rule_type(self, rule_type: impl Into<Option<RuleType>>) -> Self {
        Self { rule_type: rule_type.into(), ..self }
    }

    /// Parses every document as `format`, or detects the format if it is `None`.
    #[must_use]
    pub fn format(self, format: impl Into<Option<Format>>) -> Self {
        Self { format: format.into(), ..self }
    }

    /// Sets whether the services that load the rules have a store for cluster quotas. If `has_cluster` is `false`,
    /// which is the default, a rule in cluster mode causes a warning.
    #[must_use]
    pub fn with_cluster(self, has_cluster: bool) -> Self {
        Self { has_cluster, ..self }
    }

    /// Sets whether Java services may also read the document, which is the default. If `has_java` is `false`,
    /// warnings with [`Code::Java`] are omitted.
    #[must_use]
    pub fn with_java(self, has_java: bool) -> Self {
        Self { omits_java_warnings: !has_java, ..self }
    }

    /// Sets whether a rule with [`Code::Unmatchable`] is decoded with a warning. By default it is an error.
    ///
    /// Earlier releases accepted such rules. Allow them to open a document that was valid when it was saved, such as
    /// a snapshot or a revision in a history, and never for new input.
    ///
    /// ```
    /// use tidegate_rules::{Code, Decoder};
    ///
    /// let document = br#"[{"apiName": "cart", "predicateItems": []}]"#;
    /// assert!(Decoder::new().decode(document).is_err());
    /// assert_eq!(Decoder::new().allow_unmatchable(true).decode(document)?.warnings[0].code, Code::Unmatchable);
    /// # Ok::<(), tidegate_rules::ValidationError>(())
    /// ```
    #[must_use]
    pub fn allow_unmatchable(self, is_allowed: bool) -> Self {
        Self { allows_unmatchable: is_allowed, ..self }
    }

    /// Returns the only rule type that the decoder accepts, or `None` if it accepts any type.
    pub fn expected_type(&self) -> Option<RuleType> {
        self.rule_type
    }

    /// Decodes and validates a whole document.
    ///
    /// # Errors
    ///
    /// Returns an error if the document is empty, is not UTF-8, is malformed, exceeds one of the
    /// [`limits`](crate::limits), or contains an invalid rule. Decoding stops at a syntax error in the document or
    /// an exceeded limit. Otherwise the error lists every problem.
    pub fn decode(&self, bytes: &[u8]) -> Result<Decoded, ValidationError> {
        self.decode_into(bytes, &mut RuleSet::default())
    }

    /// Returns the valid rules of a document that may also have invalid ones.
    ///
    /// The result is empty if the document is malformed, exceeds a limit, or is meant for another rule type.
    ///
    /// ```
    /// use tidegate_rules::Decoder;
    ///
    /// let document = br#"[{"resource": "a", "count": 1}, {"resource": "b", "count": -1}]"#;
    /// assert_eq!(Decoder::new().decode_valid_rules(document).len(), 1);
    /// ```
    pub fn decode_valid_rules(&self, bytes: &[u8]) -> RuleSet {
        let mut valid_rules = RuleSet::default();
        let affects_all_rules =
            |error: &Diagnostic| error.code == Code::Limit || (error.code == Code::OtherType && error.rule.is_none());
        match self.decode_into(bytes, &mut valid_rules) {
            Ok(decoded) => decoded.rules,
            Err(error) if error.errors().iter().any(affects_all_rules) => RuleSet::default(),
            Err(_) => valid_rules,
        }
    }

    /// Decodes `bytes`. If the document is invalid, its valid rules are left in `rules`.
    fn decode_into(&self, bytes: &[u8], rules: &mut RuleSet) -> Result<Decoded, ValidationError> {
        let text = encoding::decode_utf8(bytes)?;
        let format = self.format.unwrap_or_else(|| Format::from_content(text));
        let tree = parse_rule_document(text, format)?;
        let Some(mut root) = tree.root else {
            let error = Diagnostic::error(Code::Empty, "the document is empty");
            return Err(error.with_help("write `[]` to clear the rules").into());
        };
        let mut collector = DiagnosticCollector::new(format, self.allows_unmatchable);

        let contents = layout::extract_servicecomb_section(&mut root, self.rule_type, &mut collector);
        if let Some(section) = &contents.servicecomb_section {
            servicecomb::decode_section(section, text, rules, &mut collector);
        }

        let mut layout = Layout { is_bundle: contents.is_bundle, lists: Vec::new() };
        if contents.has_lists {
            collector.warn_if_yaml(root.span);
            for extension in tree.json_extensions {
                collector.warn_alibaba_incompatibility(extension.span, extension.description, "rejects the document");
            }
            let extracted = layout::extract_lists(root, self.rule_type, &mut collector);
            layout = extracted.layout;
            let linter = RuleLinter { has_cluster: self.has_cluster, seen_flow_ids: HashSet::default() };
            let mut list_decoder = ListDecoder { rules, collector: &mut collector, linter, locations: Vec::new() };
            list_decoder.decode_lists(extracted.lists);
            list_decoder.lint_document(layout.is_bundle && self.rule_type.is_none());
        }

        let mut warnings = collector.into_result(text)?;
        if self.omits_java_warnings {
            warnings.retain(|warning| warning.code != Code::Java);
        }
        Ok(Decoded { rules: std::mem::take(rules), warnings, format, layout })
    }
}

/// The result of decoding a valid document.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// The rules of the document.
    pub rules: RuleSet,
    /// The warnings, in document order.
    pub warnings: Vec<Diagnostic>,
    /// The format that the document was parsed as.
    pub format: Format,
    pub(crate) layout: Layout,
}

impl Decoded {
    /// Returns the warnings that `earlier`, a previous revision of the document, did not have.
    pub fn warnings_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Diagnostic> {
        let earlier_keys: HashSet<_> = earlier.warnings.iter().map(WarningKey::from_warning).collect();
        self.warnings.iter().filter(move |warning| !earlier_keys.contains(&WarningKey::from_warning(warning)))
    }
}

/// Identifies a warning across revisions of a document.
#[derive(PartialEq, Eq, Hash)]
struct WarningKey<'a> {
    message: &'a str,
    /// The optional name of the affected rule, or `None` if the warning is not specific to a rule.
    rule_name: Option<&'a Option<String>>,
}

impl<'a> WarningKey<'a> {
    fn from_warning(warning: &'a Diagnostic) -> Self {
        // A Java incompatibility is reported once, on the first rule that has it, so that rule does not identify it.
        let rule = if warning.code == Code::Java { None } else { warning.rule.as_ref() };
        Self { message: &warning.message, rule_name: rule.map(|rule| &rule.name) }
    }
}

/// Decodes the lists of Sentinel rules in one document.
struct ListDecoder<'d> {
    rules: &'d mut RuleSet,
    collector: &'d mut DiagnosticCollector,
    linter: RuleLinter,
    /// The location of each rule that this decoder has appended to `rules`.
    locations: Vec<RuleLocation>,
}

impl ListDecoder<'_> {
    fn decode_lists(&mut self, lists: Vec<UndecodedList<'_>>) {
        for list in lists {
            for (index, node) in list.nodes.into_iter().enumerate() {
                if self.collector.is_limit_reached() {
                    return;
                }
                self.decode_rule(node, list.rule_type, index, list.is_unwrapped);
            }
        }
    }

    /// Compares the decoded rules with each other. `is_bundle` tells whether the document can have several types.
    fn lint_document(self, is_bundle: bool) {
        let list_rules = &self.rules.rules[self.rules.len() - self.locations.len()..];
        let located_rules: Vec<_> =
            list_rules.iter().zip(self.locations).map(|(rule, location)| LocatedRule { rule, location }).collect();
        lint_redundant_limits(&located_rules, self.collector);
        lint_api_groups(&located_rules, is_bundle, self.collector);
    }

    fn decode_rule(&mut self, mut node: Node<'_>, rule_type: RuleType, index: usize, is_unwrapped: bool) {
        let checkpoint = self.collector.checkpoint();
        let key_count = node.members().len();
        // Validating a rule of another type or dialect would only add misleading errors about missing fields.
        if normalize_rule(&mut node, rule_type, self.collector) == TypeMatch::Expected {
            validate::validate_rule(&node, rule_type, checkpoint, self.collector);
            checks::check_rule(&node, rule_type, &mut self.rules.patterns, self.collector);
            MatchChecker { checkpoint, collector: self.collector }.check_rule(&node, rule_type);
        }
        // Normalization has removed the keys that are not fields. A map outside a list may be an application's
        // settings in which one key has the name of a field, so all of its keys must be fields.
        let field_count = node.members().len();
        let is_quotable = field_count > 0 && (!is_unwrapped || field_count == key_count);
        let location = RuleLocation { rule_type, index, span: node.span, is_quotable };
        if !self.collector.has_errors_since(checkpoint) {
            match Rule::deserialize_as(rule_type, NodeDeserializer(&node)) {
                Ok(rule) => {
                    self.linter.lint_rule(&rule, &node, self.collector);
                    self.rules.rules.push(Arc::new(rule));
                    self.locations.push(location);
                }
                Err(error) => {
                    self.collector.push(Diagnostic::error(Code::Invalid, error.to_string()).with_span(node.span));
                }
            }
        }
        let get_name = || node.get("resource").or(node.get("apiName")).and_then(Node::text).map(str::to_owned);
        self.collector.attribute_to_rule(checkpoint, location, get_name);
    }
}
