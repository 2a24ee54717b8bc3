//! Validates normalized trees against the JSON Schemas.

use std::sync::{LazyLock, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Registry, Validator};

use crate::decode::collector::{Checkpoint, DiagnosticCollector};
use crate::decode::json_view::{NodeView, TreeJson};
use crate::decode::violations::convert_violation;
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::keys::{is_probable_typo, normalize_key};
use crate::model::rule_type::RuleType;
use crate::model::servicecomb::Policy;
use crate::schema;
use crate::syntax::tree::{Member, Node};

/// The base URI against which the schemas resolve each other's file names.
const BASE_URI: &str = "tidegate:///";

/// Validates a Sentinel rule. Fields that already have an error since `checkpoint` get no second error.
pub(super) fn validate_rule(
    node: &Node<'_>,
    rule_type: RuleType,
    checkpoint: Checkpoint,
    collector: &mut DiagnosticCollector,
) {
    static VALIDATORS: [OnceLock<Validator<TreeJson>>; RuleType::ALL.len()] = [const { OnceLock::new() }; _];
    let validator = VALIDATORS[rule_type as usize].get_or_init(|| compile_definition(rule_type, "rule"));
    report_violations(validator, rule_type, node, checkpoint, collector);
}

/// Validates a ServiceComb entry of `kind`. Fields that already have an error since `checkpoint` get no second error.
pub(super) fn validate_policy(
    node: &Node<'_>,
    kind: &str,
    checkpoint: Checkpoint,
    collector: &mut DiagnosticCollector,
) {
    static VALIDATORS: [OnceLock<Validator<TreeJson>>; Policy::KINDS.len()] = [const { OnceLock::new() }; _];
    let validator =
        VALIDATORS[schema::get_kind_index(kind)].get_or_init(|| compile_definition(RuleType::Servicecomb, kind));
    report_violations(validator, RuleType::Servicecomb, node, checkpoint, collector);
}

fn report_violations(
    validator: &Validator<TreeJson>,
    rule_type: RuleType,
    node: &Node<'_>,
    checkpoint: Checkpoint,
    collector: &mut DiagnosticCollector,
) {
    if validator.is_valid(NodeView(node)) {
        return;
    }
    let schema_file = schema::get_file(&schema::format_file_name(rule_type));
    for violation in validator.iter_errors(NodeView(node)) {
        let error = convert_violation(&violation, node, schema_file);
        // Report one error per field. Otherwise a misspelled `count` would also be reported as missing, and a
        // string would violate both `type` and `enum`.
        let is_redundant = |field_path: &str| collector.has_field_error_since(checkpoint, field_path);
        if !collector.is_limit_reached() && !error.field.as_deref().is_some_and(is_redundant) {
            collector.push(error);
        }
    }
}

/// Validates the top-level keys of a bundle. If there are unknown keys, only those are reported.
pub(super) fn validate_bundle(root: &Node<'_>, collector: &mut DiagnosticCollector) {
    static VALIDATOR: LazyLock<Validator<TreeJson>> = LazyLock::new(|| compile_validator(schema::BUNDLE_FILE_NAME));
    let schema_file = schema::get_file(schema::BUNDLE_FILE_NAME);
    let violations: Vec<_> = VALIDATOR.iter_errors(NodeView(root)).collect();
    let unknown_keys = violations.iter().find_map(|violation| match violation.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => Some(unexpected),
        _ => None,
    });
    if let Some(unknown_keys) = unknown_keys {
        for member in root.members().iter().filter(|member| unknown_keys.iter().any(|key| *key == member.key)) {
            collector.push(create_unknown_type_error(member, schema_file));
        }
    } else {
        for violation in &violations {
            collector.push(convert_violation(violation, root, schema_file));
        }
    }
}

fn create_unknown_type_error(member: &Member<'_>, bundle_schema: &serde_json::Value) -> Diagnostic {
    let normalized_key = normalize_key(&member.key);
    let intended_type = RuleType::ALL.iter().find(|rule_type| {
        let normalized_name = normalize_key(rule_type.name());
        is_probable_typo(&normalized_key, &normalized_name) || normalized_key.starts_with(&normalized_name)
    });
    let help = match intended_type {
        Some(rule_type) => format!("did you mean `{rule_type}`?"),
        None => bundle_schema["errorMessage"].as_str().unwrap_or_default().to_owned(),
    };
    // A key that is not a typo of a rule type belongs to other content, and must not be quoted.
    let message =
        if intended_type.is_some_and(|rule_type| is_probable_typo(&normalized_key, &normalize_key(rule_type.name()))) {
            format!("`{}` is not a rule type", format_excerpt(&member.key))
        } else {
            "this key is not a rule type".to_owned()
        };
    Diagnostic::error(Code::Misspelt, message).with_help(help).with_span(member.key_span)
}

fn compile_definition(rule_type: RuleType, definition_name: &str) -> Validator<TreeJson> {
    compile_validator(&format!("{}#/$defs/{definition_name}", schema::format_file_name(rule_type)))
}

/// Compiles the schema at `reference`, which is relative to [`BASE_URI`].
fn compile_validator(reference: &str) -> Validator<TreeJson> {
    static REGISTRY: LazyLock<Registry<'static>> = LazyLock::new(|| {
        let files = schema::SCHEMA_FILES.iter().map(|(file_name, schema)| (format!("{BASE_URI}{file_name}"), schema));
        Registry::new().extend(files).and_then(|builder| builder.prepare()).expect("the embedded schemas resolve")
    });
    let root_schema = serde_json::json!({ "$ref": format!("{BASE_URI}{reference}") });
    let options = jsonschema::options_for::<TreeJson>().with_registry(&REGISTRY);
    options.build(&root_schema).expect("the embedded schemas compile")
}
