//! Tests which rules a diff takes for versions of one rule, and how it names them.

use crate::fixture::{decode_first_rule, decode_rules};

fn format_diff(old_document: &str, new_document: &str) -> Vec<String> {
    decode_rules(old_document).diff(&decode_rules(new_document)).iter().map(ToString::to_string).collect()
}

/// Rules that can coexist on one resource, as their types and their fields other than `resource` and `count`.
const SIBLINGS: &[(&str, &[&str])] = &[
    (
        "flow",
        &[
            "",
            "grade: 0",
            "regex: true",
            "limitApp: x",
            "strategy: 1, refResource: x",
            "strategy: 1, refResource: y",
            "strategy: 2, refResource: x",
            "clusterMode: true, clusterConfig: {flowId: 1}",
            "clusterMode: true, clusterConfig: {flowId: 1, windowIntervalMs: 60000}",
        ],
    ),
    ("degrade", &["timeWindow: 1", "timeWindow: 1, grade: 2", "timeWindow: 1, statIntervalMs: 60000"]),
    ("param-flow", &["paramIdx: 0", "paramIdx: 1", "paramIdx: 0, grade: 0", "paramIdx: 0, durationInSec: 60"]),
    (
        "gw-flow",
        &[
            "",
            "intervalSec: 60",
            "grade: 0",
            "resourceMode: 1",
            "paramItem: {parseStrategy: 0}",
            "paramItem: {parseStrategy: 2, fieldName: x}",
            "paramItem: {parseStrategy: 3, fieldName: x}",
            "paramItem: {parseStrategy: 3, fieldName: x, pattern: p}",
        ],
    ),
];

#[test]
fn sibling_rules_have_different_keys_and_different_titles() {
    for (rule_type, siblings) in SIBLINGS {
        let format_document =
            |fields: &str, count: u32| format!("{rule_type}: [{{resource: a, count: {count}, {fields}}}]");
        let mut lines = Vec::new();
        for fields in *siblings {
            let line = format_diff(&format_document(fields, 5), &format_document(fields, 8)).join("\n");
            assert!(line.starts_with('~') && line.ends_with(": count 5 -> 8") && !lines.contains(&line), "{line}");
            lines.push(line);
            for other_fields in siblings.iter().filter(|other_fields| *other_fields != fields) {
                let changes = format_diff(&format_document(fields, 5), &format_document(other_fields, 8));
                assert_eq!(changes.len(), 2, "{changes:?}");
            }
        }
    }
    let white_list = decode_first_rule("authority: [{resource: a, limitApp: x, strategy: 0}]");
    let black_list = decode_first_rule("authority: [{resource: a, limitApp: x, strategy: 1}]");
    assert_ne!(white_list.key(), black_list.key());
    for (strategy, new_origins, change_count) in [(1, "y", 2), (1, "'x,y'", 1), (0, "y", 1)] {
        let format_document =
            |origins| format!("authority: [{{resource: a, limitApp: {origins}, strategy: {strategy}}}]");
        assert_eq!(format_diff(&format_document("x"), &format_document(new_origins)).len(), change_count);
    }
}

#[test]
fn rules_with_one_key_are_paired_only_if_that_is_unambiguous() {
    let format_document =
        |counts: &[u32]| counts.iter().map(|count| format!("- {{resource: a, count: {count}}}\n")).collect::<String>();
    let old_document = format_document(&[1, 2]);
    assert_eq!(format_diff(&old_document, &format_document(&[3, 1])), [r#"~ flow "a": count 2 -> 3"#]);
    for new_counts in [&[3][..], &[3, 4]] {
        let changes = format_diff(&old_document, &format_document(new_counts));
        assert_eq!(changes.len(), 2 + new_counts.len(), "{changes:?}");
    }
    assert_eq!(
        format_diff(&old_document, &old_document.replace("2}", "2, controlBehavior: 2}")),
        [r#"~ flow "a" (count 2): controlBehavior 0 -> 2"#]
    );
}

#[test]
fn one_changed_list_item_is_one_change() {
    let items: String = (0..60).map(|index| format!("{{object: v{index}, count: 5}}, ")).collect();
    let document = format!("- {{resource: a, paramIdx: 0, count: 1, paramFlowItemList: [{items}]}}");
    let title = r#"~ param-flow "a" (argument 0, count 1)"#;
    assert_eq!(
        format_diff(&document, &document.replace("v7, count: 5", "v7, count: 9")),
        [format!(r#"{title}: paramFlowItemList["v7"].count 5 -> 9"#)]
    );
    let removal = format_diff(&document, &document.replace("{object: v7, count: 5}, ", "")).join("\n");
    assert!(
        removal.contains("paramFlowItemList - {") && removal.contains("v7") && !removal.contains("v8"),
        "{removal}"
    );

    let document = "authority: [{resource: a, strategy: 1, limitApp: 'x,y,z'}]";
    assert_eq!(
        format_diff(document, &document.replace("x,y,z", "w,x,z")),
        [r#"~ authority "a" (black list): limitApp + "w", limitApp - "y""#]
    );
}
