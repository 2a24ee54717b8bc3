//! `check`.

use serde_json::{Value, json};

use crate::fixture::CliFixture;

const VALID_DOCUMENT: &str = r#"[{"resource": "a", "count": 1, "timeWindow": 2}]"#;
const INVALID_DOCUMENT: &str = "[\n  {\"resource\": \"下单\", \"cuont\": 30}\n]";

#[test]
fn error_shows_source_line_and_carets() {
    let cli = CliFixture::with_files(&[("valid.json", VALID_DOCUMENT), ("invalid.json", INVALID_DOCUMENT)]);
    let output = cli.run_command("check invalid.json missing.json valid.json");
    let expected = r#"error: flow rule 1 ("下单"): `cuont` is not a field
 --> invalid.json:2:22
  |
2 |   {"resource": "下单", "cuont": 30}
  |                        ^^^^^^^
  |
  = help: did you mean `count`?
"#;
    assert!(output.stderr.starts_with(expected), "{}", output.stderr);
    output.assert_failure("cannot read missing.json");
    assert!(output.stderr.ends_with("\nvalid.json: ok, 1 degrade rule\n"), "{}", output.stderr);
    assert_eq!(output.stdout, "");
}

#[test]
fn colour_requires_a_terminal_and_document_escape_sequences_are_not_printed() {
    let cli = CliFixture::with_files(&[("invalid.json", INVALID_DOCUMENT), ("escape.json", "[\u{1b}]0;x\u{7}")]);
    let run_with_colour = |arguments| {
        let output = cli.build_command(arguments).env("CLICOLOR_FORCE", "1").output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(run_with_colour("check invalid.json").contains("\u{1b}["));
    assert!(!cli.run_command("check invalid.json").stderr.contains('\u{1b}'));
    assert!(!run_with_colour("check escape.json").contains("\u{1b}]"));
}

#[test]
fn long_line_is_truncated_and_keeps_its_column_number() {
    let document = format!("[{}{{}}]", r#"{"resource":"a","count":1},"#.repeat(5000));
    let stderr = CliFixture::with_files(&[("long.json", &document)]).run_command("check long.json").stderr;
    assert!(stderr.contains("long.json:1:135002"), "{stderr}");
    assert!(stderr.len() < 2000, "{stderr}");
}

#[test]
fn print_includes_default_values() {
    let cli = CliFixture::with_files(&[("rule.yaml", "resource: a\ncount: 1\ntime-window: 2")]);
    let output = cli.run_command("check --print rule.yaml");
    let expected_rule = json!({
        "resource": "a",
        "regex": false,
        "grade": 0,
        "count": 1.0,
        "timeWindow": 2,
        "minRequestAmount": 5,
        "statIntervalMs": 1000,
        "slowRatioThreshold": 1.0,
    });
    assert_eq!(output.exit_code, 0);
    assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap(), json!([expected_rule]));
}

#[test]
fn json_report_covers_settings_and_every_bound_document() {
    let settings = "datasource: {a.file: {file: valid.json}, b.file: {file: invalid.json}, \
                    c.file: {file: missing.json}, d.file: {file: valid.json, rule-type: flow}}";
    let cli = CliFixture::with_files(&[
        ("valid.json", VALID_DOCUMENT),
        ("invalid.json", INVALID_DOCUMENT),
        ("app.yaml", settings),
        ("typo.yaml", "\nmax-valeus: 1"),
    ]);
    let output = cli.run_command("check --format json --config app.yaml");
    assert_eq!(output.exit_code, 1);
    assert_eq!(output.stderr, "");

    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let documents = report["documents"].as_array().unwrap();
    let codes: Vec<_> = documents.iter().map(|document| document["diagnostics"][0]["code"].as_str()).collect();
    assert_eq!(codes, [None, None, Some("misspelt"), Some("unreadable"), Some("other-type")]);

    let diagnostic = &documents[2]["diagnostics"][0];
    assert_eq!(diagnostic["line"], 2);
    assert_eq!(diagnostic["column"], 22);
    assert_eq!(diagnostic["field"], "count");
    assert_eq!(diagnostic["rule"]["number"], 1);

    assert!(cli.run_command("check --config typo.yaml").stderr.contains("typo.yaml:2: `max-valeus` is not a setting"));
}

#[test]
fn text_outside_rules_is_never_printed() {
    let bind_to_itself = "datasource.a.file.file: app.yaml";
    for (document, expected_text) in [
        (r#"{"password": @Canary, "servicecomb": {}}"#.to_owned(), "app.yaml:1:14"),
        ("servicecomb: {}\npassword: @Canary".to_owned(), "app.yaml:2:11"),
        ("servicecomb.credentials.secretKey: Canary\nservicecomb.retry: 1".to_owned(), "app.yaml:2:1"),
        ("{a: Canary, servicecomb: {retry: {b: {maxAttempts: 0}}}, c: Canary}".to_owned(), "1 | b: {maxAttempts: 0}\n"),
        (format!("{bind_to_itself}\npassword: Canary"), "this key is not a rule type"),
    ] {
        let cli = CliFixture::with_files(&[("app.yaml", &document)]);
        for arguments in ["check app.yaml", "push --yes stored.yaml app.yaml"] {
            let output = cli.run_command(arguments);
            output.assert_failure(expected_text);
            assert!(!format!("{output:?}").contains("Canary"), "{output:?}");
        }
        for arguments in ["check --config app.yaml", "check --format json app.yaml"] {
            let output = cli.run_command(arguments);
            assert!(!format!("{output:?}").contains("Canary"), "{output:?}");
        }
    }
}

#[test]
fn invalid_settings_are_reported_without_their_values() {
    let nacos = "datasource.a.nacos:\n  data-id: a\n  username: a";
    for (settings, expected_text) in [
        ("password: @Canary".to_owned(), "not valid YAML"),
        ("db.password: Canary\nenabled: ${db.password}".to_owned(), "neither true nor false"),
        ("max-values: 5\n  password:Canary".to_owned(), "not an integer"),
        ("datasource.a.file:\n  file: a\n  timeout: 5s\n    password:Canary".to_owned(), "not a duration"),
        ("datasource.a.file:\n  file: a\n  rule-type: flow\n    password:Canary".to_owned(), "not a rule type"),
        ("datasource.a.file:\n  file: a\n  data-type: Canary".to_owned(), "not a format"),
        ("datasource.a.file:\n  file: a\n  mode: Canary".to_owned(), "neither enforce nor shadow"),
        (format!("{nacos}\n  password: a${{Canary}}b"), "a placeholder that is not set"),
        (format!("{nacos}\n  password: ${{db}}\ndb: a${{Canary}}"), "a placeholder that is not set"),
        (format!("{nacos}\n  password: ${{NO_SUCH_VARIABLE}}"), "needs `${NO_SUCH_VARIABLE}`"),
        ("transport.console-token: {Canary}".to_owned(), "`transport.console-token…`"),
    ] {
        let output = CliFixture::with_files(&[("app.yaml", &settings)]).run_command("check --config app.yaml");
        output.assert_failure(expected_text);
        assert!(!output.stderr.contains("Canary"), "{output:?}");
    }
}

#[test]
fn settings_without_bindings_fail_unless_they_are_disabled() {
    let cli = CliFixture::with_files(&[
        ("none.yaml", "spring.config.import: nacos:limits.yaml"),
        ("off.yaml", "enabled: false"),
    ]);
    for expected_text in ["no rules would be loaded", "warning: none.yaml:1: `spring.config.import` names a `nacos:`"] {
        cli.run_command("check --config none.yaml").assert_failure(expected_text);
    }
    assert!(cli.run_command("check --format json --config none.yaml").stdout.contains(r#""severity": "warning""#));
    assert_eq!(cli.run_command("check --config off.yaml").exit_code, 0);
}
