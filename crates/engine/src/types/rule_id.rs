//! The identifier of a rule within one version of the rules.

use smallvec::SmallVec;

/// The index of a rule in its rule set.
pub(crate) type RuleId = u32;
pub(crate) type RuleIds = SmallVec<RuleId, 4>;
