//! Gateway flow rules, API groups and path patterns.

use std::borrow::Cow;
use std::convert::Infallible;

use fastrand::Rng;
use tidegate_engine::{BlockKind, Engine, GatewayRequest, PathSet};
use tidegate_rules::RequestPart;

use crate::fixture::{EngineFixture, count_passes, reserve_call};

/// A request that has only an optional `X-Tenant` header.
struct TenantRequest(Option<&'static str>);

impl GatewayRequest for TenantRequest {
    fn part(&self, part: RequestPart, name: &str) -> Option<Cow<'_, [u8]>> {
        if part != RequestPart::Header || name != "X-Tenant" {
            return None;
        }
        self.0.map(|tenant| tenant.as_bytes().into())
    }
}

/// Returns the concatenated names of the API groups that match `path`.
fn concat_matching_groups(engine: &Engine, path: &str) -> String {
    let mut names = String::new();
    let Ok(()) = engine.for_each_api_group(path, |name| {
        names.push_str(name);
        Ok::<(), Infallible>(())
    });
    names
}

#[test]
fn rule_without_param_item_is_token_bucket_with_burst_for_any_resource() {
    let engine = EngineFixture::new("gw-flow: [{resource: a, count: 4, intervalSec: 2, burst: 3}]");
    assert_eq!(count_passes(engine.call("a"), 99), 7);
    assert_eq!(reserve_call(engine.call("a")), Err(BlockKind::GwFlow));
    assert_eq!(count_passes(engine.advance_clock(2000).call("a"), 99), 0);
    assert_eq!(count_passes(engine.advance_clock(1).call("a"), 99), 4);
    assert_eq!(count_passes(engine.advance_clock(60_000).call("a"), 99), 7);
}

#[test]
fn each_matching_value_has_separate_bucket_and_other_values_pass() {
    let assert_passes = |pattern: &str, strategy: u8, expected_counts: [usize; 3]| {
        let item =
            format!("{{parseStrategy: 2, fieldName: X-Tenant, pattern: '{pattern}', matchStrategy: {strategy}}}");
        let engine = EngineFixture::new(&format!("gw-flow: [{{resource: a, count: 1, paramItem: {item}}}]"));
        let count_tenant_passes = |tenant| count_passes(engine.call("a").request(&TenantRequest(tenant)), 9);
        assert_eq!([Some("ab"), Some("abc"), Some("cab")].map(count_tenant_passes), expected_counts, "{item}");
        assert_eq!(count_tenant_passes(None), 9);
        assert_eq!(count_passes(engine.call("a"), 9), 9);
    };
    assert_passes("ab", 0, [1, 9, 9]);
    assert_passes("ab", 1, [1, 1, 9]);
    assert_passes(".?ab", 2, [1, 9, 1]);
    assert_passes("ab", 3, [1, 1, 1]);
    assert_passes("", 0, [1, 1, 1]);
}

#[test]
fn path_matches_each_api_group_at_most_once() {
    let engine = EngineFixture::new(
        r"gw-api-group:
  - {apiName: E, predicateItems: [{pattern: /shop/cart}]}
  - {apiName: P, predicateItems: [{pattern: /shop, matchStrategy: 1}, {pattern: /shop/**, matchStrategy: 1}]}
  - apiName: R
    predicateItems: [{pattern: '/shop/items/?\d*', matchStrategy: 2}, {pattern: '/x/y|/z', matchStrategy: 2}]
  - {apiName: R, predicateItems: [{pattern: '(?i)/ADMIN/.*', matchStrategy: 2}]}",
    );
    for (path, expected_groups) in [
        ("/shop/cart", "EP"),
        ("/shop/cart/", "P"),
        ("/shop", "P"),
        ("/shopping", ""),
        ("/shop/items", "PR"),
        ("/shop/items/7", "PR"),
        ("/z", "R"),
        ("/admin/a", "R"),
        ("/", ""),
    ] {
        assert_eq!(concat_matching_groups(&engine, path), expected_groups, "{path}");
    }
}

#[test]
fn ant_patterns_match_wildcards_and_variables() {
    let assert_pattern = |pattern: &str, matching_path: &str, other_path: &str| {
        let paths = PathSet::new([pattern]);
        assert!(paths.matches(matching_path), "{pattern} must match {matching_path}");
        assert!(!paths.matches(other_path), "{pattern} must not match {other_path}");
    };
    assert_pattern("/a/**", "/a", "/ab");
    assert_pattern("/**/b/**/c", "/b/x/b/y/c", "/b/x/c/y");
    assert_pattern("/a/*", "/a/b", "/a/b/c");
    assert_pattern("/a/?", "/a/下", "/a/bc");
    assert_pattern("/*.d*o", "/a.b.doo", "/a.dox");
    assert_pattern(r"/u/{id:\d{2}}/v{n}", "/u/12/v3", "/u/12/w3");
    assert_pattern("/a/b", "//a//b/", "/a");
    assert!(PathSet::new(["/**"]).matches("/"));
    assert!(!PathSet::new(["/**/a".repeat(30) + "/b"]).matches(&"/a".repeat(5000)));
}

fn generate_regex(rng: &mut Rng) -> String {
    const FRAGMENTS: [&str; 17] = [
        "a",
        "b",
        "ab",
        "/",
        "é",
        ".",
        ".*",
        "a?",
        "b+",
        "(ab)",
        "(a|b/)",
        "(?:ab){0,2}",
        "(?i:A)",
        "(?!b)",
        "|",
        "[ab]",
        r"\/",
    ];
    (0..rng.usize(1..6)).map(|_| rng.choice(FRAGMENTS).unwrap()).collect()
}

fn generate_path(rng: &mut Rng) -> String {
    (0..rng.usize(..6)).map(|_| rng.choice(['a', 'b', '/', 'é', 'A']).unwrap()).collect()
}

#[test]
fn regex_prefilter_finds_same_groups_as_matching_each_regex() {
    let mut rng = Rng::with_seed(11);
    let mut match_count = 0;
    for _ in 0..8 {
        let patterns: Vec<String> = (0..40).map(|_| generate_regex(&mut rng)).collect();
        let mut document = String::new();
        for (index, pattern) in patterns.iter().enumerate() {
            document +=
                &format!("- {{apiName: '{index},', predicateItems: [{{pattern: '{pattern}', matchStrategy: 2}}]}}\n");
        }
        let engine = EngineFixture::new(&document);
        let rules = engine.rules();
        for _ in 0..300 {
            let path = generate_path(&mut rng);
            let mut expected_groups = String::new();
            for (index, pattern) in patterns.iter().enumerate() {
                if rules.pattern(pattern).unwrap().matches(&path) {
                    expected_groups += &format!("{index},");
                    match_count += 1;
                }
            }
            assert_eq!(concat_matching_groups(&engine, &path), expected_groups, "{path} in {patterns:?}");
        }
    }
    assert!(match_count > 2000, "{match_count}");
}
