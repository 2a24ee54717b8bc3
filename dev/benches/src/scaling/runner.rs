use super::{calls, cli, documents, pages, startup};
use crate::measure::print_table_header;

pub(crate) fn run_group() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _runtime_guard = runtime.enter();
    let label_filter = std::env::var("TIDEGATE_BENCH_ONLY").unwrap_or_default();
    for (title, cases) in [
        ("A call", calls::CASES),
        ("Documents", documents::CASES),
        ("Start and change", startup::CASES),
        ("Pages of an instance", pages::CASES),
        ("The command line", cli::CASES),
    ] {
        print_table_header(&[title, "N", "at N", "at 10 N", "growth"]);
        for case in cases.iter().filter(|case| case.label.contains(&label_filter)) {
            let typical_ns = (case.measure_size)(case.typical_size);
            let large_ns = (case.measure_size)(10 * case.typical_size);
            println!(
                "| {} | {} | {} | {} | {:.1}x |",
                case.label,
                case.typical_size,
                format_duration(typical_ns),
                format_duration(large_ns),
                large_ns / typical_ns
            );
        }
    }
}

fn format_duration(nanos: f64) -> String {
    match nanos {
        ..1e4 => format!("{nanos:.0} ns"),
        ..1e6 => format!("{:.0} µs", nanos / 1e3),
        _ => format!("{:.1} ms", nanos / 1e6),
    }
}
