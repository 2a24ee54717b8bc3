//! Marks the rules that are served to the dashboard, so that they can be told from the rules that its forms create.
//!
//! The dashboard empties its cache without notice. An addition then arrives as a list of one rule, which otherwise
//! looks like a change of the only rule, or like the removal of one of two rules. A marker is a value in a field that
//! has no effect on the rule, that no form shows, and that the dashboard sends back. It never reaches the store.
//!
//! An API group has no such field. Its list is marked instead, with a group that the dashboard's table does not show.

use serde_json::{Value, json};
use tidegate_rules::{ControlBehavior, GatewayFlowRule, RuleType};

const MARKER_BURST: u32 = 1;
const MARKER_TIMEOUT_MS: u32 = 0;

/// Where the rules of a submitted list come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Provenance {
    /// The dashboard fetched every rule.
    Fetched,
    /// A form of the dashboard created at least one rule.
    Created,
    /// The dashboard has not emptied its cache of API groups since it fetched them. A form may have created one since.
    FetchedList,
    /// The rules are not from the dashboard.
    Unknown,
}

struct Marker {
    /// The keys that lead from the rule to the field.
    path: &'static [&'static str],
    served_value: Value,
    /// The value in a rule that a form created. `Null` means that the field is absent.
    form_value: Value,
}

impl Marker {
    fn select(rule_type: RuleType, fields: &Value) -> Option<Self> {
        let (path, served_value, form_value): (&[&str], _, _) = match rule_type {
            RuleType::Flow => (&["clusterConfig", "clientOfflineTime"], json!(2001), json!(2000)),
            // The dashboard cannot save a change of these rules without a `limitApp`.
            RuleType::Degrade | RuleType::ParamFlow => (&["limitApp"], json!("tidegate"), json!("default")),
            RuleType::Authority => (&["id"], json!(0), Value::Null),
            // Every negative threshold is unset.
            RuleType::System if fields["highestCpuUsage"].as_f64() >= Some(0.0) => (&["qps"], json!(-2), json!(-1)),
            RuleType::System => (&["highestCpuUsage"], json!(-2), json!(-1)),
            RuleType::GwFlow if fields["controlBehavior"] == ControlBehavior::Queue as u8 => {
                (&["burst"], json!(MARKER_BURST), json!(0))
            }
            RuleType::GwFlow => (&["maxQueueingTimeoutMs"], json!(MARKER_TIMEOUT_MS), json!(500)),
            _ => return None,
        };
        Some(Self { path, served_value, form_value })
    }

    /// Compares numbers by value, because the dashboard writes `-2` as `-2.0`.
    fn has_value(&self, fields: &Value, expected: &Value) -> bool {
        let actual = self.path.iter().fold(fields, |object, key| &object[key]);
        actual == expected || (actual.is_number() && actual.as_f64() == expected.as_f64())
    }

    /// Panics if `path` leads through a value that is neither an object nor absent.
    fn set_value(&self, fields: &mut Value, value: &Value) {
        *self.path.iter().fold(fields, |object, key| &mut object[key]) = value.clone();
    }
}

/// Marks `fields`, which is a serialized rule of `rule_type`.
pub(super) fn add_marker(rule_type: RuleType, fields: &mut Value) {
    if let Some(marker) = Marker::select(rule_type, fields) {
        marker.set_value(fields, &marker.served_value);
    }
}

/// If `rule` has another `controlBehavior` than `original`, it uses the field that had the marker. A marker that the user
/// has left there is replaced by the stored value.
pub(super) fn restore_exposed_field(rule: &mut GatewayFlowRule, original: &GatewayFlowRule) {
    match [original, rule].map(|version| version.control_behavior == ControlBehavior::Queue) {
        [true, false] if rule.burst == MARKER_BURST => rule.burst = original.burst,
        [false, true] if rule.max_queueing_timeout_ms == MARKER_TIMEOUT_MS => {
            rule.max_queueing_timeout_ms = original.max_queueing_timeout_ms;
        }
        _ => {}
    }
}

/// Marks `groups`, which is a list of serialized API groups, if one edit could leave it with exactly one group.
pub(super) fn add_marker_group(groups: &mut Vec<Value>) {
    if matches!(groups.len(), 1 | 2) {
        groups.push(create_marker_group());
    }
}

/// The dashboard's table has one row for each pattern, so it has none for this group. No form can create the group.
fn create_marker_group() -> Value {
    json!({"apiName": "", "predicateItems": []})
}

/// Removes the markers from `rules`, which is a list from the dashboard, and returns what they reveal.
pub(super) fn remove_markers(rule_type: RuleType, rules: &mut Vec<Value>) -> Provenance {
    if rule_type == RuleType::GwApiGroup {
        let marker_group = create_marker_group();
        let marker_count = rules.extract_if(.., |group| *group == marker_group).count();
        return if marker_count > 0 { Provenance::FetchedList } else { Provenance::Created };
    }
    let mut provenance = Provenance::Fetched;
    for fields in rules {
        match Marker::select(rule_type, fields) {
            Some(marker) if marker.has_value(fields, &marker.served_value) => {
                marker.set_value(fields, &marker.form_value);
            }
            Some(marker) if marker.has_value(fields, &marker.form_value) => provenance = Provenance::Created,
            _ if provenance == Provenance::Fetched => provenance = Provenance::Unknown,
            _ => {}
        }
    }
    provenance
}
