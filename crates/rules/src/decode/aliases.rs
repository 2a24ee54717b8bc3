//! Classifies the keys of a rule: fields and their aliases, ignored keys, and probable mistakes.
//!
//! The tables apply to every format and rule type. Their keys are [normalized](normalize_key).

use crate::keys::{is_probable_typo, normalize_key};
use crate::model::rule_type::RuleType::{self, Degrade, GwApiGroup, GwFlow, ParamFlow, Servicecomb, System};
use crate::schema::{self, Field, ObjectSchema};
use crate::syntax::tree::Node;

/// An alternative name of a field.
struct FieldAlias {
    rule_type: RuleType,
    key: &'static str,
    field_name: &'static str,
}

const FIELD_ALIASES: &[FieldAlias] = &[
    FieldAlias { rule_type: System, key: "avgload", field_name: "highestSystemLoad" },
    FieldAlias { rule_type: GwFlow, key: "maxqueueingtimems", field_name: "maxQueueingTimeoutMs" },
];

/// Keys that do not affect a limit: the dashboard's metadata, and obsolete fields. They are looked up before typo
/// detection, because `cut` is similar to `count` and `ip` is similar to `qps`.
const IGNORED_KEYS: &[&str] = &[
    "id",
    "app",
    "ip",
    "port",
    "gmtcreate",
    "gmtmodified",
    "passcount",
    "rtslowrequestamount",
    "cut",
    "controller",
    "rater",
    "index",
    "source",
];

/// Keys that authors use to document a rule. They are ignored in every rule type.
const DOCUMENTATION_KEYS: &[&str] =
    &["name", "alias", "comment", "comments", "description", "desc", "note", "remark", "owner"];

/// Fields that every Java rule class inherits, each paired with a rule type that never reads it.
const UNUSED_INHERITED_FIELDS: &[(RuleType, &str)] = &[
    (System, "resource"),
    (System, "regex"),
    (System, "limitapp"),
    (Degrade, "limitapp"),
    (ParamFlow, "limitapp"),
    (GwFlow, "limitapp"),
];

/// Keys that authors add to disable a rule. No Sentinel implementation reads them.
const ENABLE_FLAG_KEYS: &[&str] = &["enable", "enabled", "disable", "disabled", "active"];

/// Maps each field of sentinel-golang and sentinel-rust to a description of its Java equivalent.
const DIALECT_FIELDS: &[(&str, &str)] = &[
    ("threshold", "`count`"),
    ("statintervalinms", "no such field: a flow rule's window is one second"),
    ("relationstrategy", "`strategy`"),
    ("tokencalculatestrategy", "`controlBehavior`, where 1 is warm-up and 2 is queueing"),
    ("calculatestrategy", "`controlBehavior`, where 1 is warm-up and 2 is queueing"),
    ("controlstrategy", "`controlBehavior`, where 1 is warm-up and 2 is queueing"),
    ("warmupcoldfactor", "the setting `flow.cold-factor`"),
    ("retrytimeoutms", "`timeWindow`, in seconds"),
    ("maxallowedrtms", "`count`, with `grade` 0"),
    ("paramindex", "`paramIdx`"),
    ("specificitems", "`paramFlowItemList`"),
    ("metrictype", "`grade`, or in a system rule one field for each limit"),
    ("triggercount", "one field for each limit, such as `qps`"),
];

/// Maps a rule type to the keys that only this type has. Flow and authority rules have no entry.
const DISCRIMINATOR_KEYS: &[(RuleType, &[&str])] = &[
    (Degrade, &["timewindow", "minrequestamount", "statintervalms", "slowratiothreshold"]),
    (ParamFlow, &["paramidx", "paramflowitemlist", "durationinsec", "burstcount"]),
    (System, &["qps", "maxthread", "avgrt", "highestsystemload", "highestcpuusage", "avgload"]),
    (
        GwFlow,
        &["resourcemode", "intervalsec", "interval", "intervalunit", "paramitem", "burst", "maxqueueingtimeoutms"],
    ),
    (GwApiGroup, &["apiname", "predicateitems"]),
];

/// The classification of a key in a rule.
#[derive(Clone, Copy)]
pub(crate) enum KeyKind {
    /// A field, in any spelling or under an alias.
    Field(&'static Field),
    /// The key `rule`, under which the dashboard nests the fields.
    Wrapper,
    /// The key `interval`, which the dashboard stores instead of `intervalSec`.
    Interval,
    /// The key `intervalUnit`, which gives the unit of `interval`.
    IntervalUnit,
    /// The key `limitApp` in a rule type that never reads it.
    UnusedOrigin,
    /// A key such as `enabled`, which appears to disable the rule but has no effect.
    EnableFlag,
    /// A field of Sentinel's Go or Rust port.
    DialectField { java_equivalent: &'static str },
    /// A key of another rule type. `field` is `None` if the key is not in the schema of that type.
    OtherTypeField { owner_type: RuleType, field: Option<&'static Field> },
    /// A probable typo of a field's name.
    Typo(&'static Field),
    /// A field's name with words added or omitted.
    PartialMatch(&'static Field),
    /// A key that is not a field of the ServiceComb entry.
    Unknown,
    /// A key that has no effect and needs no diagnostic.
    Ignored,
}

/// Classifies `key` in a rule of `rule_type`. `object_schema` describes the object that has the key: the rule
/// itself, or an object nested in it.
pub(crate) fn classify_key(key: &str, object_schema: &'static ObjectSchema, rule_type: RuleType) -> KeyKind {
    if let Some(field) = object_schema.find_field(key) {
        return KeyKind::Field(field);
    }
    if is_comment_key(key) {
        return KeyKind::Ignored;
    }
    let normalized_key = &*normalize_key(key);
    if let Some(field) = resolve_field(normalized_key, object_schema, rule_type) {
        return KeyKind::Field(field);
    }
    if rule_type == Servicecomb {
        // `IGNORED_KEYS` does not apply here: a condition on `port` or `app` must not be ignored silently.
        if DOCUMENTATION_KEYS.contains(&normalized_key) {
            return KeyKind::Ignored;
        }
    } else if is_ignored_key(normalized_key) {
        return KeyKind::Ignored;
    } else if let Some((_, java_equivalent)) = DIALECT_FIELDS.iter().find(|(name, _)| *name == normalized_key) {
        return KeyKind::DialectField { java_equivalent };
    }
    let is_top_level = std::ptr::eq(object_schema, schema::get_schema_for_type(rule_type));
    if is_top_level && let Some(kind) = classify_top_level_key(normalized_key, rule_type) {
        return kind;
    }
    let fields = &object_schema.fields;
    if let Some(field) = fields.iter().find(|field| is_probable_typo(normalized_key, &field.normalized_name)) {
        return KeyKind::Typo(field);
    }
    if let Some(field) = fields.iter().find(|field| is_partial_match(normalized_key, &field.normalized_name)) {
        return KeyKind::PartialMatch(field);
    }
    if rule_type == Servicecomb { KeyKind::Unknown } else { KeyKind::Ignored }
}

/// Returns the field whose normalized name or alias is `normalized_key`.
fn resolve_field<'s>(normalized_key: &str, object_schema: &'s ObjectSchema, rule_type: RuleType) -> Option<&'s Field> {
    if let Some(field) = object_schema.find_normalized_field(normalized_key) {
        return Some(field);
    }
    let alias = FIELD_ALIASES.iter().find(|alias| alias.rule_type == rule_type && alias.key == normalized_key)?;
    object_schema.find_field(alias.field_name)
}

/// Classifies the keys that have a special meaning only at the top level of a rule.
fn classify_top_level_key(normalized_key: &str, rule_type: RuleType) -> Option<KeyKind> {
    let is_unused_inherited = UNUSED_INHERITED_FIELDS.contains(&(rule_type, normalized_key));
    Some(match (normalized_key, rule_type) {
        ("rule", _) => KeyKind::Wrapper,
        ("interval", GwFlow) => KeyKind::Interval,
        ("intervalunit", GwFlow) => KeyKind::IntervalUnit,
        ("limitapp", _) if is_unused_inherited => KeyKind::UnusedOrigin,
        _ if is_unused_inherited => KeyKind::Ignored,
        _ if ENABLE_FLAG_KEYS.contains(&normalized_key) => KeyKind::EnableFlag,
        _ => {
            let find_field = |owner_type| schema::get_schema_for_type(owner_type).find_normalized_field(normalized_key);
            let owner_type = find_discriminated_type(normalized_key)
                .or_else(|| RuleType::ALL.iter().copied().find(|candidate| find_field(*candidate).is_some()))?;
            KeyKind::OtherTypeField { owner_type, field: find_field(owner_type) }
        }
    })
}

/// Returns whether `key` is `field_name` with words added or omitted, as in `resourceName` or `cpuUsage`. Both
/// arguments must be normalized.
fn is_partial_match(key: &str, field_name: &str) -> bool {
    const MIN_ABBREVIATION_LENGTH: usize = 5;
    if key.starts_with(field_name) || key.ends_with(field_name) {
        return true;
    }
    let is_long_subsequence = key.len() * 2 >= field_name.len() && is_subsequence(key, field_name);
    key.len() >= MIN_ABBREVIATION_LENGTH && (is_long_subsequence || field_name.starts_with(key))
}

fn is_subsequence(needle: &str, haystack: &str) -> bool {
    let mut remaining = haystack.chars();
    needle.chars().all(|expected| remaining.any(|actual| actual == expected))
}

pub(super) fn is_ignored_key(normalized_key: &str) -> bool {
    IGNORED_KEYS.contains(&normalized_key) || DOCUMENTATION_KEYS.contains(&normalized_key)
}

/// Returns whether the first character of `key` marks it as a comment, as in `"_comment"` or `"//"`.
pub(super) fn is_comment_key(key: &str) -> bool {
    key.starts_with(['_', '$', '/', '#', '@'])
}

/// Returns the only rule type that has `normalized_key`, if the key is a discriminator.
pub(super) fn find_discriminated_type(normalized_key: &str) -> Option<RuleType> {
    DISCRIMINATOR_KEYS.iter().find(|(_, keys)| keys.contains(&normalized_key)).map(|(rule_type, _)| *rule_type)
}

/// Returns the rule type whose discriminator `key` probably misspells, if `key` means nothing in a flow rule.
pub(super) fn find_misspelled_type(key: &str) -> Option<RuleType> {
    let normalized_key = normalize_key(key);
    let flow_kind = classify_key(key, schema::get_schema_for_type(RuleType::Flow), RuleType::Flow);
    if !matches!(flow_kind, KeyKind::Ignored) || is_ignored_key(&normalized_key) {
        return None;
    }
    // Too many ordinary words are one edit away from `qps`.
    let is_misspelled =
        |discriminator: &&str| discriminator.len() > 3 && is_probable_typo(&normalized_key, discriminator);
    DISCRIMINATOR_KEYS.iter().find(|(_, keys)| keys.iter().any(is_misspelled)).map(|(rule_type, _)| *rule_type)
}

/// Returns whether `node` or one of its items is a `$ref`, which fastjson writes instead of a repeated value.
pub(crate) fn has_fastjson_reference(node: &Node<'_>) -> bool {
    node.get("$ref").is_some() || node.items().iter().any(has_fastjson_reference)
}
