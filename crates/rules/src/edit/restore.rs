//! Restores the rules of an earlier document, and keeps the other content of the stored one.

use foldhash::HashSet;

use crate::change::Change;
use crate::decode::decoder::Decoder;
use crate::edit::document::ValidDocument;
use crate::edit::error::EditError;
use crate::edit::rules_text::may_have_section;
use crate::edit::servicecomb::clear_section;
use crate::model::rule::Rule;
use crate::model::servicecomb::Policy;
use crate::rule_set::RuleSet;
use crate::syntax::format::Format;

/// Returns `stored` with the rules of `earlier_body`.
pub(super) fn restore_rules(decoder: Decoder, stored: &[u8], earlier_body: &[u8]) -> Result<ValidDocument, EditError> {
    let rules_text = decoder.extract_rules(earlier_body);
    let earlier = ValidDocument::decode(decoder, rules_text.as_deref().map_or(earlier_body, str::as_bytes))
        .map_err(EditError::InvalidText)?;
    // Only a ServiceComb document can have other content. The stored one may have lost its section.
    let stored_text = String::from_utf8_lossy(stored);
    if decoder.has_only_rules(&stored_text) || !(may_have_section(&stored_text) || may_have_section(&earlier.text)) {
        return Ok(earlier);
    }
    let mut document = match ValidDocument::decode_if_present(decoder, Some(stored)) {
        Ok(Some(document)) => document,
        Ok(None) => return Ok(earlier),
        Err(error) => {
            let format = decoder.format.unwrap_or_else(|| Format::from_content(&stored_text));
            let text = str::from_utf8(stored).ok().and_then(|text| clear_section(text, format));
            let cleared_document = text.and_then(|text| ValidDocument::decode(decoder, text.as_bytes()).ok());
            cleared_document.ok_or(EditError::InvalidDocument(error))?
        }
    };

    let earlier_rules = &earlier.decoded.rules;
    let mut changes = document.decoded.rules.diff(earlier_rules);
    changes.sort_by_key(|change| change.after().is_some());
    for change in &changes {
        document = decoder.edit_valid_document(&document, change)?;
    }
    // An entry is added at the end of its kind, so adding each entry again restores the order.
    for kind in list_reordered_kinds(&document.decoded.rules, earlier_rules) {
        for rule in earlier_rules.iter().filter(|rule| rule.kind() == kind) {
            document = decoder.edit_valid_document(&document, &Change::Remove(Rule::clone(rule)))?;
            document = decoder.edit_valid_document(&document, &Change::Add(Rule::clone(rule)))?;
        }
    }
    Ok(document)
}

/// Returns the kinds of policy whose common entries have different orders in the two sets. Among entries with an equal
/// `order`, the first that matches a request applies.
pub(super) fn list_reordered_kinds(old_rules: &RuleSet, new_rules: &RuleSet) -> Vec<&'static str> {
    let is_reordered = |kind: &&str| {
        let [mut old_names, mut new_names] = [old_rules, new_rules].map(|rules| {
            rules.iter().filter(|rule| rule.kind() == *kind).map(|rule| rule.resource()).collect::<Vec<_>>()
        });
        let [old_set, new_set] = [&old_names, &new_names].map(|names| names.iter().copied().collect::<HashSet<_>>());
        old_names.retain(|name| new_set.contains(name));
        new_names.retain(|name| old_set.contains(name));
        old_names != new_names
    };
    Policy::KINDS.iter().copied().filter(|kind| *kind != "matchGroup").filter(is_reordered).collect()
}
