//! Checks the constraints that JSON Schema cannot express. The checks run on the tree, not on the typed rule, so
//! that they also report errors in a rule that violates its schema.

use foldhash::HashMap;

use crate::decode::collector::DiagnosticCollector;
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::limits::{MAX_COMPILED_PATTERN_BYTES, MAX_PATTERN_BYTES, MAX_PATTERNS};
use crate::model::param_flow::canonicalize_value;
use crate::model::rule_type::RuleType;
use crate::pattern::{Pattern, PatternError};
use crate::syntax::tree::{Node, Value};

/// The `matchStrategy` code of a regular expression, in both gateway rule types.
const REGEX_MATCH_STRATEGY: u64 = 2;

/// Checks a normalized rule, and adds its compiled regular expressions to `patterns`.
pub(super) fn check_rule(
    rule: &Node<'_>,
    rule_type: RuleType,
    patterns: &mut HashMap<String, Pattern>,
    collector: &mut DiagnosticCollector,
) {
    if let Some(resource) = rule.get("resource")
        && rule.get("regex").is_some_and(|regex| regex.value == Value::Bool(true))
    {
        compile_pattern(resource, "resource", patterns, collector);
    }
    let get_items = |field_name| rule.get(field_name).map_or(&[][..], Node::items);
    match rule_type {
        RuleType::GwFlow => {
            if let Some(source) = rule.get("paramItem").and_then(get_regex_source) {
                compile_pattern(source, "paramItem.pattern", patterns, collector);
            }
        }
        RuleType::GwApiGroup => {
            for (index, predicate) in get_items("predicateItems").iter().enumerate() {
                if let Some(source) = get_regex_source(predicate) {
                    compile_pattern(source, &format!("predicateItems[{index}].pattern"), patterns, collector);
                }
            }
        }
        RuleType::ParamFlow => {
            for (index, item) in get_items("paramFlowItemList").iter().enumerate() {
                check_param_item(item, index, collector);
            }
        }
        _ => {}
    }
    if let Some(cluster_config) = rule.get("clusterConfig") {
        check_cluster_window(cluster_config, collector);
    }
}

/// Returns the `pattern` of a gateway parameter or path predicate, if it is a regular expression.
fn get_regex_source<'n, 'a>(matcher: &'n Node<'a>) -> Option<&'n Node<'a>> {
    let match_strategy = matcher.get("matchStrategy")?.as_u64()?;
    if match_strategy == REGEX_MATCH_STRATEGY { matcher.get("pattern") } else { None }
}

fn compile_pattern(
    source_node: &Node<'_>,
    field_path: &str,
    patterns: &mut HashMap<String, Pattern>,
    collector: &mut DiagnosticCollector,
) {
    let Some(source) = source_node.text() else { return };
    if patterns.contains_key(source) || collector.is_limit_reached() {
        return;
    }
    let error = if patterns.len() == MAX_PATTERNS {
        let message = format!("the document contains more than the limit of {MAX_PATTERNS} regular expressions");
        Diagnostic::error(Code::Limit, message)
    } else {
        match Pattern::compile(source) {
            Ok(pattern) => {
                patterns.insert(source.to_owned(), pattern);
                return;
            }
            Err(error) => convert_pattern_error(error, field_path),
        }
    };
    collector.push(error.with_field(field_path).with_span(source_node.span));
}

fn convert_pattern_error(error: PatternError, field_path: &str) -> Diagnostic {
    match error {
        PatternError::Malformed(cause) => {
            let message = format!("`{field_path}` is not a regular expression: {}", format_excerpt(&cause));
            Diagnostic::error(Code::Invalid, message)
        }
        PatternError::TooLarge => {
            let max_compiled_kib = MAX_COMPILED_PATTERN_BYTES >> 10;
            let limit = format!("the limit of {MAX_PATTERN_BYTES} bytes, or {max_compiled_kib} KiB compiled");
            Diagnostic::error(Code::Limit, format!("`{field_path}` is a regular expression beyond {limit}"))
        }
    }
}

/// Checks that the `object` of a `paramFlowItemList` item parses as its `classType`.
fn check_param_item(item: &Node<'_>, index: usize, collector: &mut DiagnosticCollector) {
    if let Some(object) = item.get("object")
        && let Some(text) = object.text()
        && let Some(class_type) = item.get("classType").and_then(Node::text)
        && canonicalize_value(text, class_type).is_none()
    {
        let field_path = format!("paramFlowItemList[{index}].object");
        let message = format!("`{field_path}` is {:?}, which is not a valid `{class_type}`", format_excerpt(text));
        let error = Diagnostic::error(Code::Invalid, message).with_help("correct the value or its `classType`");
        collector.push(error.with_field(field_path).with_span(object.span));
    }
}

fn check_cluster_window(config: &Node<'_>, collector: &mut DiagnosticCollector) {
    if let Some(sample_count @ 1..) = config.get("sampleCount").and_then(Node::as_u64)
        && let Some(window_millis) = config.get("windowIntervalMs").and_then(Node::as_u64)
        && !window_millis.is_multiple_of(sample_count)
    {
        let message =
            format!("`clusterConfig.sampleCount` ({sample_count}) must divide `windowIntervalMs` ({window_millis})");
        let error = Diagnostic::error(Code::Invalid, message).with_field("clusterConfig.sampleCount");
        collector.push(error.with_span(config.span));
    }
}
