//! Plans the edit of one document, for every front end.

use foldhash::HashSet;

use crate::change::{Change, subtract_rules};
use crate::decode::decoder::{Decoded, Decoder};
use crate::diagnostic::{Code, Diagnostic};
use crate::edit::bundle::convert_to_bundle;
use crate::edit::document::ValidDocument;
use crate::edit::error::EditError;
use crate::edit::restore::{list_reordered_kinds, restore_rules};
use crate::edit::risk::Risk;
use crate::model::rule::Rule;
use crate::rule_set::RuleSet;
use crate::syntax::format::Format;

/// The state of the store that an edit starts from.
#[derive(Clone, Copy, Debug, Default)]
pub struct EditBase<'a> {
    /// The stored document, or `None` if it does not exist.
    pub stored: Option<&'a [u8]>,
    /// The last valid document. Services still enforce its rules if `stored` is missing, empty or invalid.
    pub last_valid: Option<&'a [u8]>,
    /// Whether `stored` differs from the document that the author of the edit last read.
    pub has_unseen_change: bool,
    /// The rules that the author of the changes saw, at least those on the changed resources. They tell a change that was
    /// already stored from a concurrent edit. Without them, only the rules' keys do.
    pub seen_rules: Option<&'a [Rule]>,
    /// The rules of the application's other documents, as far as they are known.
    pub other_rules: &'a [RuleSet],
}

/// The requested modification of a document.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Intent<'a> {
    /// Applies the changes in order. A change whose result the document already has is skipped.
    Apply(&'a [Change]),
    /// Stores this text as the whole document.
    Replace(&'a [u8]),
    /// Restores the rules of this earlier document. Content of the stored document that is not rules stays.
    Restore(&'a [u8]),
}

/// The document that an [`Intent`] results in, with its effects. Nothing is stored.
///
/// ```
/// use tidegate_rules::{Change, Decoder, EditBase, EditPlan, FlowRule, Intent, Risk};
///
/// let base = EditBase { stored: Some(br#"[{"resource": "search", "count": 30}]"#), ..EditBase::default() };
/// let removal = [Change::Remove(FlowRule::qps("search", 30.0).into())];
/// let plan = EditPlan::new(Decoder::new(), base, Intent::Apply(&removal))?;
/// assert_eq!(plan.text, "[]");
/// assert_eq!(plan.risks, [Risk::RemovesRules(1)]);
/// # Ok::<(), tidegate_rules::EditError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EditPlan {
    /// The document to store.
    pub text: String,
    /// The result of decoding `text`.
    pub decoded: Decoded,
    /// The changes to the rules in force.
    pub changes: Vec<Change>,
    /// The warnings that the rules in force do not have.
    pub new_warnings: Vec<Diagnostic>,
    /// The effects that a person should confirm.
    pub risks: Vec<Risk>,
}

impl EditPlan {
    /// Plans `intent` on `base`. `decoder` must be the one that the services use.
    ///
    /// # Errors
    ///
    /// - [`EditError::InvalidText`] if the text of the intent is invalid.
    /// - [`EditError::InvalidDocument`] if the intent must preserve part of a stored document that is invalid.
    /// - [`EditError::NotFound`] if another edit has changed a rule that the intent changes or removes.
    /// - The other errors of [`Decoder::edit`].
    pub fn new(decoder: Decoder, base: EditBase<'_>, intent: Intent<'_>) -> Result<Self, EditError> {
        let stored_result = ValidDocument::decode_if_present(decoder, base.stored);
        let stored_error = stored_result.as_ref().err().cloned();
        let in_force = stored_result.ok().flatten().or_else(|| {
            // A service with another rule type or an earlier release may enforce a document that `decoder` rejects.
            let decoder = decoder.allow_unmatchable(true);
            let decode_any_type = || ValidDocument::decode(decoder.rule_type(None), base.stored?).ok();
            base.last_valid.and_then(|body| ValidDocument::decode(decoder, body).ok()).or_else(decode_any_type)
        });
        let has_comparable_rules = stored_error.is_none() || (base.last_valid.is_none() && in_force.is_some());

        let mut applied_changes = None;
        let document = match (intent, stored_error) {
            (Intent::Apply(_), Some(error)) => return Err(EditError::InvalidDocument(error)),
            (Intent::Apply(changes), None) => {
                let (document, changes) = apply_changes(decoder, base, in_force.clone(), changes)?;
                applied_changes = Some(changes);
                document
            }
            (Intent::Replace(body), _) => ValidDocument::decode(decoder, body).map_err(EditError::InvalidText)?,
            (Intent::Restore(body), _) => restore_rules(decoder, base.stored.unwrap_or_default(), body)?,
        };

        let ValidDocument { text, decoded } = document;
        let old = in_force.map(|document| document.decoded);
        let diff_rules = || old.as_ref().map_or_else(RuleSet::default, |old| old.rules.clone()).diff(&decoded.rules);
        let changes = applied_changes.unwrap_or_else(diff_rules);
        let new_warnings = match &old {
            Some(old) => decoded.warnings_since(old).cloned().collect(),
            None => decoded.warnings.clone(),
        };
        let mut plan = Self { text, decoded, changes, new_warnings, risks: Vec::new() };
        if base.stored != Some(plan.text.as_bytes()) {
            if base.has_unseen_change {
                plan.risks.push(Risk::OverwritesUnseenChange);
            }
            if !has_comparable_rules {
                plan.risks.push(Risk::ReplacesInvalidDocument);
            }
            if let Some(old) = &old {
                plan.add_risks_since(old, decoder);
            }
            if plan.removes_used_group(base.other_rules) {
                plan.risks.push(Risk::RemovesUsedGroup);
            }
        }
        Ok(plan)
    }

    /// Returns whether an API group is removed or renamed while a remaining rule has its name as the resource.
    fn removes_used_group(&self, other_rules: &[RuleSet]) -> bool {
        let is_group = |rule: &Rule| matches!(rule, Rule::GwApiGroup(_));
        let old_groups = self.changes.iter().filter_map(Change::before).filter(|rule| is_group(rule));
        let mut removed_names: HashSet<_> = old_groups.map(Rule::resource).collect();
        let iter_remaining_rules = || other_rules.iter().chain([&self.decoded.rules]).flatten();
        for group in iter_remaining_rules().filter(|rule| is_group(rule)) {
            removed_names.remove(&group.resource());
        }
        iter_remaining_rules()
            .any(|rule| !matches!(**rule, Rule::Servicecomb(_)) && removed_names.contains(&rule.resource()))
    }

    fn add_risks_since(&mut self, old: &Decoded, decoder: Decoder) {
        let removal_count = self.changes.iter().filter(|change| change.after().is_none()).count();
        if removal_count > 0 {
            self.risks.push(Risk::RemovesRules(removal_count));
        }
        let old_types = old.rules.types();
        let new_types = self.decoded.rules.types();
        if let Some(&old_type) = old_types.first()
            && !new_types.is_empty()
            && decoder.expected_type().is_none()
        {
            if !old_types.iter().any(|old_type| new_types.contains(old_type)) {
                self.risks.push(Risk::ChangesRuleType(old_type));
            } else if !old.layout.is_bundle && old_types.len() == 1 && new_types.len() > 1 {
                self.risks.push(Risk::BecomesBundle(old_type));
            }
        }
        if !list_reordered_kinds(&old.rules, &self.decoded.rules).is_empty() {
            self.risks.push(Risk::ReordersPolicies);
        }
        if old.format != self.decoded.format {
            self.risks.push(Risk::ChangesFormat);
        }
        if self.new_warnings.iter().any(|warning| warning.code == Code::Java) {
            self.risks.push(Risk::BreaksJava);
        }
    }
}

/// Applies `changes` to `document`, which is `None` if there are no rules. Returns the result, and the changes that
/// were not applied already.
fn apply_changes(
    decoder: Decoder,
    base: EditBase<'_>,
    mut document: Option<ValidDocument>,
    changes: &[Change],
) -> Result<(ValidDocument, Vec<Change>), EditError> {
    let mut applied_changes = Vec::new();
    for change in changes {
        let change = decoder.normalize_change(change)?;
        let edited_document = match &document {
            Some(document) if is_applied(&change, &document.decoded.rules, base.seen_rules) => continue,
            Some(document) => apply_change(decoder, document, &change)?,
            None if is_applied(&change, &RuleSet::default(), base.seen_rules) => continue,
            None => decoder.edit_empty_document(base.stored.unwrap_or_default(), &change)?,
        };
        document = Some(edited_document);
        applied_changes.push(change);
    }
    let document = match document {
        Some(document) => document,
        None => ValidDocument::decode(decoder.format(Format::Json), b"[]").map_err(EditError::InvalidText)?,
    };
    Ok((document, applied_changes))
}

/// Returns whether `rules` already has the result of `change`, which was made on `seen_rules`.
fn is_applied(change: &Change, rules: &RuleSet, seen_rules: Option<&[Rule]>) -> bool {
    let has_new_rule = change.after().is_none_or(|new_rule| rules.contains(new_rule));
    let Some(old_rule) = change.before() else { return has_new_rule };
    let is_sibling = |rule: &&Rule| rule.kind() == old_rule.kind() && rule.resource() == old_rule.resource();
    let mut siblings = rules.iter().map(|rule| &**rule).filter(is_sibling).filter(|rule| Some(*rule) != change.after());
    // A sibling may be the old rule, or the old rule as a concurrent edit has changed it.
    let may_have_old_rule = match seen_rules {
        None => siblings.any(|rule| rule.key() == old_rule.key()),
        Some(seen_rules) => {
            let mut expected_rules: Vec<_> = seen_rules.iter().filter(is_sibling).collect();
            if let Some(index) = expected_rules.iter().position(|rule| *rule == old_rule) {
                expected_rules.swap_remove(index);
            }
            !subtract_rules(siblings, expected_rules).is_empty()
        }
    };
    has_new_rule && !may_have_old_rule
}

/// Applies `change`, and converts a plain list of another type to a bundle if `decoder` accepts one.
fn apply_change(decoder: Decoder, document: &ValidDocument, change: &Change) -> Result<ValidDocument, EditError> {
    let result = decoder.edit_valid_document(document, change);
    if matches!(result, Err(EditError::OtherType { .. }))
        && let Some(text) = convert_to_bundle(&document.text, &document.decoded)
        && let Ok(bundle) = ValidDocument::decode(decoder, text.as_bytes())
        && bundle.decoded.rules == document.decoded.rules
    {
        return decoder.edit_valid_document(&bundle, change);
    }
    result
}
