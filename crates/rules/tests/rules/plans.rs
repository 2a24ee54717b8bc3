//! Tests `EditPlan`, and the separation of rules from other content.

use std::assert_matches;

use tidegate_rules::{Change, Decoder, EditBase, EditError, EditPlan, FlowRule, Intent, Risk, Rule, RuleType};

use crate::fixture::{decode_first_rule, decode_rules};

const APPLICATION_YAML: &str = "spring:
  datasource: {password: secret-1} # secret-2
servicecomb:
  credentials: {account: {password: secret-3}}
  bulkhead:
    pay: |
      maxConcurrentCalls: 5
---
other: secret-4
";

fn plan_edit(stored: &str, intent: Intent<'_>) -> Result<EditPlan, EditError> {
    EditPlan::new(Decoder::new(), EditBase { stored: Some(stored.as_bytes()), ..EditBase::default() }, intent)
}

fn create_rate_rule(count: f64) -> Rule {
    FlowRule::qps("a", count).into()
}

#[test]
fn repeated_change_is_skipped_and_change_of_a_changed_rule_is_a_conflict() {
    let stored = "- {resource: a, count: 5}\n- {resource: a, count: 5, grade: 0}\n";
    let replacement = Change::Replace { old: create_rate_rule(5.0), new: create_rate_rule(8.0) };
    let removal = Change::Remove(create_rate_rule(5.0));
    for change in [replacement.clone(), removal.clone(), Change::Add(FlowRule::qps("b", 1.0).into())] {
        let changes = [change];
        let first_plan = plan_edit(stored, Intent::Apply(&changes)).unwrap();
        assert_eq!(first_plan.changes, changes);
        let second_plan = plan_edit(&first_plan.text, Intent::Apply(&changes)).unwrap();
        assert_eq!(second_plan.text, first_plan.text);
        assert!(second_plan.changes.is_empty() && second_plan.risks.is_empty());
    }
    let changed_document = "- {resource: a, count: 6}\n- {resource: a, count: 8}\n";
    for change in [replacement, removal] {
        assert_eq!(plan_edit(changed_document, Intent::Apply(&[change])).unwrap_err(), EditError::NotFound);
    }
}

#[test]
fn seen_rules_tell_a_repeated_change_from_a_concurrent_edit() {
    let format_document = |fields: &[&str]| {
        format!("flow: [{}]", fields.iter().map(|fields| format!("{{resource: a, {fields}}},")).collect::<String>())
    };
    let replacement = Change::Replace { old: create_rate_rule(5.0), new: create_rate_rule(8.0) };
    let removal = Change::Remove(create_rate_rule(5.0));
    // `None` is a conflict, and a number is the count of changes that are still to be made.
    for (seen, stored, change, expected) in [
        (&["count: 5", "count: 5"][..], &["count: 5"][..], &removal, Some(0)),
        (&["count: 5", "count: 5"], &["count: 5", "count: 5"], &removal, Some(1)),
        (&["count: 5", "count: 9"], &["count: 9"], &removal, Some(0)),
        (&["count: 5", "count: 9"], &["count: 8", "count: 9"], &replacement, Some(0)),
        (&["count: 5"], &["count: 5", "count: 9"], &replacement, Some(1)),
        (&["count: 5"], &["count: 5, limitApp: billing"], &removal, None),
        (&["count: 5", "count: 8"], &["count: 6, grade: 0", "count: 8"], &replacement, None),
    ] {
        let seen_rules: Vec<_> = decode_rules(&format_document(seen)).iter().map(|rule| Rule::clone(rule)).collect();
        let stored = format_document(stored);
        let base = EditBase { stored: Some(stored.as_bytes()), seen_rules: Some(&seen_rules), ..EditBase::default() };
        let plan = EditPlan::new(Decoder::new(), base, Intent::Apply(std::slice::from_ref(change)));
        assert_eq!(plan.ok().map(|plan| plan.changes.len()), expected, "{change} from {seen:?} on {stored}");
    }
}

#[test]
fn each_risk_is_reported() {
    let stored = r#"[{"resource": "a", "count": 5}]"#;
    for (old_text, new_text, expected_risks) in [
        (stored, r#"[{"resource": "a", "count": 6}]"#, vec![]),
        (stored, "[]", vec![Risk::RemovesRules(1)]),
        (stored, r#"[{"resource": "a", "count": 5, "grade": 0}]"#, vec![Risk::RemovesRules(1)]),
        (stored, r#"[{"qps": 1}]"#, vec![Risk::RemovesRules(1), Risk::ChangesRuleType(RuleType::Flow)]),
        (stored, "- {resource: a, count: 5}", vec![Risk::ChangesFormat, Risk::BreaksJava]),
        ("[{", stored, vec![Risk::ReplacesInvalidDocument]),
        (" ", stored, vec![]),
    ] {
        let plan = plan_edit(old_text, Intent::Replace(new_text.as_bytes())).unwrap();
        assert_eq!(plan.risks, expected_risks, "{old_text} to {new_text}");
    }
    let base = EditBase {
        stored: Some(b"[{"),
        last_valid: Some(stored.as_bytes()),
        has_unseen_change: true,
        ..EditBase::default()
    };
    assert_eq!(
        EditPlan::new(Decoder::new(), base, Intent::Replace(b"[]")).unwrap().risks,
        [Risk::OverwritesUnseenChange, Risk::ReplacesInvalidDocument, Risk::RemovesRules(1)]
    );
}

#[test]
fn removing_an_api_group_is_a_risk_while_a_rule_of_any_document_uses_it() {
    let stored = br#"[{"apiName": "cart", "predicateItems": [{"pattern": "/cart"}]}]"#;
    for (other_document, is_used) in
        [("flow: [{resource: cart, count: 1}]", true), ("flow: [{resource: a, count: 1}]", false)]
    {
        let base =
            EditBase { stored: Some(stored), other_rules: &[decode_rules(other_document)], ..EditBase::default() };
        let plan = EditPlan::new(Decoder::new(), base, Intent::Replace(b"[]")).unwrap();
        assert_eq!(plan.risks.contains(&Risk::RemovesUsedGroup), is_used);
    }
}

#[test]
fn second_rule_type_turns_a_plain_list_into_a_bundle() {
    for stored in [
        "// keep\r\n[\r\n  {\"resource\": \"a\", \"count\": 5} // also\r\n]",
        "{\"rules\": [{\"resource\": \"a\", \"count\": 5}]} // keep also",
        "# keep\n- resource: a\n  count: 5 # also\n",
        "# keep also\n[{resource: a, count: 5}]\n",
    ] {
        for new_rule in ["- {qps: 1}", "servicecomb.retry.r: {maxAttempts: 1}"].map(decode_first_rule) {
            assert!(Decoder::new().decode(stored.as_bytes()).unwrap().can_hold(new_rule.rule_type()));
            let plan = plan_edit(stored, Intent::Apply(&[Change::Add(new_rule.clone())]))
                .unwrap_or_else(|error| panic!("{stored}\n{new_rule}: {error}"));
            assert_eq!(decode_rules(stored).diff(&decode_rules(&plan.text)), [Change::Add(new_rule)]);
            assert!(plan.text.contains("keep") && plan.text.contains("also"), "{}", plan.text);
            assert!(plan.risks.contains(&Risk::BecomesBundle(RuleType::Flow)), "{stored}");
        }
    }
    for stored in [APPLICATION_YAML, "<Rules/>", "qps: 1"] {
        assert!(!Decoder::new().decode(stored.as_bytes()).unwrap().can_hold(RuleType::Flow));
        assert!(plan_edit(stored, Intent::Apply(&[Change::Add(create_rate_rule(1.0))])).is_err());
    }
}

#[test]
fn extracted_rules_have_no_other_content() {
    let json = r#"{"password": "secret", "servicecomb": {"retry": {"r": {"maxAttempts": 1}}}}"#;
    let section_only =
        "servicecomb: {credentials: secret, retry: {r: {maxAttempts: 1}}}\nflow: [{resource: a, count: 1}]";
    for document in [
        APPLICATION_YAML,
        json,
        section_only,
        "system: {password: secret}\nservicecomb: {}",
        "_db: {password: secret}\nservicecomb.retry.r: {}",
    ] {
        let rules_text = Decoder::new().extract_rules(document.as_bytes()).unwrap();
        assert!(!rules_text.contains("secret"), "{rules_text}");
        assert_eq!(decode_rules(&rules_text), decode_rules(document));
    }
    let invalid_policy = APPLICATION_YAML.replace(": 5", ": -5");
    for document in [&invalid_policy, "password: secret", "[db]\npassword = secret", r#"{"password": secret"#] {
        assert_eq!(Decoder::new().extract_rules(document.as_bytes()), None, "{document}");
    }
    for document in ["# why\nflow: [{resource: a, count: -1}]", "[{", "// why\n{\"rules\": []}"] {
        assert_eq!(Decoder::new().extract_rules(document.as_bytes()).unwrap(), document);
    }
}

#[test]
fn restoring_rules_leaves_other_content_alone() {
    let rotated = APPLICATION_YAML.replace("secret", "rotated");
    let earlier_rules = Decoder::new().extract_rules(APPLICATION_YAML.as_bytes()).unwrap();
    for earlier in [APPLICATION_YAML, &earlier_rules] {
        let intent = Intent::Restore(earlier.as_bytes());
        assert_eq!(plan_edit(&rotated.replace(": 5", ": 9"), intent).unwrap().text, rotated);

        let repaired = plan_edit(&rotated.replace(": 5", ": -5"), intent).unwrap().text;
        assert_eq!(decode_rules(&repaired), decode_rules(APPLICATION_YAML));
        assert_eq!(repaired.matches("rotated").count(), 4, "{repaired}");

        for stored in ["spring: {password: rotated}\n", "spring: {password: rotated}\nservicecmb: {}\n"] {
            let restored = plan_edit(stored, intent).unwrap().text;
            assert!(
                restored.starts_with(stored) && decode_rules(&restored) == decode_rules(APPLICATION_YAML),
                "{restored}"
            );
        }
        for stored in [&format!("{rotated}: ["), "password=rotated"] {
            assert_matches!(plan_edit(stored, intent), Err(EditError::InvalidDocument(_)));
        }
        for stored in ["", "[{", "# nothing"] {
            assert_eq!(plan_edit(stored, intent).unwrap().text, earlier_rules);
        }
    }
}

#[test]
fn restoring_rules_restores_the_order_of_policies() {
    let format_document = |names: &str| {
        let entries: String = names.chars().map(|name| format!("    {name}: {{maxConcurrentCalls: 5}}\n")).collect();
        format!("password: secret\nservicecomb:\n  bulkhead:\n{entries}")
    };
    let earlier = format_document("abc");
    for stored_names in ["bc", "cba", "adb"] {
        let plan = plan_edit(&format_document(stored_names), Intent::Restore(earlier.as_bytes())).unwrap();
        assert_eq!(decode_rules(&plan.text), decode_rules(&earlier), "{}", plan.text);
        assert_eq!(plan.risks.contains(&Risk::ReordersPolicies), stored_names == "cba");
    }
}
