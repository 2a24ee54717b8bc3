//! Tests decoding and editing of ServiceComb documents.

use std::assert_matches;

use fastrand::Rng;
use tidegate_rules::{Change, Code, Decoder, EditError, Policy, Rule, RuleSet, RuleType};

use crate::fixture::{collect_errors, decode_first_rule, decode_rules};

const DOCUMENT: &str = "servicecomb:
  matchGroup:
    orders: |
      matches:
        - apiPath:
            prefix: /orders
          method: [GET, POST]
          headers: {x-tier: {exact: gold}}
  instanceIsolation:
    # agreed with the team
    orders: |
      slidingWindowType: COUNT_BASED # calls
      slidingWindowSize: 60
      waitDurationInOpenState: 90500
      recordFailureStatus: [5xx]
";

fn create_decoder() -> Decoder {
    Decoder::new().rule_type(RuleType::Servicecomb)
}

fn create_entry(kind: &str, name: &str, fields: &str) -> Rule {
    decode_first_rule(&format!("servicecomb: {{{kind}: {{{name:?}: {{{fields}}}}}}}"))
}

fn collect_warnings(text: &str) -> Vec<String> {
    create_decoder().decode(text.as_bytes()).unwrap().warnings.iter().map(ToString::to_string).collect()
}

#[test]
fn equivalent_documents_decode_to_same_entries() {
    assert_eq!(decode_rules(DOCUMENT).len(), 2);
    assert_eq!(collect_warnings(DOCUMENT), [""; 0]);
    for text in [
        DOCUMENT.replace(" |", ""),
        format!("\u{feff}{}", DOCUMENT.replace('\n', "\r\n")),
        format!(
            "spring:\n  application: {{name: shop}}\nflow: fast\n{DOCUMENT}  service: {{name: shop}}\nserver: {{port: 80}}\n"
        ),
        format!("---\n{DOCUMENT}---\nspring.config.activate.on-profile: dev\nserver: {{port: 1}}\n"),
        DOCUMENT.replace("  instanceIsolation:", "servicecomb.instance-isolation:"),
        DOCUMENT.replace("90500", "1M30.5s").replace(": 60", ": 1M"),
        DOCUMENT.replace("90500", "90500ms").replace("COUNT_BASED", "count").replace("[5xx]", "5XX"),
        DOCUMENT.replace("[GET, POST]", "get, post").replace("slidingWindowSize: 60", "sliding-window-size: '60'"),
        decode_rules(DOCUMENT).to_json(),
    ] {
        assert_eq!(decode_rules(&text).diff(&decode_rules(DOCUMENT)), [], "{text}");
        assert_eq!(create_decoder().decode(text.as_bytes()).unwrap().rules, decode_rules(&text));
    }
    assert_eq!(
        RuleSet::new(decode_rules(DOCUMENT).iter().map(|rule| Rule::clone(rule)))
            .unwrap()
            .diff(&decode_rules(DOCUMENT)),
        []
    );
    assert_eq!(
        decode_rules(&format!("{DOCUMENT}flow: [{{resource: a, count: 1}}]")).types(),
        [RuleType::Flow, RuleType::Servicecomb]
    );
    for empty_document in ["[]", "servicecomb: {}", "servicecomb:\n  retry:\n    # sms: |\n"] {
        assert!(create_decoder().decode(empty_document.as_bytes()).unwrap().rules.is_empty());
    }
}

#[test]
fn error_in_embedded_yaml_has_line_number_of_document() {
    for (original, replacement, expected_line, expected_text) in [
        ("Size: 60", "Size: 0", 13, "`slidingWindowSize` must be at least 1"),
        ("Size: 60", "Sise: 60", 13, "did you mean `slidingWindowSize`?"),
        ("Size: 60", "Size: 1.5S", 13, "must be an integer or a duration"),
        ("90500", "-1", 14, "at least 1"),
        ("90500", "soon", 14, "such as 0.5S"),
        ("90500", "1S2H", 14, "such as 0.5S"),
        ("[5xx]", "[5000]", 15, "such as 503"),
        ("[5xx]", "[5xx", 15, "not valid YAML"),
        ("COUNT_BASED", "SLIDING", 12, "TIME_BASED (seconds) or COUNT_BASED (calls)"),
        ("            prefix", "          prefix", 5, "or `compare` below it"),
        ("prefix: /orders", "regex: /orders", 6, "apiPath"),
        ("exact: gold", "compare: gold", 8, "and a number"),
        ("method:", "port:", 7, "not a condition"),
        ("instanceIsolation", "instanceIsolaton", 9, "did you mean `instanceIsolation`?"),
        ("      recordFailureStatus: [5xx]", "    orders: '{}'", 15, "given twice"),
        ("      recordFailureStatus: [5xx]", "    other: |", 15, "has no fields"),
    ] {
        for text in
            [DOCUMENT.replace(original, replacement), DOCUMENT.replace(original, replacement).replace('\n', "\r\n")]
        {
            let error = &collect_errors(create_decoder(), &text)[0];
            assert!(
                error.to_string().contains(expected_text) && error.position.unwrap().line == expected_line,
                "{replacement}: {error}"
            );
        }
    }
}

#[test]
fn document_without_valid_section_is_rejected() {
    for text in
        ["spring: {}", "{}", "servicecomb:", "- {resource: a, count: 1}", "spring: {servicecomb: {retry: {a: {}}}}"]
    {
        assert!(collect_errors(create_decoder(), text)[0].to_string().contains("[]"), "{text}");
    }
    assert_eq!(collect_errors(Decoder::new().rule_type(RuleType::Flow), DOCUMENT)[0].code, Code::OtherType);
    assert_eq!(
        collect_errors(Decoder::new(), format!("{DOCUMENT}flwo: [{{resource: a, count: 1}}]"))[0].code,
        Code::Misspelt
    );
    let misspelled_section_errors = collect_errors(Decoder::new(), "service-comb: {retry: {a: {}}}");
    assert!(misspelled_section_errors.iter().any(|error| error.message.contains("below the key `servicecomb`")));
    let profile_document = format!("server: {{}}\n---\nspring: {{profiles: dev}}\n{DOCUMENT}");
    assert!(collect_errors(create_decoder(), profile_document)[0].message.contains("profile"));
}

#[test]
fn unenforced_or_suspicious_settings_produce_one_warning() {
    for (extra_line, expected_text) in [
        ("faultInjection: {orders: 'type: abort'}", "does not enforce `servicecomb.faultInjection`"),
        ("mapper: {orders: 'target: {}'}", "does not enforce `servicecomb.mapper`"),
        ("rateLimiting: {orders: 'identifier: user'}", "does not enforce `identifier`"),
        ("cache: {sms: 'concurrencyLevel: 8'}", "does not enforce `concurrencyLevel`"),
        ("timeLimiter: {sms: 'cancelRunningFuture: false'}", "does not enforce `cancelRunningFuture"),
        ("loadbalance: {orders: 'rule: WeightedResponse'}", "does not enforce `WeightedResponse`"),
        ("loadbalance: {retryEnabled: true}", "does not enforce `servicecomb.loadbalance.retryEnabled`"),
        ("loadbalance: {strategy: {name: Random}}", "does not enforce `servicecomb.loadbalance.strategy`"),
        ("matchGroup.b: 'matches: [{apiPath: {prefix: a.B}}]'", "add the slash"),
        ("matchGroup.b: 'matches: [{method: [GET, GET]}]'", r#"lists "GET" twice"#),
        ("retry: {sms: 'retryOnResponseStatus: [503, 503]'}", r#"lists "503" twice"#),
        ("retry: {'sms ': '{}'}", "white space"),
        ("retry: {/sms: 'maxAttempts: 1', _note: 'see: wiki'}", "`retry./sms` is a comment"),
        ("credentials: {secretKey: a}", "does not enforce this key of `servicecomb`"),
        ("circuitBreaker: {sms: 'forceOpen: yes'}", "blocks every call"),
        ("instanceBulkhead: {stock: '{}'}", "no `matchGroup`"),
        ("retry: {order: '{}'}", "did you mean `orders`?"),
        ("retry: {sms: {}}", "plain map"),
        ("retry: {sms: 'waitDuration: 5ms'}", "drops the entry"),
    ] {
        let warnings = collect_warnings(&format!("{DOCUMENT}  {extra_line}"));
        assert!(warnings.len() == 1 && warnings[0].contains(expected_text), "{extra_line}: {warnings:?}");
    }
    assert_eq!(collect_warnings(&format!("{DOCUMENT}  retry: {{sms: '{{}}'}}")), [""; 0]);
}

#[test]
fn embedded_yaml_strings_share_one_value_budget() {
    let nested_aliases = "_a: &a [x,x,x,x,x,x,x,x], _b: &b [*a,*a,*a,*a,*a,*a,*a,*a], _c: &c [*b,*b,*b,*b,*b,*b,*b,*b], _d: [*c,*c,*c,*c,*c,*c]";
    let entries: String = (0..1000).map(|name| format!("    n{name}: '{{{nested_aliases}}}'\n")).collect();
    assert_eq!(collect_errors(create_decoder(), format!("servicecomb:\n  retry:\n{entries}"))[0].code, Code::Limit);
}

#[test]
fn toggling_force_open_changes_one_line() {
    let old = Rule::clone(decode_rules(DOCUMENT).iter().last().unwrap());
    let create_toggle = |rule: &Rule| {
        let Rule::Servicecomb(mut entry) = rule.clone() else { panic!("expected a ServiceComb entry: {rule}") };
        let Policy::InstanceIsolation(breaker) = &mut entry.policy else { panic!("expected a breaker: {rule}") };
        breaker.force_open = !breaker.force_open;
        Change::Replace { old: rule.clone(), new: entry.into() }
    };
    let enabling_change = create_toggle(&old);
    assert_eq!(enabling_change.to_string(), r#"~ instanceIsolation "orders": forceOpen false -> true"#);
    let enabled_text = create_decoder().edit(Some(DOCUMENT.as_bytes()), &enabling_change).unwrap();
    assert_eq!(enabled_text, format!("{DOCUMENT}      forceOpen: true\n"));
    let disabling_change = create_toggle(enabling_change.after().unwrap());
    let disabled_text = create_decoder().edit(Some(enabled_text.as_bytes()), &disabling_change).unwrap();
    assert_eq!(disabled_text, format!("{DOCUMENT}      forceOpen: false\n"));
    let duplicate_addition = Change::Add(create_entry("instanceIsolation", "orders", ""));
    assert_matches!(
        create_decoder().edit(Some(DOCUMENT.as_bytes()), &duplicate_addition),
        Err(EditError::DuplicateName(_))
    );
}

fn generate_entry(rng: &mut Rng) -> Rule {
    let name = rng.choice(["a", "orders", "v1.send sms", "true"]).unwrap();
    let number = rng.u32(1..4);
    match rng.u8(..5) {
        0 => create_entry("retry", name, &format!("maxAttempts: {number}")),
        1 => create_entry("retry", name, "services: 'a:1', retryOnResponseStatus: [4xx, 500]"),
        2 => create_entry("instanceIsolation", name, &format!("order: {}, forceOpen: {}", number - 1, rng.bool())),
        3 => create_entry("matchGroup", name, &format!("matches: [{{queries: {{q: {{exact: '/#{number}: \"'}}}}}}]")),
        _ => create_entry("cache", name, ""),
    }
}

#[test]
fn random_edit_sequences_round_trip_in_every_layout() {
    let initial_texts = [
        DOCUMENT.to_owned(),
        DOCUMENT.replace(" |", ""),
        DOCUMENT.trim_end().replace('\n', "\r\n"),
        format!("# top\nserver: {{port: 80}}\n{DOCUMENT}  retry:\n# end\nother: 1\n"),
        decode_rules(DOCUMENT).to_json(),
        r#"{"servicecomb": {"retry": {"a": "maxAttempts: 1\n"}}, "flow": []}"#.to_owned(),
        "servicecomb.retry.a: |-\n  maxAttempts: 1\n".to_owned(),
        "servicecomb: {retry: {a: 'maxAttempts: 1'}}".to_owned(),
        "flow: []\n".to_owned(),
        "[]".to_owned(),
    ];
    for (seed, initial_text) in (0..200).zip(initial_texts.iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let mut text = initial_text.clone();
        for _ in 0..10 {
            let new = generate_entry(&mut rng);
            let old_rules = decode_rules(&text);
            let change = match old_rules.iter().find(|rule| rule.key() == new.key()).map(|old| Rule::clone(old)) {
                Some(old) if old == new || rng.bool() => Change::Remove(old),
                Some(old) => Change::Replace { old, new },
                None => Change::Add(new),
            };
            text = Decoder::new()
                .edit(Some(text.as_bytes()), &change)
                .unwrap_or_else(|error| panic!("{text}\n{change}\n{error}"));
            assert_eq!(old_rules.diff(&decode_rules(&text)), [change]);
        }
        assert!(
            !initial_text.starts_with("# top")
                || (text.starts_with("# top\nserver") && text.ends_with("# end\nother: 1\n")),
            "{text}"
        );
    }
}

#[test]
fn editing_one_condition_preserves_other_conditions_and_comments() {
    let text = "servicecomb:
  matchGroup:
    orders: |
      matches:
        - serviceName: orders # why
          apiPath: {prefix: /a}
        # the second
        - name: second
          headers:
            x-a:
              exact: b # keep
";
    for (original, replacement) in [
        ("{prefix: /a}", r#"{"prefix": "/c"}"#),
        ("exact: b", r#"exact: "c""#),
        ("# keep", "# keep\n          method: [\"GET\"]"),
    ] {
        let expected = text.replace(original, replacement);
        let change = Change::Replace { old: decode_first_rule(text), new: decode_first_rule(&expected) };
        assert_eq!(Decoder::new().edit(Some(text.as_bytes()), &change).unwrap(), expected);
    }
}
