//! The effects of an edit that its author may not intend.

use std::fmt;

use crate::model::rule_type::RuleType;

/// An effect of an [`EditPlan`](crate::EditPlan) that a person should confirm.
///
/// `Display` writes a predicate, such as `removes 2 rules`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Risk {
    /// The document replaces a stored document that its author has not seen.
    OverwritesUnseenChange,
    /// The document replaces an invalid one, whose rules cannot be compared.
    ReplacesInvalidDocument,
    /// This number of rules is removed.
    RemovesRules(usize),
    /// An API group is removed or renamed, and a rule still names it.
    RemovesUsedGroup,
    /// ServiceComb policies of one kind change their order, which decides the one that applies to a request.
    ReordersPolicies,
    /// The stored rules have this type, and the new document has only other types.
    ChangesRuleType(RuleType),
    /// The format changes. A service that rejects a document keeps its rules, but restarts without them.
    ChangesFormat,
    /// A plain list of this type becomes a bundle with other types, which a binding for that type rejects.
    BecomesBundle(RuleType),
    /// The document has a new warning with [`Code::Java`](crate::Code::Java).
    BreaksJava,
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OverwritesUnseenChange => f.write_str("overwrites a change made since you last read the document"),
            Self::ReplacesInvalidDocument => f.write_str("replaces the invalid document and any rules in it"),
            Self::RemovesRules(1) => f.write_str("removes 1 rule"),
            Self::RemovesRules(count) => write!(f, "removes {count} rules"),
            Self::RemovesUsedGroup => f.write_str("removes an API group that a rule uses, so that rule limits nothing"),
            Self::ReordersPolicies => f.write_str("reorders policies, of which the first that matches applies"),
            Self::ChangesRuleType(rule_type) => write!(f, "replaces {rule_type} rules with rules of another type"),
            Self::ChangesFormat => f.write_str("changes the format, which a service's `data-type` may not allow"),
            Self::BecomesBundle(rule_type) => {
                write!(f, "turns the list into a bundle, which a service with `rule-type: {rule_type}` rejects")
            }
            Self::BreaksJava => f.write_str("introduces a form that a Java service would reject or misread"),
        }
    }
}
