//! Each subcommand of `tidegate`, from the start of its process until it exits or prints its first line.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use super::case::{Case, measure_operation};
use super::inputs::{build_bundle, format_resource_name};

/// The event that ends the measurement.
#[derive(Clone, Copy)]
enum StopAt {
    /// The process exits with this code.
    Exit(i32),
    /// The process prints a line. It would run forever, so it is then killed.
    FirstLine,
}

pub(super) const CASES: &[Case] = &[
    Case::new("`check` of N rules", 500, |size| measure_command("check rules.json", size, "", StopAt::Exit(0))),
    Case::new("`check --print`", 500, |size| measure_command("check --print rules.json", size, "", StopAt::Exit(0))),
    Case::new("`check` with N errors", 50, |size| {
        let invalid_document = build_bundle(size).replace("count", "cuont");
        measure_command("check other", 5, &invalid_document, StopAt::Exit(1))
    }),
    Case::new("`get`", 500, |size| measure_command("get rules.json", size, "", StopAt::Exit(0))),
    Case::new("`push --dry-run`, with every rule changed", 500, |size| {
        let changed_document = build_bundle(size).replace("/mall", "/shop").replace("0.5", "0.6");
        measure_command("push --dry-run rules.json other", size, &changed_document, StopAt::Exit(0))
    }),
    Case::new("`watch`, to its first line", 500, |size| {
        measure_command("watch rules.json", size, "", StopAt::FirstLine)
    }),
    Case::new("`simulate` of N calls under 500 rules", 100_000, |size| {
        let trace: String = (0..size).map(format_trace_line).collect();
        measure_command("simulate --rules rules.json other", 500, &trace, StopAt::Exit(0))
    }),
    Case::new("`console`, to its link", 500, |size| {
        let settings = "state-dir: .\ndatasource.dev.file.file: rules.json";
        measure_command("console --config other --listen 127.0.0.1:0", size, settings, StopAt::FirstLine)
    }),
];

fn format_trace_line(index: usize) -> String {
    let call = json!({
        "at": index / 5,
        "resource": format_resource_name(index * 7 % 400),
        "origin": "web",
        "args": [index % 977],
        "rt": index % 40,
    });
    format!("{call}\n")
}

/// Measures `tidegate` in a directory that has `rule_count` rules in `rules.json`, and `other_content` in `other`.
fn measure_command(arguments: &str, rule_count: usize, other_content: &str, stop_at: StopAt) -> f64 {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("rules.json"), build_bundle(rule_count)).unwrap();
    std::fs::write(directory.path().join("other"), other_content).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("tidegate"));
    command.args(arguments.split(' ')).current_dir(&directory).stdout(Stdio::piped()).stderr(Stdio::piped());
    measure_operation(|| match stop_at {
        StopAt::Exit(expected_code) => assert_eq!(command.output().unwrap().status.code(), Some(expected_code)),
        StopAt::FirstLine => {
            let mut child = command.spawn().unwrap();
            assert!(BufReader::new(child.stdout.as_mut().unwrap()).lines().next().is_some());
            child.kill().unwrap();
            child.wait().unwrap();
        }
    })
}
