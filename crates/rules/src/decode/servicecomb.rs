//! Decodes each entry `servicecomb.<kind>.<name>` as a rule.

use std::sync::Arc;

use foldhash::HashSet;
use serde::Deserialize;

use crate::decode::aliases::is_comment_key;
use crate::decode::collector::{Checkpoint, DiagnosticCollector, RuleLocation};
use crate::decode::deserializer::NodeDeserializer;
use crate::decode::lints::servicecomb::lint_policy;
use crate::decode::normalize::object::normalize_policy;
use crate::decode::servicecomb_layout::{SECTION_KEY, SectionMember, list_section_members};
use crate::decode::unmatchable::{MatchChecker, diagnose_entry_name};
use crate::decode::validate::validate_policy;
use crate::diagnostic::{Code, Diagnostic, format_excerpt};
use crate::keys::{is_probable_typo, normalize_key};
use crate::limits::MAX_RULES;
use crate::model::rule_type::RuleType;
use crate::model::servicecomb::{GovernanceRule, Policy};
use crate::rule_set::RuleSet;
use crate::schema;
use crate::span::Span;
use crate::syntax::embedded::EmbeddedYamlParser;
use crate::syntax::tree::{Member, Node, Value};

/// The policy kinds that apply only to the requests of a match group. The other kinds also apply to commands.
const KINDS_REQUIRING_GROUP: &[&str] =
    &["rateLimiting", "identifierRateLimiting", "instanceIsolation", "instanceBulkhead", "loadbalance"];

/// The kinds of Spring Cloud Huawei that Tidegate does not enforce.
const UNSUPPORTED_KINDS: &[&str] = &["faultInjection", "mapper", "contextMapper", "routeRule"];

/// The maps of settings that Java Chassis stores under `servicecomb.loadbalance`.
const CHASSIS_SECTIONS: &[&str] =
    &["strategy", "isolation", "filter", "stats", "userDefinedEndpoint", "SessionStickinessRule"];

/// The scalar settings that Java Chassis stores under `servicecomb.loadbalance`.
const CHASSIS_SCALARS: &[&str] = &["retryEnabled", "retryOnNext", "retryOnSame"];

/// Decodes the ServiceComb members of `root` into `rules`. `document_text` is the text that `root` was parsed from.
pub(super) fn decode_section(
    root: &Node<'_>,
    document_text: &str,
    rules: &mut RuleSet,
    collector: &mut DiagnosticCollector,
) {
    let mut decoder = SectionDecoder {
        rules,
        collector,
        embedded_parser: EmbeddedYamlParser::new(document_text),
        entry_keys: Vec::new(),
        seen_entries: HashSet::default(),
        reported_kinds: HashSet::default(),
    };
    for section_member in list_section_members(root) {
        if decoder.collector.is_limit_reached() {
            return;
        }
        decoder.decode_member(&section_member);
    }
    warn_missing_groups(&decoder.entry_keys, decoder.collector);
}

/// The kind, the name and the location of an entry.
#[derive(Clone, Copy)]
struct EntryKey<'n> {
    kind: &'static str,
    name: &'n str,
    /// The span of the key.
    span: Span,
    location: RuleLocation,
}

impl EntryKey<'_> {
    /// Attributes the diagnostics after `checkpoint` to this entry.
    fn attribute_diagnostics(self, checkpoint: Checkpoint, collector: &mut DiagnosticCollector) {
        let format_name = || Some(format!("{}.{}", self.kind, self.name));
        collector.attribute_to_rule(checkpoint, self.location, format_name);
    }
}

struct SectionDecoder<'d, 'n> {
    rules: &'d mut RuleSet,
    collector: &'d mut DiagnosticCollector,
    embedded_parser: EmbeddedYamlParser<'d>,
    /// The keys of the entries so far, valid or not, in document order.
    entry_keys: Vec<EntryKey<'n>>,
    /// The kind and name of each of `entry_keys`, to detect duplicates.
    seen_entries: HashSet<(&'static str, &'n str)>,
    /// The unknown kinds that already have a diagnostic.
    reported_kinds: HashSet<&'n str>,
}

impl<'n> SectionDecoder<'_, 'n> {
    fn decode_member(&mut self, section_member: &SectionMember<'n, '_>) {
        let Member { key, key_span, node } = section_member.member;
        match (&section_member.path[..], section_member.resolve_kind(), &node.value) {
            ([source_kind, ..], None, _) => {
                if self.reported_kinds.insert(source_kind) {
                    self.collector.push(diagnose_unknown_kind(source_kind).with_span(*key_span));
                }
            }
            ([_], Some(kind), Value::Map(members)) => warn_commented_entries(members, kind, self.collector),
            ([], _, Value::Map(_)) | ([_], _, Value::Null) => {}
            ([], _, Value::List(items)) if items.is_empty() => {}
            ([_, name], Some("loadbalance"), _) if is_chassis_setting(name, node) => {
                let is_known = CHASSIS_SECTIONS.contains(name) || CHASSIS_SCALARS.contains(name);
                let warning = create_not_enforced_warning("servicecomb.loadbalance", is_known.then_some(name));
                self.collector.push(warning.with_span(*key_span));
            }
            ([_, _], ..) if self.rules.len() >= MAX_RULES => self.collector.report_too_many_rules(),
            ([source_kind, name], Some(kind), _) => {
                let location = RuleLocation {
                    rule_type: RuleType::Servicecomb,
                    index: self.entry_keys.len(),
                    span: key_span.extend_to(node.span),
                    // A value without fields may be an application's setting that is indented too far.
                    is_quotable: has_field_of_kind(node, kind),
                };
                self.add_entry(EntryKey { kind, name, span: *key_span, location }, source_kind, node);
            }
            _ => {
                let message = format!("`{}` is not a map of named entries", format_excerpt(key));
                let help = "write `servicecomb.<kind>.<name>`, or `[]` as the whole document to clear the rules";
                self.collector.push(Diagnostic::error(Code::Invalid, message).with_help(help).with_span(*key_span));
            }
        }
    }

    /// Decodes an entry and adds it to the rules if it is valid. `source_kind` is its kind as the document spells it.
    fn add_entry(&mut self, key: EntryKey<'n>, source_kind: &str, source_node: &Node<'_>) {
        let checkpoint = self.collector.checkpoint();
        if !self.seen_entries.insert((key.kind, key.name)) {
            let error = Diagnostic::error(Code::Duplicate, "the entry is given twice");
            self.collector.push(error.with_help("keep one").with_span(key.span));
        }
        if let Some(error) = diagnose_entry_name(key.name) {
            self.collector.push(error.with_span(key.span));
        } else if key.name.trim() != key.name {
            let warning = Diagnostic::warning(Code::Surprising, "`name` starts or ends with white space");
            self.collector.push(warning.with_help("it is part of the name").with_field("name").with_span(key.span));
        }
        if source_kind != key.kind {
            self.collector.warn_huawei_incompatibility(key.span, "a kind in another spelling", "ignores it");
        }
        if let Some(entry) = self.decode_entry(key, source_node) {
            self.rules.rules.push(Arc::new(entry.into()));
        }
        key.attribute_diagnostics(checkpoint, self.collector);
        self.entry_keys.push(key);
    }

    /// Returns `None`, after reporting the errors, if the entry is invalid.
    fn decode_entry(&mut self, key: EntryKey<'_>, source_node: &Node<'_>) -> Option<GovernanceRule> {
        let checkpoint = self.collector.checkpoint();
        let mut node = self.parse_fields(source_node)?;
        normalize_policy(&mut node, key.kind, self.collector);
        validate_policy(&node, key.kind, checkpoint, self.collector);
        MatchChecker { checkpoint, collector: self.collector }.check_policy(&node);
        if self.collector.has_errors_since(checkpoint) {
            return None;
        }
        if let Value::Map(members) = &mut node.value {
            members.extend([
                Member::synthetic("kind", Value::Text(key.kind.into()), node.span),
                Member::synthetic("name", Value::Text(key.name.into()), node.span),
            ]);
        }
        match GovernanceRule::deserialize(NodeDeserializer(&node)) {
            Ok(entry) => {
                lint_policy(&entry.policy, &node, self.collector);
                Some(entry)
            }
            Err(error) => {
                self.collector.push(Diagnostic::error(Code::Invalid, error.to_string()).with_span(node.span));
                None
            }
        }
    }

    /// Returns the map of fields of an entry, which the document writes as a map or as YAML in a string. Returns
    /// `None`, after reporting the error, if the entry is neither.
    fn parse_fields<'a>(&mut self, source_node: &'a Node<'a>) -> Option<Node<'a>> {
        let node = match source_node.text() {
            Some(string) => match self.embedded_parser.parse_string(string, source_node.span) {
                Ok(node) => node,
                Err(error) => {
                    self.collector.push(*error);
                    return None;
                }
            },
            None => {
                let construct = "an entry as a plain map, and not a string after `|`";
                self.collector.warn_huawei_incompatibility(source_node.span, construct, "ignores it");
                source_node.clone()
            }
        };
        if !matches!(node.value, Value::Map(_)) {
            let error = Diagnostic::error(Code::Invalid, "the entry has no fields")
                .with_help("write its fields on indented lines after `|`, or `{}` for the defaults");
            self.collector.push(error.with_span(node.span));
            return None;
        }
        Some(node)
    }
}

/// Returns an error if `source_kind` is a probable typo of a policy kind, and otherwise a warning.
fn diagnose_unknown_kind(source_kind: &str) -> Diagnostic {
    let normalized_source = normalize_key(source_kind);
    let intended_kind = Policy::KINDS.iter().find(|kind| {
        let normalized_kind = normalize_key(kind);
        is_probable_typo(&normalized_source, &normalized_kind)
            || normalized_source == normalized_kind.replace("limiting", "limit")
    });
    match intended_kind {
        Some(kind) => {
            Diagnostic::error(Code::Misspelt, format!("`{}` is not a kind of policy", format_excerpt(source_kind)))
                .with_help(format!("did you mean `{kind}`?"))
        }
        None => {
            let known_kind = UNSUPPORTED_KINDS.iter().find(|kind| normalize_key(kind) == normalized_source);
            create_not_enforced_warning(SECTION_KEY, known_kind.copied())
        }
    }
}

/// Creates a warning about a key below `parent_path`. `known_key` is `None` for any key that Tidegate does not know:
/// such a key belongs to the application's settings, and must not be quoted.
fn create_not_enforced_warning(parent_path: &str, known_key: Option<&str>) -> Diagnostic {
    let message = match known_key {
        Some(key) => format!("Tidegate does not enforce `{parent_path}.{key}`"),
        None => format!("Tidegate does not enforce this key of `{parent_path}`"),
    };
    Diagnostic::warning(Code::Surprising, message)
}

/// Returns whether `servicecomb.loadbalance.<name>` is a setting of Java Chassis's load balancer. Java Chassis stores
/// those settings under the same key as the policies.
fn is_chassis_setting(name: &str, node: &Node<'_>) -> bool {
    match node.value {
        Value::Bare(_) => true,
        Value::Map(_) => CHASSIS_SECTIONS.contains(&name) && node.get("rule").is_none(),
        _ => false,
    }
}

/// Returns whether `node`, a map or a string of YAML, has a key that is or resembles a field of `kind`.
fn has_field_of_kind(node: &Node<'_>, kind: &str) -> bool {
    let fields = &schema::get_schema_for_kind(kind).fields;
    let is_field = |key: &str| {
        let normalized_key = normalize_key(key);
        fields.iter().any(|field| is_probable_typo(&normalized_key, &field.normalized_name))
    };
    match node.text() {
        Some(yaml) => yaml
            .lines()
            .filter_map(|line| line.split_once(':'))
            .any(|(key, _)| is_field(key.trim_matches(['{', '"', '\'', ' ']))),
        None => node.members().iter().any(|member| is_field(&member.key)),
    }
}

/// Warns about each of `members` that has the fields of an entry of `kind`, but whose key marks it as a comment.
fn warn_commented_entries(members: &[Member<'_>], kind: &str, collector: &mut DiagnosticCollector) {
    for member in members.iter().filter(|member| is_comment_key(&member.key) && has_field_of_kind(&member.node, kind)) {
        let message = format!("`{kind}.{}` is a comment, and is not enforced", format_excerpt(&member.key));
        let help = "the name of an entry cannot start with `_`, `$`, `/`, `#` or `@`";
        collector.push(Diagnostic::warning(Code::Surprising, message).with_help(help).with_span(member.key_span));
    }
}

/// Warns about each entry without a match group, if its kind requires one or its name resembles that of a group.
fn warn_missing_groups(entry_keys: &[EntryKey<'_>], collector: &mut DiagnosticCollector) {
    /// The maximum number of groups that a name is compared with, which avoids quadratic time in a large document.
    const MAX_CANDIDATES: usize = 64;
    let group_names = entry_keys.iter().filter(|key| key.kind == "matchGroup").map(|key| key.name);
    let existing_groups: HashSet<_> = group_names.clone().collect();
    let candidates: Vec<_> = group_names.take(MAX_CANDIDATES).map(|name| (name, normalize_key(name))).collect();
    for key in entry_keys {
        if existing_groups.contains(key.name) {
            continue;
        }
        let normalized_name = normalize_key(key.name);
        let similar_group =
            candidates.iter().find(|(_, normalized_group)| is_probable_typo(&normalized_name, normalized_group));
        let help = match similar_group {
            Some((group_name, _)) => format!("did you mean `{}`?", format_excerpt(group_name)),
            None if KINDS_REQUIRING_GROUP.contains(&key.kind) => "add the group".to_owned(),
            None => continue,
        };
        let checkpoint = collector.checkpoint();
        let message = "this document has no `matchGroup` of that name, and without one the entry applies to no request";
        collector.push(Diagnostic::warning(Code::Surprising, message).with_help(help).with_span(key.span));
        key.attribute_diagnostics(checkpoint, collector);
    }
}
