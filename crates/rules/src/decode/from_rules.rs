//! Validates rules that are built in code, by encoding and decoding them.

use crate::decode::decoder::Decoder;
use crate::decode::unmatchable::diagnose_entry_name;
use crate::diagnostic::{Diagnostic, RuleRef, ValidationError, format_excerpt};
use crate::encode::encode_bundle;
use crate::model::rule::Rule;
use crate::model::rule_type::RuleType;
use crate::rule_set::RuleSet;
use crate::syntax::format::Format;

impl RuleSet {
    /// Validates rules that are built in code, with the same checks as a document. The set groups them by type.
    ///
    /// ```
    /// use tidegate_rules::{FlowRule, RuleSet};
    ///
    /// assert_eq!(RuleSet::new([FlowRule::qps("search", 30.0)])?.len(), 1);
    /// assert!(RuleSet::new([FlowRule::qps("search", -1.0)]).is_err());
    /// # Ok::<(), tidegate_rules::ValidationError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Returns the errors of all invalid rules, without positions, or an error if `rules` exceeds one of the
    /// [`limits`](crate::limits). If the name of a ServiceComb entry is invalid, only the names are reported.
    pub fn new(rules: impl IntoIterator<Item = impl Into<Rule>>) -> Result<Self, ValidationError> {
        let rules: Vec<Rule> = rules.into_iter().map(Into::into).collect();
        // The decoder would skip an entry whose name marks a comment, so the names are checked here.
        let name_errors = check_entry_names(&rules);
        if !name_errors.is_empty() {
            return Err(ValidationError::new(name_errors));
        }
        let text = if rules.is_empty() { "[]".to_owned() } else { encode_bundle(&rules) };
        match Decoder::new().format(Format::Json).decode(text.as_bytes()) {
            Ok(decoded) => Ok(decoded.rules),
            Err(error) => Err(ValidationError::new(error.errors().iter().map(Diagnostic::without_position).collect())),
        }
    }
}

/// Returns an error for each ServiceComb entry in `rules` whose name is invalid.
fn check_entry_names(rules: &[Rule]) -> Vec<Diagnostic> {
    let entries = rules.iter().filter(|rule| rule.rule_type() == RuleType::Servicecomb);
    let diagnose_entry = |(index, entry): (usize, &Rule)| {
        let entry_name = entry.resource()?;
        let error = diagnose_entry_name(entry_name)?;
        let name = Some(format_excerpt(&format!("{}.{entry_name}", entry.kind())));
        Some(Diagnostic { rule: Some(RuleRef { rule_type: RuleType::Servicecomb, number: index + 1, name }), ..error })
    };
    entries.enumerate().filter_map(diagnose_entry).collect()
}
