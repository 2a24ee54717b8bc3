//! Handles the keys of an object that are not fields of its schema.

use crate::decode::aliases::KeyKind;
use crate::decode::normalize::context::NormalizeContext;
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::schema::{Field, FieldType};
use crate::syntax::tree::{Member, Node, Value, parse_bare_scalar};

/// The members and errors that can be processed only after all fields of their object are known.
#[derive(Default)]
pub(super) struct DeferredMembers<'a> {
    pub(super) wrapper: Option<Member<'a>>,
    pub(super) interval: Option<Member<'a>>,
    pub(super) interval_unit: Option<Member<'a>>,
    pub(super) conditional_errors: Vec<ConditionalError>,
}

/// An error about a fastjson `$ref` or a partially matching key. It applies only if the object has no other value
/// for `field`.
pub(super) struct ConditionalError {
    pub(super) field: &'static Field,
    pub(super) error: Diagnostic,
}

/// Reports `member`, moves it to `deferred`, or ignores it, depending on `key_kind`.
pub(super) fn handle_extra_key<'a>(
    member: &mut Member<'a>,
    key_kind: KeyKind,
    deferred: &mut DeferredMembers<'a>,
    context: &mut NormalizeContext<'_>,
) {
    if member.node.value == Value::Null {
        return;
    }
    match key_kind {
        KeyKind::Wrapper => defer_member(member, &mut deferred.wrapper, context),
        KeyKind::Interval => defer_member(member, &mut deferred.interval, context),
        KeyKind::IntervalUnit => defer_member(member, &mut deferred.interval_unit, context),
        KeyKind::Typo(field) | KeyKind::PartialMatch(field) if has_default_value(&member.node, field) => {
            context.collector.push(create_typo_error(member, field, context).into_warning());
        }
        KeyKind::Typo(field) => context.collector.push(create_typo_error(member, field, context)),
        KeyKind::PartialMatch(field) => {
            let error = create_typo_error(member, field, context);
            deferred.conditional_errors.push(ConditionalError { field, error });
        }
        // `clusterConfig` has no effect without `clusterMode`, which is checked separately.
        KeyKind::OtherTypeField { field: Some(field), .. }
            if has_default_value(&member.node, field) || field.name == "clusterConfig" => {}
        KeyKind::OtherTypeField { .. } | KeyKind::DialectField { .. } => {
            context.has_foreign_key = true;
            report_unsupported_key(member, key_kind, context);
        }
        KeyKind::UnusedOrigin if matches!(member.node.text(), Some("default" | "")) => {}
        KeyKind::UnusedOrigin | KeyKind::EnableFlag | KeyKind::Unknown => {
            report_unsupported_key(member, key_kind, context);
        }
        KeyKind::Field(_) | KeyKind::Ignored => {}
    }
}

/// Moves the content of `member` to `slot`, and reports a duplicate if `slot` was occupied.
fn defer_member<'a>(member: &mut Member<'a>, slot: &mut Option<Member<'a>>, context: &mut NormalizeContext<'_>) {
    if slot.is_some() {
        context.report_duplicate_key(&format_key_path(member, context), member.key_span);
    }
    let key = std::mem::take(&mut member.key);
    *slot = Some(Member { key, key_span: member.key_span, node: std::mem::take(&mut member.node) });
}

fn format_key_path(member: &Member<'_>, context: &NormalizeContext<'_>) -> String {
    context.format_path(&format_excerpt(&member.key))
}

fn create_typo_error(member: &Member<'_>, intended_field: &Field, context: &NormalizeContext<'_>) -> Diagnostic {
    Diagnostic::error(Code::Misspelt, format!("`{}` is not a field", format_key_path(member, context)))
        .with_help(format!("did you mean `{}`?", intended_field.name))
        .with_field(context.format_path(intended_field.name))
        .with_span(member.key_span)
}

/// Reports a key that is not a typo of a field, but that this rule type does not support.
fn report_unsupported_key(member: &Member<'_>, key_kind: KeyKind, context: &mut NormalizeContext<'_>) {
    let path = format_key_path(member, context);
    let rule_type = context.rule_type;
    let diagnostic = match key_kind {
        KeyKind::OtherTypeField { owner_type, .. } => {
            let message = format!("`{path}` belongs to {owner_type} rules, but this is read as a {rule_type} rule");
            Diagnostic::error(Code::OtherType, message).with_help("check the rule type")
        }
        KeyKind::DialectField { java_equivalent } => {
            let message =
                format!("`{path}` is from sentinel-golang or sentinel-rust, whose codes also differ from Java's");
            Diagnostic::error(Code::Dialect, message).with_help(format!("Java Sentinel has {java_equivalent}"))
        }
        KeyKind::UnusedOrigin => {
            let message = format!("{rule_type} rules do not read `{path}`: this rule applies to every origin");
            Diagnostic::warning(Code::Surprising, message)
        }
        KeyKind::EnableFlag => {
            Diagnostic::warning(Code::Surprising, format!("`{path}` has no effect: a listed rule is always enforced"))
        }
        // A nested key is a condition. Ignoring it would make the match group match more requests.
        _ if context.is_nested() => Diagnostic::error(Code::Misspelt, format!("`{path}` is not a condition here"))
            .with_help("`exact`, `prefix`, `suffix`, `contains` and `compare` go indented below `apiPath` or a name"),
        _ => Diagnostic::warning(Code::Surprising, format!("Tidegate does not enforce `{path}` here")),
    };
    context.collector.push(diagnostic.with_field(path).with_span(member.key_span));
}

/// Returns whether `node` equals the default of `field`. If it does, ignoring its key does not change the rule.
fn has_default_value(node: &Node<'_>, field: &Field) -> bool {
    match (&field.value_type, &node.value) {
        (FieldType::String, Value::Bare(text) | Value::Text(text)) => {
            text.is_empty() || field.is_default(&text.as_ref().into())
        }
        (_, Value::Bare(text) | Value::Text(text)) => field.is_default(&parse_bare_scalar(text)),
        (FieldType::ObjectList(_), Value::List(items)) => items.is_empty(),
        _ => false,
    }
}
