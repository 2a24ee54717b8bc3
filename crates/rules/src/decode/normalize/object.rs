//! Normalizes a rule and, recursively, the objects nested in it.

use foldhash::HashSet;
use serde_json::Value as JsonValue;

use crate::decode::aliases::{KeyKind, classify_key, has_fastjson_reference};
use crate::decode::collector::DiagnosticCollector;
use crate::decode::normalize::context::NormalizeContext;
use crate::decode::normalize::extra_keys::{ConditionalError, DeferredMembers, handle_extra_key};
use crate::decode::normalize::numbers::parse_number;
use crate::decode::normalize::scalars::{normalize_scalar, normalize_string_list};
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::limits::MAX_RULES;
use crate::model::rule_type::RuleType;
use crate::schema::{self, Field, FieldType, ObjectSchema};
use crate::span::Span;
use crate::syntax::tree::{Member, Node, Value};

/// The maximum number of keys in one object. Typo detection on more unknown keys would make a rejection slow.
const MAX_KEYS: usize = 256;

/// The number of seconds in each `intervalUnit` of the dashboard, indexed by the unit's code.
const SECONDS_BY_INTERVAL_UNIT: [u64; 4] = [1, 60, 3_600, 86_400];

/// Whether the keys of a rule match the type that it is decoded as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::decode) enum TypeMatch {
    Expected,
    /// The rule is of another type or dialect.
    Foreign,
}

pub(in crate::decode) fn normalize_rule(
    node: &mut Node<'_>,
    rule_type: RuleType,
    collector: &mut DiagnosticCollector,
) -> TypeMatch {
    let mut context = NormalizeContext::new(rule_type, collector);
    normalize_object(node, schema::get_schema_for_type(rule_type), &mut context);
    if context.has_foreign_key { TypeMatch::Foreign } else { TypeMatch::Expected }
}

/// Normalizes a ServiceComb entry of `kind`.
pub(in crate::decode) fn normalize_policy(node: &mut Node<'_>, kind: &str, collector: &mut DiagnosticCollector) {
    let mut context = NormalizeContext::new(RuleType::Servicecomb, collector);
    normalize_object(node, schema::get_schema_for_kind(kind), &mut context);
}

fn normalize_object(node: &mut Node<'_>, object_schema: &'static ObjectSchema, context: &mut NormalizeContext<'_>) {
    let Value::Map(members) = &mut node.value else { return };
    let mut deferred = DeferredMembers::default();
    normalize_members(members, object_schema, &mut deferred, context);
    merge_wrapper(members, object_schema, &mut deferred, context);
    if let Some(interval) = &deferred.interval
        && let Some(member) = convert_interval(interval, deferred.interval_unit.as_ref(), object_schema, context)
    {
        merge_member(members, member, "by `interval` and `intervalUnit`", context);
    }
    // The dashboard's forms store a `clusterConfig` in every rule, but it applies only if `clusterMode` is true.
    let is_cluster_mode =
        members.iter().any(|member| member.key == "clusterMode" && member.node.value == Value::Bool(true));
    let is_applicable = |field_name: &str| is_cluster_mode || field_name != "clusterConfig";
    members.retain(|member| is_applicable(&member.key));
    for ConditionalError { field, error } in deferred.conditional_errors {
        if is_applicable(field.name) && !has_key(members, field.name) {
            context.collector.push(error);
        } else if context.is_policy() {
            context.collector.push(Diagnostic { help: None, ..error.into_warning() });
        }
    }
    if context.is_nested() || context.is_policy() {
        insert_defaults(members, object_schema, node.span);
    }
}

fn has_key(members: &[Member<'_>], key: &str) -> bool {
    members.iter().any(|member| member.key == key)
}

/// Normalizes the members that are fields and have a value, and removes all other members.
fn normalize_members<'a>(
    members: &mut Vec<Member<'a>>,
    object_schema: &'static ObjectSchema,
    deferred: &mut DeferredMembers<'a>,
    context: &mut NormalizeContext<'_>,
) {
    if let Some(first_excess_member) = members.get(MAX_KEYS) {
        let message = format!("an object has more than the limit of {MAX_KEYS} keys");
        context.collector.push(Diagnostic::error(Code::Limit, message).with_span(first_excess_member.key_span));
        members.clear();
        return;
    }
    let mut seen_field_mask = 0_u64;
    members.retain_mut(|member| {
        let key_kind = classify_key(&member.key, object_schema, context.rule_type);
        let KeyKind::Field(field) = key_kind else {
            handle_extra_key(member, key_kind, deferred, context);
            return false;
        };
        let field_bit = 1 << object_schema.fields.element_offset(field).unwrap_or_default();
        if seen_field_mask & field_bit != 0 {
            context.report_duplicate_key(field.name, member.key_span);
            return false;
        }
        seen_field_mask |= field_bit;
        normalize_field(member, field, deferred, context) == FieldState::Set
    });
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum FieldState {
    Set,
    /// The member provides no value, so it is removed and the field's default applies.
    Unset,
}

fn normalize_field(
    member: &mut Member<'_>,
    field: &'static Field,
    deferred: &mut DeferredMembers<'_>,
    context: &mut NormalizeContext<'_>,
) -> FieldState {
    if member.key != field.name {
        context.warn_java_incompatibility(member.key_span, "a key in another spelling", "ignores the key");
    }
    member.key = field.name.into();
    let node = &mut member.node;
    if is_unset(node, field, context) {
        if matches!(field.name, "grade" | "durationInSec" | "intervalSec") || context.rule_type == RuleType::System {
            let outcome = "reads 0, not the default";
            context.collector.warn_alibaba_incompatibility(node.span, "`null` for a number", outcome);
        }
        return FieldState::Unset;
    }
    match &field.value_type {
        FieldType::Object(_) | FieldType::ObjectList(_) if has_fastjson_reference(node) => {
            let error = Diagnostic::error(Code::Invalid, format!("`{}` is a fastjson `$ref`", field.name))
                .with_help("replace it with the value")
                .with_field(field.name)
                .with_span(node.span);
            deferred.conditional_errors.push(ConditionalError { field, error });
            return FieldState::Unset;
        }
        FieldType::Object(object_schema) => {
            context.enter_object(field.name, |context| normalize_object(node, object_schema, context));
        }
        FieldType::ObjectList(item_schema) => normalize_object_list(node, field, item_schema, context),
        FieldType::ObjectMap(value_schema) => normalize_object_map(node, field, value_schema, context),
        FieldType::StringList => {
            normalize_string_list(node, field, context);
            if field.default.is_some() && node.value == Value::List(Vec::new()) {
                return FieldState::Unset;
            }
        }
        FieldType::String | FieldType::Bool | FieldType::Number | FieldType::Duration { .. } => {
            normalize_scalar(node, field, context);
        }
    }
    FieldState::Set
}

/// Returns whether `node` is a null or a blank string that selects the default of `field`.
fn is_unset(node: &Node<'_>, field: &Field, context: &NormalizeContext<'_>) -> bool {
    // In a match condition, an empty string is a value. A null remains for the schema to reject, because a removed
    // condition would match every request.
    if context.is_policy() && context.is_nested() {
        return false;
    }
    // An empty string is also a value in `object`, the argument value of a `paramFlowItemList` item.
    node.value == Value::Null || (field.name != "object" && node.text().is_some_and(|text| text.trim().is_empty()))
}

fn normalize_object_list(
    node: &mut Node<'_>,
    field: &Field,
    item_schema: &'static ObjectSchema,
    context: &mut NormalizeContext<'_>,
) {
    if matches!(node.value, Value::Map(_)) {
        *node = Node { span: node.span, value: Value::List(vec![std::mem::take(node)]) };
    }
    let Value::List(items) = &mut node.value else { return };
    if context.rule_type == RuleType::GwApiGroup {
        remove_nested_groups(items, context.collector);
    }
    if items.len() > MAX_RULES {
        let message = format!("`{}` has more than the limit of {MAX_RULES} items", field.name);
        context.collector.push(Diagnostic::error(Code::Limit, message).with_span(node.span));
        items.clear();
    }
    for (index, item) in items.iter_mut().enumerate() {
        let segment = format!("{}[{index}]", field.name);
        context.enter_object(&segment, |context| normalize_object(item, item_schema, context));
    }
}

/// Removes the nested `{"items": [...]}` predicates of an API group, which match nothing in Java.
fn remove_nested_groups(predicates: &mut Vec<Node<'_>>, collector: &mut DiagnosticCollector) {
    for group in predicates.extract_if(.., |item| item.get("items").is_some() && item.get("pattern").is_none()) {
        let warning = Diagnostic::warning(Code::Surprising, "nested `items` match nothing, here as in Java")
            .with_help("move them up into `predicateItems`");
        collector.push(warning.with_field("predicateItems").with_span(group.span));
    }
}

fn normalize_object_map(
    node: &mut Node<'_>,
    field: &Field,
    value_schema: &'static ObjectSchema,
    context: &mut NormalizeContext<'_>,
) {
    let Value::Map(members) = &mut node.value else { return };
    let mut seen_keys = HashSet::default();
    for member in members {
        let segment = format!("{}.{}", field.name, format_excerpt(&member.key));
        if !seen_keys.insert(member.key.clone()) {
            context.report_duplicate_key(&segment, member.key_span);
        }
        context.enter_object(&segment, |context| normalize_object(&mut member.node, value_schema, context));
    }
}

/// Moves the fields that the dashboard nests under `rule` into `members`.
fn merge_wrapper<'a>(
    members: &mut Vec<Member<'a>>,
    object_schema: &'static ObjectSchema,
    deferred: &mut DeferredMembers<'a>,
    context: &mut NormalizeContext<'_>,
) {
    let Some(wrapper) = deferred.wrapper.take() else { return };
    let Value::Map(mut wrapped_members) = wrapper.node.value else { return };
    if members.is_empty() {
        let construct = "a rule nested under `rule`";
        context.collector.warn_alibaba_incompatibility(wrapper.key_span, construct, "drops the rule");
    }
    normalize_members(&mut wrapped_members, object_schema, deferred, context);
    for member in wrapped_members {
        merge_member(members, member, "under `rule`", context);
    }
}

/// Adds a field that the document sets indirectly, or reports an error if `members` has a different value for it.
/// `source_description` tells the user where `new_member` was set.
fn merge_member<'a>(
    members: &mut Vec<Member<'a>>,
    new_member: Member<'a>,
    source_description: &str,
    context: &mut NormalizeContext<'_>,
) {
    match members.iter().find(|member| member.key == new_member.key) {
        None => members.push(new_member),
        Some(existing_member) if existing_member.node.to_json() == new_member.node.to_json() => {}
        Some(_) => {
            let message = format!("`{}` is given another value {source_description}", new_member.key);
            let error = Diagnostic::error(Code::Duplicate, message).with_help("make the two values equal, or keep one");
            context.collector.push(error.with_field(new_member.key).with_span(new_member.key_span));
        }
    }
}

/// Converts the dashboard's `interval` and `intervalUnit` to an `intervalSec` member.
fn convert_interval<'a>(
    interval: &Member<'_>,
    unit: Option<&Member<'_>>,
    object_schema: &ObjectSchema,
    context: &mut NormalizeContext<'_>,
) -> Option<Member<'a>> {
    let key_span = interval.key_span;
    let Some(seconds) = parse_interval_seconds(interval, unit) else {
        let message = "`interval` must be an integer, and `intervalUnit` 0 (second), 1 (minute), 2 (hour) or 3 (day)";
        context.collector.push(Diagnostic::error(Code::Invalid, message).with_field("interval").with_span(key_span));
        return None;
    };
    if seconds != 1 {
        let outcome = "reads only `intervalSec`, which defaults to 1 second";
        context.collector.warn_alibaba_incompatibility(key_span, "`interval`", outcome);
    }
    let node = Node { value: Value::from_number(seconds), span: interval.node.span };
    Some(Member { key: object_schema.find_field("intervalSec")?.name.into(), key_span, node })
}

fn parse_interval_seconds(interval: &Member<'_>, unit: Option<&Member<'_>>) -> Option<u64> {
    let parse_integer = |member: &Member<'_>| parse_number(member.node.text()?.trim())?.as_u64();
    let unit_code = match unit {
        Some(unit) => usize::try_from(parse_integer(unit)?).ok()?,
        None => 0,
    };
    let unit_seconds = SECONDS_BY_INTERVAL_UNIT.get(unit_code)?;
    Some(parse_integer(interval)?.saturating_mul(*unit_seconds))
}

/// Adds the schema's default for each missing field. The Rust type of a nested object cannot provide the defaults,
/// because they can differ between rule types.
fn insert_defaults(members: &mut Vec<Member<'_>>, object_schema: &ObjectSchema, span: Span) {
    for field in &object_schema.fields {
        if has_key(members, field.name) {
            continue;
        }
        let value = match field.default {
            Some(JsonValue::Bool(boolean)) => Value::Bool(*boolean),
            Some(JsonValue::Number(number)) => Value::from_number(number.clone()),
            Some(JsonValue::String(text)) => Value::Text(text.into()),
            Some(JsonValue::Array(items)) if matches!(field.value_type, FieldType::StringList) => {
                let strings = items.iter().filter_map(JsonValue::as_str);
                Value::List(strings.map(|text| Node { value: Value::Text(text.into()), span }).collect())
            }
            _ => continue,
        };
        members.push(Member::synthetic(field.name, value, span));
    }
}
