//! The differences between two documents, as rule changes and as text.

use std::collections::HashSet;
use std::time::Duration;

use maud::{Html, html};
use similar::{ChangeTag, TextDiff};
use tidegate_rules::{Change, Rule};

use super::components::{render_omitted_count, truncate_text};
use super::rules::{get_kind_title, get_rule_name, render_detail, render_rule_summary};
use crate::forms::details::{FieldDetail, describe_rule};
use crate::request_context::RequestContext;

const MAX_CHANGE_ROWS: usize = 200;
const MAX_DIFF_LINES: usize = 1000;
const MAX_DIFF_LINE_BYTES: usize = 2000;
const DIFF_CONTEXT_LINES: usize = 2;
const DIFF_TIMEOUT: Duration = Duration::from_millis(50);

/// The initial state of a collapsible section.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Disclosure {
    Expanded,
    Collapsed,
}

/// Renders `changes` as a table. Removals come first, so that truncating a long list does not hide them.
pub(crate) fn render_changes(context: &RequestContext, changes: &[Change]) -> Html {
    if changes.is_empty() {
        return html! { p.muted { (context.select_text("No rule changes.", "规则没有变化。")) } };
    }
    let mut sorted_changes: Vec<_> = changes.iter().collect();
    sorted_changes.sort_by_key(|change| (change.after().is_some(), change.before().is_none()));
    html! {
        table.changes {
            tbody {
                @for change in sorted_changes.into_iter().take(MAX_CHANGE_ROWS) { (render_change_row(context, change)) }
            }
        }
        (render_omitted_count(context, changes.len().saturating_sub(MAX_CHANGE_ROWS)))
    }
}

fn render_change_row(context: &RequestContext, change: &Change) -> Html {
    html! {
        tr {
            td.tight {
                @match (change.before(), change.after()) {
                    (None, _) => span.badge.good { (context.select_text("Added", "新增")) },
                    (Some(_), None) => span.badge.bad { (context.select_text("Removed", "删除")) },
                    (Some(_), Some(_)) => span.badge.warn { (context.select_text("Changed", "修改")) },
                }
            }
            td.tight { (get_kind_title(context, change.rule())) }
            td.name { (get_rule_name(context, change.rule())) }
            td {
                @if let Change::Replace { old, new } = change {
                    (render_changed_fields(context, old, new))
                } @else {
                    (render_rule_summary(context, change.rule()))
                }
            }
        }
    }
}

/// Renders the fields that differ. The unchanged fields of the summary are included, because they distinguish the
/// rule from others on its resource.
fn render_changed_fields(context: &RequestContext, old_rule: &Rule, new_rule: &Rule) -> Html {
    let details = describe_rule(context, old_rule).into_iter().zip(describe_rule(context, new_rule));
    html! {
        @for (old, new) in details {
            @if old.value != new.value {
                span.detail { span.muted { (old.label) } " " (render_changed_value(&old, &new)) }
                " "
            } @else if old.is_in_summary && old.rows.is_none() {
                (render_detail(&old))
            }
        }
    }
}

/// Renders the old and the new value of a field. Of a list, only the rows that differ are rendered.
fn render_changed_value(old: &FieldDetail, new: &FieldDetail) -> Html {
    let (old_text, new_text) = match (&old.rows, &new.rows) {
        (Some(old_rows), Some(new_rows)) => (subtract_rows(old_rows, new_rows), subtract_rows(new_rows, old_rows)),
        _ => Default::default(),
    };
    match (old_text.is_empty(), new_text.is_empty()) {
        (true, true) => html! { del { (old.value) } " → " ins { (new.value) } },
        (true, false) => html! { ins { "+ " (new_text) } },
        (false, true) => html! { del { "− " (old_text) } },
        (false, false) => html! { del { (old_text) } " → " ins { (new_text) } },
    }
}

fn subtract_rows(rows: &[String], excluded_rows: &[String]) -> String {
    let excluded_rows: HashSet<_> = excluded_rows.iter().collect();
    rows.iter().filter(|row| !excluded_rows.contains(row)).map(String::as_str).collect::<Vec<_>>().join("; ")
}

/// Renders the line diff from `old_body` to `new_body`, or nothing if the user may not read stored text.
pub(crate) fn render_text_diff(
    context: &RequestContext,
    old_body: &[u8],
    new_body: &[u8],
    disclosure: Disclosure,
) -> Html {
    if !context.can_read_stored_text() {
        return html! {};
    }
    let old_text = String::from_utf8_lossy(old_body);
    let new_text = String::from_utf8_lossy(new_body);
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&*old_text, &*new_text);
    // `None` is the separator between two hunks.
    let mut lines = Vec::new();
    for (index, hunk) in diff.grouped_ops(DIFF_CONTEXT_LINES).iter().enumerate() {
        if index > 0 {
            lines.push(None);
        }
        lines.extend(hunk.iter().flat_map(|operation| diff.iter_changes(operation)).map(Some));
    }
    html! {
        details open[disclosure == Disclosure::Expanded] {
            summary { (context.select_text("Changes to the text", "文本差异")) }
            pre.diff {
                @for line in lines.iter().take(MAX_DIFF_LINES) {
                    @match line {
                        Some(line) => (render_diff_line(line.tag(), line.value())),
                        None => (render_diff_line(ChangeTag::Equal, "⋯")),
                    }
                }
            }
            (render_omitted_count(context, lines.len().saturating_sub(MAX_DIFF_LINES)))
        }
    }
}

fn render_diff_line(tag: ChangeTag, line: &str) -> Html {
    let text = truncate_text(line.trim_end(), MAX_DIFF_LINE_BYTES);
    match tag {
        ChangeTag::Insert => html! { ins { "+ " (text) } },
        ChangeTag::Delete => html! { del { "− " (text) } },
        ChangeTag::Equal => html! { span { "  " (text) } },
    }
}
