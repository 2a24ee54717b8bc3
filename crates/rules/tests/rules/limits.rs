//! Tests the limits on a document.

use tidegate_rules::limits::{MAX_BYTES, MAX_DIAGNOSTICS, MAX_PATTERN_BYTES, MAX_PATTERNS, MAX_RULES, MAX_VALUES};
use tidegate_rules::{Code, Decoder};

use crate::fixture::{collect_errors, decode_rules};

fn assert_limit_error(text: &str, expected_text: &str) {
    let errors = collect_errors(Decoder::new(), text);
    let last_error = errors.last().unwrap();
    assert!(last_error.code == Code::Limit && last_error.message.contains(expected_text), "{last_error}");
}

fn format_list(item_count: usize, format_item: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..item_count).map(format_item).collect::<Vec<_>>().join(","))
}

#[test]
fn document_size_rule_count_and_value_count_are_limited() {
    assert_limit_error(&" ".repeat(MAX_BYTES + 1), "16 MiB");
    let format_rule = |_| r#"{"qps":1}"#.to_owned();
    assert_eq!(decode_rules(&format_list(MAX_RULES, format_rule)).len(), MAX_RULES);
    assert_limit_error(&format_list(MAX_RULES + 1, format_rule), "100000 rules");
    assert_limit_error(&format!("[{}]", "0,".repeat(MAX_VALUES)), "values");
}

#[test]
fn nesting_depth_is_limited_in_every_format() {
    assert_limit_error(&"[".repeat(100_000), "nesting");
    assert_limit_error(&"- ".repeat(100), "nesting");
    assert_limit_error(&("<a>".repeat(10_000) + &"</a>".repeat(10_000)), "nesting");
    let chain: String = (1..100).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    assert_limit_error(&format!("a0: &a0 []\n{chain}"), "nesting");
}

#[test]
fn alias_expansion_is_limited_but_allows_frequent_reuse() {
    let levels: String = (1..10)
        .map(|level| format!("a{level}: &a{level} {}\n", format_list(9, |_| format!("*a{}", level - 1))))
        .collect();
    assert_limit_error(&format!("a0: &a0 [x]\n{levels}"), "aliases");
    assert_limit_error(
        &format!("a: &a {}\nb: {}", "x".repeat(1 << 20), format_list(100, |_| "*a".to_owned())),
        "aliases",
    );
    let merged_rules: String = (0..500).map(|index| format!("- {{<<: *first, resource: r{index}}}\n")).collect();
    assert_eq!(decode_rules(&format!("- &first {{resource: a, count: 1}}\n{merged_rules}")).len(), 501);
}

#[test]
fn regex_size_and_count_are_limited() {
    let format_rule = |pattern: String| format!(r#"{{"resource": "{pattern}", "regex": true, "count": 1}}"#);
    assert_limit_error(&format_rule("a".repeat(MAX_PATTERN_BYTES + 1)), "regular expression");
    assert_limit_error(&format_rule("(.{1000}){1000}".to_owned()), "regular expression");
    assert_limit_error(
        &format_list(MAX_PATTERNS + 1, |index| format_rule(format!("a{index}"))),
        "1000 regular expressions",
    );
}

#[test]
fn error_count_is_limited() {
    let text = format_list(5_000, |_| "{}".to_owned());
    assert_eq!(collect_errors(Decoder::new(), &text).len(), MAX_DIAGNOSTICS + 1);
    assert_limit_error(&text, "stopped after");
}
