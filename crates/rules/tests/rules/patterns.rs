//! Tests the regular expressions of rules.

use tidegate_rules::RuleSet;

use crate::fixture::create_regex_rule;

fn is_match(pattern: &str, text: &str) -> bool {
    let rules = RuleSet::new([create_regex_rule(pattern)]).unwrap();
    rules.pattern(pattern).unwrap().matches(text)
}

#[test]
fn patterns_have_java_semantics() {
    for (pattern, matching_text, non_matching_text) in [
        ("a|b", "b", "ab"),
        ("/a/.*", "/a/b", "/x/a/b"),
        ("abc", "abc", "abc\n"),
        (r"/u/\d+", "/u/12", "/u/١٢"),
        (r"[\w-]+", "a_b-1", "é"),
        (r"\D\S", "xy", "x "),
        (r"\p{Alpha}\P{Digit}\p{L}", "ab下", "a1下"),
        (r"\Q/a/{id}.\E+", "/a/{id}..", "/a/{id}x"),
        (r"[\Qa-c\E]", "-", "b"),
        (r"(?x) \Qa b\E \d # a comment", "a b1", "ab1"),
        (r"a\hb\H", "a bc", "aabc"),
        (r"a\v\V", "a\nb", "a\n\n"),
        (r"\\d", r"\d", "1"),
        (r"\<a\>", "<a>", "a"),
        ("/(?!admin).*", "/users", "/admin/x"),
        (r".*(?<=\.do)", "a.do", "a.da"),
        (r"(a+)-\1", "aa-aa", "aa-a"),
        ("(?i)get:.*+", "GET:/a", "POST:/a"),
    ] {
        assert!(is_match(pattern, matching_text) && !is_match(pattern, non_matching_text), "{pattern}");
    }
}

#[test]
fn input_that_exhausts_backtrack_limit_counts_as_match() {
    let pattern = r"(?:(a)|a|\1a)*(?=b)c";
    assert!(!is_match(pattern, "aaa"));
    assert!(is_match(pattern, &"a".repeat(200)));
}
