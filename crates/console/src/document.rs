//! The current status and rules of one binding.

use std::sync::Arc;

use tidegate_datasource_core::{Binding, BindingStatus, Revision, State};
use tidegate_rules::{Rule, RuleSet, RuleType};

use crate::digest::Digest;
use crate::latest_read::LatestRead;

/// A binding with its status and rules at one instant.
pub(crate) struct Document<'a> {
    pub(crate) binding: &'a Binding,
    pub(crate) status: BindingStatus,
    /// The rules of the last valid revision.
    pub(crate) rules: RuleSet,
    pub(crate) latest_read: Arc<LatestRead>,
}

impl Document<'_> {
    pub(crate) fn name(&self) -> &str {
        self.binding.name()
    }

    pub(crate) fn is_shadow(&self) -> bool {
        self.binding.is_shadow()
    }

    pub(crate) fn is_writable(&self) -> bool {
        self.status.writes.is_some()
    }

    /// Returns whether the store has a valid document or no document, as opposed to an error state.
    pub(crate) fn is_applied_or_missing(&self) -> bool {
        matches!(self.status.state, State::Applied | State::Missing)
    }

    /// Returns whether the binding is writable, and a rule of `rule_type` can be added to its document.
    pub(crate) fn accepts_rule_type(&self, rule_type: RuleType) -> bool {
        self.is_writable()
            && self.status.rule_type.is_none_or(|allowed_type| allowed_type == rule_type)
            && self.latest_read.can_hold(self.binding.decoder(), rule_type)
    }

    /// Returns the revision in the store, whether it is valid or rejected.
    pub(crate) fn stored_revision(&self) -> Option<&str> {
        if let Some(rejected) = &self.status.rejected {
            return Some(rejected.revision.as_str());
        }
        if self.status.state == State::Missing {
            return None;
        }
        self.status.revision.as_ref().map(Revision::as_str)
    }

    pub(crate) fn iter_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|rule| &**rule)
    }

    /// Returns the rule for which [`compute_rule_id`] returns `rule_id`.
    pub(crate) fn find_rule(&self, rule_id: &str) -> Option<&Rule> {
        self.iter_rules().find(|rule| compute_rule_id(rule) == rule_id)
    }

    /// Returns whether `rule`, a rule of this document, matches `resource` by name or by regular expression.
    pub(crate) fn rule_matches_resource(&self, rule: &Rule, resource: &str) -> bool {
        if rule.is_regex()
            && let Some(pattern) = rule.resource().and_then(|expression| self.rules.pattern(expression))
        {
            return pattern.matches(resource);
        }
        rule.resource() == Some(resource)
    }
}

/// A rule and the document that contains it.
#[derive(Clone, Copy)]
pub(crate) struct DocumentRule<'a> {
    pub(crate) document: &'a Document<'a>,
    pub(crate) rule: &'a Rule,
}

/// Returns every rule of every document in `documents`, in order.
pub(crate) fn iter_document_rules<'a>(
    documents: impl IntoIterator<Item = &'a Document<'a>>,
) -> impl Iterator<Item = DocumentRule<'a>> {
    documents.into_iter().flat_map(|document| document.iter_rules().map(move |rule| DocumentRule { document, rule }))
}

/// Identifies a rule by its content, so that a link never resolves to another rule that now has the same index.
pub(crate) fn compute_rule_id(rule: &Rule) -> String {
    Digest::from_content(serde_json::to_vec(&(rule.kind(), rule)).unwrap_or_default()).to_string()
}

/// Decodes `body` with the decoder of `binding`. Returns `None` if the document is invalid. A rule that can match
/// nothing is allowed, because the history may have it from an earlier release.
pub(crate) fn decode_rules(binding: &Binding, body: &[u8]) -> Option<RuleSet> {
    binding.decoder().allow_unmatchable(true).decode(body).ok().map(|decoded| decoded.rules)
}
