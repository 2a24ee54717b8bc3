//! Finds the lists of rules in a document, and determines their types.

use crate::decode::aliases::{KeyKind, classify_key, is_comment_key};
use crate::decode::collector::DiagnosticCollector;
use crate::decode::infer_type::{MAX_INSPECTED_KEYS, find_class_annotation, infer_rule_type};
use crate::decode::servicecomb_layout::is_section_key;
use crate::decode::validate::validate_bundle;
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::keys::{is_probable_typo, normalize_key};
use crate::limits::MAX_RULES;
use crate::model::rule_type::RuleType;
use crate::schema;
use crate::span::Span;
use crate::syntax::format::Format;
use crate::syntax::tree::{Member, Node, Value};

/// The locations of the rules in a document, which an edit needs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) is_bundle: bool,
    /// The lists in document order, which is also the order of the decoded rules.
    pub(crate) lists: Vec<ListLayout>,
}

#[derive(Clone, Debug)]
pub(crate) struct ListLayout {
    pub(crate) rule_type: RuleType,
    /// The top-level key of the list as the document spells it, or `None` if the list is the root.
    pub(crate) key: Option<String>,
    pub(crate) rule_count: usize,
    /// The span of the rule, if the document has a single rule instead of a list.
    pub(crate) unwrapped_rule_span: Option<Span>,
}

/// The top-level structure of a document.
pub(super) struct DocumentContents<'a> {
    /// A map of the top-level members that belong to ServiceComb.
    pub(super) servicecomb_section: Option<Node<'a>>,
    /// Whether the rest of the document must be decoded as lists of Sentinel rules.
    pub(super) has_lists: bool,
    /// Whether an edit may add lists next to the ServiceComb section.
    pub(super) is_bundle: bool,
}

/// Removes the ServiceComb section from `root`. If no remaining member resembles a list of rules, the remaining
/// members are treated as application settings.
pub(super) fn extract_servicecomb_section<'a>(
    root: &mut Node<'a>,
    expected_type: Option<RuleType>,
    collector: &mut DiagnosticCollector,
) -> DocumentContents<'a> {
    let section_members: Vec<_> = match &mut root.value {
        Value::Map(members) => members.extract_if(.., |member| is_section_key(&member.key)).collect(),
        _ => Vec::new(),
    };
    let Some(first_member) = section_members.first() else {
        let is_empty_list = root.value == Value::List(Vec::new());
        let is_section_required = expected_type == Some(RuleType::Servicecomb) && !is_empty_list;
        if is_section_required {
            let error = Diagnostic::error(Code::OtherType, "there is no `servicecomb` key at the top level")
                .with_help("check the indentation, or write `[]` to clear the rules");
            collector.push(error.with_span(root.span.collapse_to_start()));
        }
        return DocumentContents { servicecomb_section: None, has_lists: !is_section_required, is_bundle: false };
    };
    if let Some(expected_type) = expected_type
        && expected_type != RuleType::Servicecomb
    {
        let error = create_list_type_error(RuleType::Servicecomb, expected_type).with_help("check the rule type");
        collector.push(error.with_span(first_member.key_span));
    }
    DocumentContents {
        servicecomb_section: Some(Node { value: Value::Map(section_members), span: root.span }),
        has_lists: root.members().iter().take(MAX_INSPECTED_KEYS).any(is_probable_rule_list),
        is_bundle: root.members().iter().all(|member| is_comment_key(&member.key)),
    }
}

fn create_list_type_error(actual_type: RuleType, expected_type: RuleType) -> Diagnostic {
    Diagnostic::error(Code::OtherType, format!("these are {actual_type} rules, but {expected_type} rules are expected"))
}

/// Returns whether `member` is a list whose key is a rule type.
fn is_rule_list(member: &Member<'_>) -> bool {
    matches!(member.node.value, Value::List(_)) && member.key.parse::<RuleType>().is_ok()
}

/// Returns whether `member` is a rule list, or a list of objects whose key is a probable typo of a rule type.
fn is_probable_rule_list(member: &Member<'_>) -> bool {
    let has_objects = member.node.items().iter().any(|item| !item.members().is_empty());
    let is_similar_to_key =
        |rule_type: &RuleType| is_probable_typo(&normalize_key(&member.key), &normalize_key(rule_type.name()));
    (has_objects && RuleType::ALL.iter().any(is_similar_to_key)) || is_rule_list(member)
}

/// The lists of Sentinel rules in a document.
#[derive(Default)]
pub(super) struct ExtractedLists<'a> {
    pub(super) layout: Layout,
    /// The nodes of each list in `layout`.
    pub(super) lists: Vec<UndecodedList<'a>>,
}

pub(super) struct UndecodedList<'a> {
    pub(super) rule_type: RuleType,
    pub(super) nodes: Vec<Node<'a>>,
    /// Whether the document has a single map instead of the list.
    pub(super) is_unwrapped: bool,
}

/// Extracts the rules from `root`, which is a list, a single rule, an object that wraps a list, or a bundle.
pub(super) fn extract_lists<'a>(
    mut root: Node<'a>,
    expected_type: Option<RuleType>,
    collector: &mut DiagnosticCollector,
) -> ExtractedLists<'a> {
    let mut extractor = ListExtractor { expected_type, collector, output: ExtractedLists::default() };
    let root_start = root.span.collapse_to_start();
    let wrapped_list_index = find_wrapped_list(root.members());
    let is_bundle = is_probable_bundle(root.members());
    match (&mut root.value, wrapped_list_index) {
        (Value::Map(members), Some(index)) => {
            extractor.warn_java_rejection(root_start, "an object around the list");
            let Member { key, node, .. } = members.swap_remove(index);
            extractor.add_list(Some(key.into_owned()), None, node);
        }
        (Value::Map(_), None) if is_bundle => {
            extractor.warn_java_rejection(root_start, "a bundle");
            extractor.add_bundle(root);
        }
        _ => extractor.add_list(None, None, root),
    }
    extractor.output
}

/// Returns the index of the member that contains the list, in `rules: [...]` or in a response of the dashboard.
fn find_wrapped_list(members: &[Member<'_>]) -> Option<usize> {
    let find_index = |key: &str| members.iter().position(|member| member.key.eq_ignore_ascii_case(key));
    let is_dashboard_response = find_index("success").is_some_and(|index| members[index].node.text() == Some("true"))
        && members.iter().filter(|member| member.key == "data").count() == 1;
    if is_dashboard_response {
        return find_index("data");
    }
    let rules_index = find_index("rules")?;
    let non_comment_count = members.iter().filter(|member| !is_comment_key(&member.key)).count();
    (non_comment_count == 1).then_some(rules_index)
}

/// Returns whether a map is a bundle and not a single rule: it has a rule list, or no field of any rule type.
fn is_probable_bundle(members: &[Member<'_>]) -> bool {
    let inspected_members = &members[..members.len().min(MAX_INSPECTED_KEYS)];
    inspected_members.iter().any(is_rule_list) || !inspected_members.iter().any(is_rule_field)
}

fn is_rule_field(member: &Member<'_>) -> bool {
    matches!(
        classify_key(&member.key, schema::get_schema_for_type(RuleType::Flow), RuleType::Flow),
        KeyKind::Field(_) | KeyKind::OtherTypeField { .. } | KeyKind::Wrapper | KeyKind::DialectField { .. }
    )
}

struct ListExtractor<'a, 'c> {
    expected_type: Option<RuleType>,
    collector: &'c mut DiagnosticCollector,
    output: ExtractedLists<'a>,
}

impl<'a> ListExtractor<'a, '_> {
    fn warn_java_rejection(&mut self, span: Span, construct: &'static str) {
        self.collector.warn_alibaba_incompatibility(span, construct, "rejects the document");
    }

    fn add_bundle(&mut self, mut root: Node<'a>) {
        self.output.layout.is_bundle = true;
        let Value::Map(members) = &mut root.value else { return };
        members.truncate(MAX_INSPECTED_KEYS);
        for member in members {
            let Ok(rule_type) = member.key.parse::<RuleType>() else { continue };
            self.check_bundle_key(rule_type, member.key_span);
            // The bundle's schema validates only the canonical keys, because each rule is validated separately.
            let source_key = std::mem::replace(&mut member.key, rule_type.name().into());
            let empty_list = Node { value: Value::List(Vec::new()), span: member.key_span };
            let list = std::mem::replace(&mut member.node, empty_list);
            self.add_list(Some(source_key.into_owned()), Some(rule_type), list);
        }
        validate_bundle(&root, self.collector);
    }

    fn check_bundle_key(&mut self, rule_type: RuleType, key_span: Span) {
        if self.output.layout.lists.iter().any(|list| list.rule_type == rule_type) {
            let error = Diagnostic::error(Code::Duplicate, format!("`{rule_type}` is given twice"));
            self.collector.push(error.with_help("merge the two lists").with_span(key_span));
        }
        if let Some(expected_type) = self.expected_type
            && expected_type != rule_type
        {
            let error = create_list_type_error(rule_type, expected_type);
            self.collector.push(error.with_help("to load a bundle, omit the rule type").with_span(key_span));
        }
    }

    /// Adds the list or single rule in `node`. `key_type` is the rule type that `key` names in a bundle.
    fn add_list(&mut self, key: Option<String>, key_type: Option<RuleType>, node: Node<'a>) {
        let mut unwrapped_rule_span = None;
        let nodes = match node.value {
            Value::List(nodes) => nodes,
            Value::Map(_) => {
                self.warn_java_rejection(node.span, "one rule without a list around it");
                unwrapped_rule_span = Some(node.span);
                vec![node]
            }
            _ => return self.report_non_list(key.as_deref(), node.span),
        };
        let existing_rule_count: usize = self.output.layout.lists.iter().map(|list| list.rule_count).sum();
        if existing_rule_count + nodes.len() > MAX_RULES {
            return self.collector.report_too_many_rules();
        }
        let rule_type = key_type.or(self.expected_type).unwrap_or_else(|| infer_rule_type(&nodes));
        if rule_type == RuleType::Servicecomb
            && let Some(first_node) = nodes.first()
        {
            let error = Diagnostic::error(Code::Invalid, "servicecomb rules must be below the key `servicecomb`")
                .with_help("write `servicecomb.<kind>.<name>`");
            return self.collector.push(error.with_span(first_node.span.collapse_to_start()));
        }
        self.check_class_annotations(&nodes, rule_type);
        self.output.layout.lists.push(ListLayout { rule_type, key, rule_count: nodes.len(), unwrapped_rule_span });
        self.output.lists.push(UndecodedList { rule_type, nodes, is_unwrapped: unwrapped_rule_span.is_some() });
    }

    fn report_non_list(&mut self, key: Option<&str>, span: Span) {
        let message = match key {
            Some(key) => format!("`{}` is not a list of rules", format_excerpt(key)),
            None => "the document is not a list of rules".to_owned(),
        };
        let empty_list = if self.collector.format() == Format::Xml { "<Rules/>" } else { "[]" };
        let help = format!("write `{empty_list}` to clear the rules");
        self.collector.push(Diagnostic::error(Code::Invalid, message).with_help(help).with_span(span));
    }

    fn check_class_annotations(&mut self, nodes: &[Node<'_>], list_type: RuleType) {
        for annotation in nodes.iter().filter_map(find_class_annotation) {
            if annotation.rule_type != list_type {
                let message = format!("this is a {} rule, but {list_type} rules are expected", annotation.rule_type);
                let error = Diagnostic::error(Code::OtherType, message).with_help("check the rule type");
                self.collector.push(error.with_span(annotation.span));
            }
        }
    }
}
