//! The format-independent description of an edit, and the interface that each format implements.

use std::ops::Range;

use crate::edit::patch::Patch;
use crate::model::rule_type::RuleType;
use crate::syntax::tree::Node;

/// An operation on one list of rules.
pub(super) enum ListOperation<'a> {
    Append {
        rule: &'a Node<'a>,
    },
    Remove {
        index: usize,
    },
    Patch {
        index: usize,
        patch: Patch<'a>,
    },
    /// Adds a list for `rule_type` to a bundle, with `rule` as its only item.
    Create {
        rule_type: RuleType,
        rule: &'a Node<'a>,
    },
}

/// Edits the lists of one format through its concrete syntax tree.
pub(super) trait ListEditor {
    /// Returns `text` with a list around the single rule at `rule_range`.
    fn wrap_in_list(&self, text: &str, rule_range: Range<usize>) -> String;

    /// Applies `operation` to the list under the top-level `list_key`, or to the root if `list_key` is `None`.
    /// Returns `None` if `text` does not have the expected structure.
    fn apply_operation(&self, text: &str, list_key: Option<&str>, operation: ListOperation<'_>) -> Option<String>;
}
