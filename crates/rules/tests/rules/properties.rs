//! Property tests with fixed seeds.

use std::ops::Range;

use fastrand::Rng;
use tidegate_rules::{Change, Decoder, Diagnostic, Format, Rule, RuleSet};

use crate::fixture::{decode_rules, get_input_directory};
use crate::generators::{LIST_TYPES, choose_item, generate_rule, generate_rules};

#[test]
fn encoded_rules_decode_to_equal_rules() {
    for seed in 0..500 {
        let rules = generate_rules(&mut Rng::with_seed(seed));
        let rule_set = RuleSet::new(rules.clone()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(rule_set.iter().map(|rule| &**rule).eq(&rules), "seed {seed}");
        for format in [Format::Json, Format::Yaml] {
            let decoded = Decoder::new().format(format).decode(rule_set.to_json().as_bytes()).unwrap();
            assert_eq!(decoded.rules, rule_set, "seed {seed}");
        }
    }
}

struct GeneratedDocument {
    text: String,
    /// The byte range of the rule to edit.
    target_range: Range<usize>,
}

/// Writes `rules` as JSON with random white space and comments. The target is the first rule equal to `target_rule`.
fn generate_json_document(rng: &mut Rng, rules: &[Rule], target_rule: &Rule) -> GeneratedDocument {
    let mut text = choose_item(rng, &["[", "// 头\n[\n", "\u{feff}[ /* [ */"]).to_owned();
    let mut target_range = None;
    for rule in rules {
        text += choose_item(rng, &["", "\n  ", "\r\n\t/* \"note\" */ ", "\n// },\n"]);
        let rule_start = text.len();
        let json = if rng.bool() { serde_json::to_string(rule) } else { serde_json::to_string_pretty(rule) };
        text += &json.unwrap();
        if target_range.is_none() && rule == target_rule {
            target_range = Some(rule_start..text.len());
        }
        text += choose_item(rng, &[",", " , // why\n", ",\n\n"]);
    }
    text += choose_item(rng, &["]", "\n]\n", "] // end"]);
    GeneratedDocument { text, target_range: target_range.unwrap() }
}

fn is_subsequence(needle: &str, haystack: &str) -> bool {
    let mut remaining = haystack.chars();
    needle.chars().all(|expected| remaining.any(|actual| actual == expected))
}

#[test]
fn json_edit_preserves_all_bytes_outside_changed_rule() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let rule_type = choose_item(rng, &LIST_TYPES);
        let mut rules: Vec<_> = (0..rng.usize(1..5)).map(|_| generate_rule(rng, rule_type)).collect();
        let target_index = rng.usize(..rules.len());
        let old_rule = rules[target_index].clone();
        // An edit changes the first equal rule, so remove the duplicates before the target.
        let following_rules = rules.split_off(target_index);
        rules.retain(|rule| *rule != old_rule);
        rules.extend(following_rules);
        let GeneratedDocument { text, target_range } = generate_json_document(rng, &rules, &old_rule);
        let new_rule = generate_rule(rng, rule_type);
        let decoder = Decoder::new().rule_type(rule_type);
        let apply_change = |change| {
            decoder.edit(Some(text.as_bytes()), &change).unwrap_or_else(|error| panic!("seed {seed}: {error}"))
        };

        let edited = apply_change(Change::Replace { old: old_rule.clone(), new: new_rule.clone() });
        assert!(
            edited.starts_with(&text[..target_range.start]) && edited.ends_with(&text[target_range.end..]),
            "seed {seed}\n{text}\n{edited}"
        );
        assert!(decoder.decode(edited.as_bytes()).unwrap().rules.contains(&new_rule));

        // An addition only inserts text, and a removal only deletes text.
        let after_addition = apply_change(Change::Add(new_rule));
        assert!(is_subsequence(&text, &after_addition), "seed {seed}\n{text:?}\n{after_addition:?}");
        let after_removal = apply_change(Change::Remove(old_rule));
        assert!(is_subsequence(&after_removal, &text), "seed {seed}\n{text}\n{after_removal}");
    }
}

#[test]
fn random_edit_sequences_succeed_on_yaml() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let mut text = "# keep\nflow:\n  - resource: a\n    count: 1\n".to_owned();
        let mut added_rules = Vec::<Rule>::new();
        for _ in 0..6 {
            let rule_type = choose_item(rng, &LIST_TYPES);
            let operation = rng.u8(..3);
            let change = match added_rules.pop_if(|_| operation < 2) {
                Some(old) if operation == 0 => Change::Remove(old),
                Some(old) => Change::Replace { new: generate_rule(rng, old.rule_type()), old },
                None => Change::Add(generate_rule(rng, rule_type)),
            };
            // Adding a rule that already exists changes nothing.
            if let Some(new_rule) = change.after()
                && (change.before().is_some() || !decode_rules(&text).contains(new_rule))
            {
                added_rules.push(new_rule.clone());
            }
            text = Decoder::new()
                .edit(Some(text.as_bytes()), &change)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{change}\n{text}"));
        }
        assert!(text.starts_with("# keep\n"), "seed {seed}");
        assert_eq!(decode_rules(&text).len(), added_rules.len() + 1, "seed {seed}");
    }
}

fn read_small_samples() -> Vec<Vec<u8>> {
    let entries = std::fs::read_dir(get_input_directory()).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read(path).unwrap()).filter(|bytes| (1..2000).contains(&bytes.len())).collect()
}

/// Replaces up to three random ranges of `bytes` with fragments of syntax.
fn corrupt_document(rng: &mut Rng, bytes: &mut Vec<u8>) {
    const FRAGMENTS: &[&str] =
        &["", "\"", "[", "}", "-", "<", "&a ", "*a", "é", "\r", "\\", ":", "null", "9e99", "\u{feff}"];
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + choose_item(rng, &[0, 0, 1, 5, 5000]));
        bytes.splice(start..end, choose_item(rng, FRAGMENTS).bytes());
    }
}

#[test]
fn corrupted_documents_are_rejected_or_valid_without_panic() {
    let samples = read_small_samples();
    for seed in 0..10_000 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = samples[rng.usize(..samples.len())].clone();
        corrupt_document(rng, &mut bytes);
        match Decoder::new().decode(&bytes) {
            Ok(decoded) => {
                let revalidated = RuleSet::new(decoded.rules.iter().map(|rule| Rule::clone(rule)));
                assert_eq!(revalidated, Ok(decoded.rules), "seed {seed}");
            }
            Err(error) => {
                let is_in_bounds = |error: &Diagnostic| error.span.as_ref().is_none_or(|span| span.end <= bytes.len());
                assert!(error.errors().iter().all(is_in_bounds), "seed {seed}");
            }
        }
    }
}
