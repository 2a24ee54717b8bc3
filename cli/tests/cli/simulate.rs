//! `simulate`.

use std::fs;

use serde_json::Value;

use crate::fixture::CliFixture;

const RULES: &str = "[{resource: a, count: 2}, {resource: b, count: 10, controlBehavior: 2}]";

#[test]
fn decisions_match_every_java_recording() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/conformance")).unwrap();
    let scenarios: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert_eq!(scenarios.len(), 49);
    for scenario in scenarios {
        let read_file = |name| fs::read_to_string(scenario.join(name)).unwrap();
        let options: Value = serde_json::from_str(&read_file("options.json")).unwrap();
        let bucket_count = &options["buckets"];
        let cli =
            CliFixture::with_files(&[("rules.json", &read_file("rules.json")), ("trace", &read_file("trace.jsonl"))]);

        let output = cli.run_command(&format!("simulate --rules rules.json --buckets {bucket_count} --verdicts trace"));
        let expected = read_file("expected.txt");
        let mismatch_index =
            output.stdout.lines().zip(expected.lines()).position(|(actual, expected)| actual != expected);
        assert!(output.stdout == expected, "{}: call {mismatch_index:?}\n{}", scenario.display(), output.stderr);
    }
}

#[test]
fn table_aggregates_decisions_by_resource() {
    let calls = ["a", "a", "b", "a", "b", "a"]
        .map(|resource| format!("{{\"at\": 1800000000000, \"resource\": \"{resource}\"}}\r\n"))
        .concat();
    let cli = CliFixture::with_files(&[("rules.yaml", RULES), ("trace", &format!("\u{feff}{calls}\r\n"))]);
    let table = cli.run_command("simulate --rules rules.yaml trace").stdout;
    let rows: Vec<_> = table.lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, ["4 4 2 0 0 ms 2 50.0% a (flow 2)", "2 2 2 1 100 ms 0 0.0% b"]);
}

#[test]
fn invalid_trace_line_is_reported_with_its_line_number() {
    for (invalid_line, expected_error) in [
        (r#"{"at": 1, "resource": "a"}"#, "sort the trace"),
        (r#"{"at": 9, "resource": "a", "eror": true}"#, "`eror`"),
        (r#"{"at": 9}"#, "needs `resource`"),
        ("[", "one JSON object"),
    ] {
        let trace = format!("{{\"at\": 5, \"resource\": \"a\"}}\n{invalid_line}");
        let cli = CliFixture::with_files(&[("rules.yaml", RULES), ("trace", &trace)]);
        let output = cli.run_command("simulate --rules rules.yaml trace");
        output.assert_failure("trace:2");
        output.assert_failure(expected_error);
    }
}

#[test]
fn servicecomb_policies_cause_a_warning() {
    let cli = CliFixture::with_files(&[("rules", "servicecomb: {bulkhead: {sms: {}}}"), ("trace", "")]);
    let output = cli.run_command("simulate --rules rules trace");
    assert_eq!(output.exit_code, 0, "{output:?}");
    assert!(output.stderr.contains("servicecomb rules are not simulated"), "{output:?}");
}
