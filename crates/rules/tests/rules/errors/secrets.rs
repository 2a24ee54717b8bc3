//! Tests that no diagnostic quotes text from outside the rules.

use fastrand::Rng;
use tidegate_rules::{Decoder, Diagnostic, Format, RuleType};

use crate::generators::choose_item;

/// The text that every secret contains, and that no rule does.
const CANARY: &str = "Zq";

/// Secrets as people write them. Most are a syntax error in some format.
const SECRETS: &[&str] = &[
    "Zq7",
    "\"Zq7\"",
    "'Zq7'",
    "@Zq7",
    "`Zq7",
    "%Zq7",
    "*Zq7",
    "&Zq7;",
    "!Zq7",
    "!Zq!7",
    "#Zq7",
    "{Zq7}",
    "[Zq7",
    "a,Zq7",
    "a: Zq7",
    "\"Zq7",
    "\"\\Zq7\"",
    "\"a\"Zq7",
    "<Zq7>",
    "</Zq7>",
    "<Zq:a/>",
    "7Zq",
    "|Zq7",
    "§Zq7",
    "“Zq7”",
];

/// Documents with a secret `$S` outside the rules, and a value `$V` inside them.
const TEMPLATES: &[&str] = &[
    // JSON
    r#"{"password": $S, "servicecomb": {"retry": {"a": {"maxAttempts": $V}}}, "token": $S}"#,
    "{\n  \"flow\": [{\"resource\": \"a\", \"count\": $V}], \"password\": $S,\n  \"servicecomb\": {}\n}",
    r#"{"success": true, "msg": $S, "data": [{"resource": "a", "count": $V}], "token": $S}"#,
    r#"{"flow": [{"resource": "a", "count": $V}], $S: 1}"#,
    r#"{"servicecomb": {"credentials": {"secretKey": $S}, $S: 1, "retry": {"a": "maxAttempts: $V"}}}"#,
    r#"[{"resource": "a", "count": $V}, {"name": "password", "value": $S}, $S]"#,
    r#"/* $S */ [{"resource": "a", "count": $V}] // $S"#,
    r#"{"password": $S, "resource": "a", "count": $V}"#,
    // YAML
    "spring:\n  datasource:\n    password: $S\nservicecomb:\n  retry:\n    a: |\n      maxAttempts: $V\ntoken: $S\n",
    "servicecomb:\n  retry:\n    a:\n      maxAttempts: $V\n  credentials.secretKey: $S\nflow:\n- resource: a\n  count: $V\npassword: $S\n",
    "# $S\npassword: $S\n---\nservicecomb.retry.a: 'maxAttempts: $V'\nservicecomb.password: $S\n---\ntoken: $S\n",
    "{password: $S, servicecomb: {retry: {a: {maxAttempts: $V}}, password:$S}, token:$S}",
    "servicecomb:\n  loadbalance:\n    password: $S\n  retry:\n    password: $S\n",
    "_db: &db {password: $S}\nservicecomb:\n  retry:\n    a: {<<: *db, maxAttempts: $V}\n",
    "system:\n  password: $S\nauthority: [$S]\nflow: $S\n",
    "spring.datasource.password=$S\nserver.port=80\n",
    "[database]\npassword = $S\n",
    // XML
    "<config><password>$S</password><flow><FlowRule><resource>a</resource><count>$V</count></FlowRule></flow></config>",
    "<beans>\n<bean password=$S/>\n<FlowRule resource=\"a\" count=\"$V\"/><bean password=\"$S\"/>\n</beans>",
    "<!-- $S --><Rules><FlowRule><resource>a</resource><count>$V</count></FlowRule></Rules>$S",
];

fn generate_document(rng: &mut Rng) -> String {
    let template = choose_item(rng, TEMPLATES);
    let mut text = template.replace("$V", choose_item(rng, &["1", "1", "-1", "0.5", "many", ""]));
    while text.contains("$S") {
        // Mostly well-formed secrets, so that many documents reach the stages after parsing.
        let secret = if rng.u8(..3) == 0 { choose_item(rng, SECRETS) } else { "\"Zq7\"" };
        text = text.replacen("$S", secret, 1);
    }
    match rng.u8(..8) {
        0 => text.truncate(text.floor_char_boundary(rng.usize(..text.len()))),
        1 => drop(text.remove(text.floor_char_boundary(rng.usize(..text.len())))),
        2 => {
            let character = choose_item(rng, &['"', '\'', '{', '}', '[', ']', '<', ',', ':', '\t', '\\', '\n']);
            text.insert(text.floor_char_boundary(rng.usize(..text.len())), character);
        }
        3 => text = format!("\u{feff}{}", text.replace('\n', "\r\n")),
        _ => {}
    }
    text
}

/// Returns all text that a front end can show for `diagnostic`.
fn collect_visible_text(diagnostic: &Diagnostic, document: &str) -> String {
    let excerpt = diagnostic.quotable_span.clone().map_or("", |span| &document[span]);
    format!("{diagnostic:?} {excerpt}")
}

#[test]
fn diagnostics_never_quote_text_outside_rules() {
    let mut valid_count = 0;
    let mut excerpt_count = 0;
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let document = generate_document(rng);
        let format = choose_item(rng, &[None, None, None, Some(Format::Json), Some(Format::Yaml), Some(Format::Xml)]);
        let rule_type = choose_item(rng, &[None, None, Some(RuleType::Flow), Some(RuleType::Servicecomb)]);
        let result = Decoder::new().format(format).rule_type(rule_type).decode(document.as_bytes());
        valid_count += usize::from(result.is_ok());
        for diagnostic in result.map_or_else(|error| error.errors().to_vec(), |decoded| decoded.warnings) {
            let visible_text = collect_visible_text(&diagnostic, &document);
            let has_secret = visible_text.contains(CANARY) || visible_text.contains(['§', '“']);
            assert!(!has_secret, "seed {seed}:\n{document}\n{visible_text}");
            excerpt_count += usize::from(diagnostic.quotable_span.is_some());
        }
    }
    assert!(valid_count > 500 && excerpt_count > 500, "{valid_count} valid documents, {excerpt_count} excerpts");
}

#[test]
fn syntax_error_has_position_and_cause_but_no_text() {
    for (text, expected_message) in [
        (
            r#"{"password": s3cr3t, "flow": []}"#,
            "line 1, column 14: expected a value (a string needs quotes), found unquoted text",
        ),
        (
            "a: 1\npassword: @Hunter2\n",
            "line 2, column 11: this is not valid YAML: unexpected character; if it starts a value, put the value in quotes",
        ),
        (
            "<a>\n<b>x&s3cr3t;</b></a>",
            "line 2, column 5: this is not valid XML: `&` starts no known entity; write it as `&amp;`",
        ),
    ] {
        let error = Decoder::new().decode(text.as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), expected_message);
        assert_eq!(error.errors()[0].quotable_span, None);
    }
}
