//! Checks that no document panics the decoder or the editor, and that accepted rules round-trip through JSON.
#![no_main]

use tidegate_rules::{Change, Decoder, FlowRule, Rule};

libfuzzer_sys::fuzz_target!(|document: &[u8]| {
    let decoder = Decoder::new();
    let rules = match decoder.decode(document) {
        Ok(decoded) => decoded.rules,
        Err(error) => {
            assert!(!error.to_string().is_empty());
            return;
        }
    };
    let round_trip_changes = decoder.decode(rules.to_json().as_bytes()).map(|decoded| decoded.rules.diff(&rules));
    assert_eq!(round_trip_changes, Ok(Vec::new()));

    // An edit may be rejected. Only a panic is a failure.
    let new_rule = Rule::from(FlowRule::qps("fuzz", 1.0));
    let _ = decoder.edit(Some(document), &Change::Add(new_rule.clone()));
    if let Some(old_rule) = rules.iter().next().map(|rule| Rule::clone(rule)) {
        let _ = decoder.edit(Some(document), &Change::Remove(old_rule.clone()));
        let _ = decoder.edit(Some(document), &Change::Replace { old: old_rule, new: new_rule });
    }
});
