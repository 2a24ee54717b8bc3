//! The `refusals` group: the cost of rejecting a document that exceeds a limit. Memory is measured on Linux only.

use tidegate_rules::limits::MAX_BYTES;
use tidegate_rules::{Code, Decoder};

use crate::measure::{measure_once, print_table_header};
use crate::support::build_child_command;

/// Makes this process run the case with the given label. Each case needs a separate process, so that its peak memory
/// is measured in isolation.
pub(crate) const CASE_VARIABLE: &str = "TIDEGATE_BENCH_CASE";

struct Case {
    label: &'static str,
    build_document: fn() -> String,
}

impl Case {
    const fn new(label: &'static str, build_document: fn() -> String) -> Self {
        Self { label, build_document }
    }
}

const CASES: &[Case] = &[
    Case::new("Over 16 MiB", || " ".repeat(MAX_BYTES + 1)),
    Case::new("Too many rules, JSON", || {
        repeat_to_size_limit("[", r#"{"resource":"a","count":1,"grade":1,"limitApp":"default"},"#, "]")
    }),
    Case::new("Too many rules, YAML", || repeat_to_size_limit("", "- resource: a\n  count: 1\n  grade: 1\n", "")),
    Case::new("Too many rules, XML", || format!("<R>{}</R>", r#"<a b="1"/>"#.repeat(180_000))),
    Case::new("Too many values, JSON", || repeat_to_size_limit("[", r#"{"a":1},"#, "]")),
    Case::new("Too many values, YAML", || repeat_to_size_limit("", "- a: 1\n", "")),
    Case::new("Too many values, XML", || repeat_to_size_limit("<R>", "<a/>", "</R>")),
    Case::new("Nesting", || repeat_to_size_limit("", "[", "")),
    Case::new("YAML aliases", build_nested_aliases),
    Case::new("Too many regexes", build_regex_rules),
    Case::new("Too many errors", || format!("[{}]", "{},".repeat(100_000))),
];

pub(crate) fn run_group() {
    print_table_header(&["Rejecting a document", "ms", "peak MiB"]);
    for case in CASES {
        assert!(build_child_command(CASE_VARIABLE, case.label).status().unwrap().success());
    }
}

/// Runs one case in a child process, and prints its row.
pub(crate) fn run_case(label: &str) {
    let case = CASES.iter().find(|case| case.label == label).unwrap();
    let document = (case.build_document)();
    let duration_ns = measure_once(|| {
        let error = Decoder::new().decode(document.as_bytes()).unwrap_err();
        assert!(error.errors().iter().any(|diagnostic| diagnostic.code == Code::Limit));
    });
    let peak_mib = match read_peak_memory_kib() {
        Some(peak_kib) => (peak_kib / 1024).to_string(),
        None => "unknown".to_owned(),
    };
    println!("| {label} | {:.0} | {peak_mib} |", duration_ns / 1e6);
}

fn read_peak_memory_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_circumfix("VmHWM:", " kB")?.trim().parse().ok())
}

/// Repeats `item` between `prefix` and `suffix` as often as `MAX_BYTES` allows.
fn repeat_to_size_limit(prefix: &str, item: &str, suffix: &str) -> String {
    let item_count = (MAX_BYTES - prefix.len() - suffix.len()) / item.len();
    [prefix, &item.repeat(item_count), suffix].concat()
}

/// Builds YAML in which each of 19 levels has nine aliases of the previous level.
fn build_nested_aliases() -> String {
    let mut document = "a0: &a0 [x]\n".to_owned();
    for level in 1..20 {
        let aliases = format!("*a{},", level - 1).repeat(9);
        document += &format!("a{level}: &a{level} [{aliases}]\n");
    }
    document
}

fn build_regex_rules() -> String {
    let format_rule =
        |index| format!(r#"{{"resource": "/api/{index}/(\\w+|x)/.{{1,20}}", "regex": true, "count": 1}},"#);
    format!("[{}]", (0..50_000).map(format_rule).collect::<String>())
}
