//! Separates the rules of a document from its other content, such as the settings in an `application.yaml`.

use std::borrow::Cow;

use crate::decode::decoder::Decoder;
use crate::decode::servicecomb_layout::{SectionMember, is_section_key, list_section_members};
use crate::edit::servicecomb::render_section;
use crate::edit::text::parse_root;
use crate::model::rule_type::RuleType;
use crate::rule_set::RuleSet;
use crate::syntax::encoding;
use crate::syntax::format::Format;
use crate::syntax::tree::{Member, Value};

impl Decoder {
    /// Returns a document with the rules of `document` and no other content, so that it holds no password.
    ///
    /// That is `document` itself if it has only rules, valid or not. Otherwise the rules are written anew, without
    /// comments. The result is `None` if `document` is invalid and may have other content.
    ///
    /// ```
    /// use tidegate_rules::Decoder;
    ///
    /// let document = b"spring.datasource.password: secret\nservicecomb.bulkhead.pay: {maxConcurrentCalls: 5}";
    /// let rules_text = Decoder::new().extract_rules(document).unwrap();
    /// assert_eq!(rules_text, "servicecomb:\n  bulkhead:\n    pay: |\n      maxConcurrentCalls: 5\n");
    /// ```
    pub fn extract_rules<'d>(&self, document: &'d [u8]) -> Option<Cow<'d, str>> {
        let text = str::from_utf8(document).ok()?;
        if self.has_only_rules(text) {
            return Some(text.into());
        }
        let decoded = self.decode(document).ok()?;
        // Only a document with a ServiceComb section can be valid and have other content.
        Some(if may_have_section(text) { render_rules(&decoded.rules, decoded.format).into() } else { text.into() })
    }

    /// Returns whether `text`, valid or not, certainly has nothing but rules and comments.
    pub(super) fn has_only_rules(&self, text: &str) -> bool {
        let content = text.trim_start_matches('\u{feff}').trim_start();
        // A list has only rules, so it need not be parsed. A TOML file also starts with a bracket.
        if content.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with(['{', ']'])) {
            return true;
        }
        let format = self.format.unwrap_or_else(|| Format::from_content(text));
        let Some(root) = encoding::decode_utf8(text.as_bytes()).ok().and_then(|text| parse_root(text, format)) else {
            return false;
        };
        match &root.value {
            Value::List(_) => true,
            Value::Map(members) => {
                members.iter().all(is_rule_member) && list_section_members(&root).iter().all(is_policy_member)
            }
            _ => content.is_empty(),
        }
    }
}

/// An application may have its own `system` section, so only a list counts as rules.
fn is_rule_member(member: &Member<'_>) -> bool {
    let is_rule_list = member.key.parse::<RuleType>().is_ok() && matches!(member.node.value, Value::List(_));
    is_rule_list || is_section_key(&member.key) || member.key == "$schema"
}

fn is_policy_member(member: &SectionMember<'_, '_>) -> bool {
    member.path.is_empty() || member.resolve_kind().is_some()
}

/// Returns whether `text`, which may be malformed, names the ServiceComb section.
pub(super) fn may_have_section(text: &str) -> bool {
    text.to_ascii_lowercase().contains(RuleType::Servicecomb.name())
}

fn render_rules(rules: &RuleSet, format: Format) -> String {
    if rules.is_empty() {
        format!("{{\"{}\": {{}}}}\n", RuleType::Servicecomb)
    } else if format == Format::Yaml && rules.types() == [RuleType::Servicecomb] {
        render_section(rules)
    } else {
        // JSON is also valid YAML.
        rules.to_json() + "\n"
    }
}
