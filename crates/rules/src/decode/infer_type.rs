//! Infers the type of rules from their fields, or from the name of their Java class.

use foldhash::HashSet;

use crate::decode::aliases::{find_discriminated_type, find_misspelled_type, is_comment_key, is_ignored_key};
use crate::keys::{is_probable_typo, normalize_key};
use crate::model::rule_type::RuleType;
use crate::span::Span;
use crate::syntax::tree::{CLASS_KEY, Node, Value};

/// The maximum number of keys that are inspected to classify one map. No real rule has more keys.
pub(super) const MAX_INSPECTED_KEYS: usize = 256;

/// Infers the type of a plain list of rules.
///
/// The first discriminator key decides for the whole list, so that a rule without that key is rejected and not
/// decoded as a flow rule.
pub(super) fn infer_rule_type(rules: &[Node<'_>]) -> RuleType {
    let mut seen_keys = HashSet::default();
    let mut has_flow_field = false;
    let mut has_named_origin = false;
    let mut has_strategy = false;
    let mut misspelled_type = None;
    for rule in rules {
        if let Some(annotation) = find_class_annotation(rule) {
            return annotation.rule_type;
        }
        let wrapped_members = rule.get("rule").map_or(&[][..], Node::members);
        for member in rule.members().iter().chain(wrapped_members).take(MAX_INSPECTED_KEYS) {
            let is_null = member.node.value == Value::Null;
            if is_comment_key(&member.key) || !seen_keys.insert((&member.key, is_null)) {
                continue;
            }
            let normalized_key = normalize_key(&member.key);
            if !is_null && let Some(rule_type) = find_discriminated_type(&normalized_key) {
                return rule_type;
            }
            // Without this, `inteval: 60` would be an unknown field of a flow rule, which limits each second.
            if is_number(&member.node) || !member.node.members().is_empty() {
                misspelled_type = misspelled_type.or_else(|| find_misspelled_type(&member.key));
            }
            has_named_origin |=
                normalized_key == "limitapp" && !matches!(member.node.text(), Some("default" | "other"));
            has_strategy |= normalized_key == "strategy";
            has_flow_field |= is_probable_flow_field(&normalized_key, &member.node);
        }
    }
    if let Some(rule_type) = misspelled_type {
        return rule_type;
    }
    // An allowlist blocks all other origins, so a flow rule without `count` must not be decoded as an authority rule.
    if has_named_origin && has_strategy && !has_flow_field { RuleType::Authority } else { RuleType::Flow }
}

fn is_number(value: &Node<'_>) -> bool {
    value.text().is_some_and(|text| text.parse::<f64>().is_ok())
}

/// Returns whether a member suggests a flow rule and not an authority rule.
fn is_probable_flow_field(normalized_key: &str, value: &Node<'_>) -> bool {
    let is_authority_field = matches!(normalized_key, "resource" | "limitapp" | "strategy");
    (is_number(value) && !is_authority_field && !is_ignored_key(normalized_key))
        || is_probable_typo(normalized_key, "count")
        || matches!(normalized_key, "grade" | "controlbehavior" | "refresource")
}

/// The rule type that the name of an XML element, or fastjson's `@type`, declares.
pub(super) struct ClassAnnotation {
    pub(super) rule_type: RuleType,
    /// The span of the class name.
    pub(super) span: Span,
}

pub(super) fn find_class_annotation(rule: &Node<'_>) -> Option<ClassAnnotation> {
    let class_name = rule.get(CLASS_KEY)?;
    Some(ClassAnnotation { rule_type: parse_class_name(class_name.text()?)?, span: class_name.span })
}

/// Returns the rule type of a Java class, such as `DegradeRule` or `com.alibaba.….DegradeRuleEntity`.
fn parse_class_name(class_name: &str) -> Option<RuleType> {
    match normalize_key(class_name.rsplit('.').next()?).trim_end_matches("entity") {
        "gatewayflowrule" => Some(RuleType::GwFlow),
        "apidefinition" => Some(RuleType::GwApiGroup),
        simple_name => simple_name.strip_suffix("rule")?.parse().ok(),
    }
}
