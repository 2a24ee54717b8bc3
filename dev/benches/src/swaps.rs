//! The `swaps` group: the time to decode a document and swap in its rules, when every resource is in use and every
//! rule changes.

use sentinel_core::flow;
use tidegate_engine::Engine;
use tidegate_rules::Decoder;

use crate::measure::{measure_median, measure_once, print_table_header};
use crate::sentinel;

struct SwapTiming {
    rule_count: usize,
    total_ms: f64,
    decode_ms: f64,
}

pub(crate) fn run_group() {
    print_table_header(&[
        "Rules",
        "text to swapped, ms",
        "of which decoding",
        "sentinel-core `load_rules` of structs",
        "of that",
    ]);
    // The libraries are not interleaved, because each would pay for consolidating the heap that the other has freed.
    let timings = [500, 5_000, 50_000].map(measure_tidegate);
    for SwapTiming { rule_count, total_ms, decode_ms } in timings {
        let sentinel_ms = measure_sentinel(rule_count);
        let ratio = total_ms / sentinel_ms;
        println!("| {rule_count} | {total_ms:.1} | {decode_ms:.1} | {sentinel_ms:.1} | {ratio:.2}x |");
    }
}

fn format_resource_name(index: usize) -> String {
    format!("/api/swap-{index}")
}

/// Builds flow rules with the fields that the Sentinel Dashboard's samples have.
fn build_document(rule_count: usize, limit: usize) -> String {
    let fields = r#""limitApp": "default", "grade": 1, "strategy": 0, "controlBehavior": 0, "clusterMode": false"#;
    let format_rule =
        |index| format!(r#"{{"resource": "{}", "count": {limit}, {fields}}}"#, format_resource_name(index));
    format!("[{}]", (0..rule_count).map(format_rule).collect::<Vec<_>>().join(",\n"))
}

fn measure_tidegate(rule_count: usize) -> SwapTiming {
    let engine = Engine::new();
    let documents = [build_document(rule_count, 100), build_document(rule_count, 200)];
    let decode_version = |version: usize| Decoder::new().decode(documents[version % 2].as_bytes()).unwrap().rules;
    engine.load(decode_version(1));
    for index in 0..rule_count {
        drop(engine.call(&format_resource_name(index)).try_enter());
    }
    let mut versions = 0..;
    let total_ns = measure_median(Box::new(|| measure_once(|| engine.load(decode_version(versions.next().unwrap())))));
    let decode_ns = measure_median(Box::new(|| measure_once(|| decode_version(0))));
    SwapTiming { rule_count, total_ms: total_ns / 1e6, decode_ms: decode_ns / 1e6 }
}

/// Returns the milliseconds that sentinel-core takes to load `rule_count` changed rules, which are already decoded.
fn measure_sentinel(rule_count: usize) -> f64 {
    let mut limits = 1..;
    let measure_load = || {
        let limit = f64::from(limits.next().unwrap());
        let rules =
            (0..rule_count).map(|index| sentinel::create_flow_rule(&format_resource_name(index), limit)).collect();
        measure_once(|| assert!(flow::load_rules(rules)))
    };
    measure_median(Box::new(measure_load)) / 1e6
}
