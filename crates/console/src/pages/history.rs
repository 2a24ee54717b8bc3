//! The page that lists the observed revisions.

use maud::{Html, html};

use super::revision::{render_author, render_rollback_control};
use crate::document::Document;
use crate::history::entry::{ChangeCounts, HistoryEntry};
use crate::page_error::PageResult;
use crate::request_context::RequestContext;
use crate::view::components::{render_empty_state, render_heading, render_time, truncate_text};
use crate::view::layout::{Tab, render_layout};
use crate::view::pagination::Pagination;
use crate::view::status::render_revision;

const MAX_SUMMARY_BYTES: usize = 120;

pub(crate) fn render_history_page(context: &RequestContext) -> PageResult {
    let app = context.require_app()?;
    let history = &context.state.history;
    let binding_name = context.get_param("binding");
    let documents = app.list_documents();
    let pagination = Pagination::new(context, history.count_entries(&app.name, binding_name)?);
    let entries = history.list_entries(&app.name, binding_name, pagination.row_range())?;
    let title = context.select_text("History", "历史");
    let subtitle = context.select_text(
        "Every revision that the console has seen, wherever it was made.",
        "控制台见过的每个版本，无论是在哪里修改的。",
    );
    let content = html! {
        (render_heading(title, subtitle, render_binding_filter(context, &documents)))
        div #history data-live {
            @if entries.is_empty() {
                (render_no_revisions(context))
            } @else {
                (render_entry_table(context, &documents, &entries))
                (pagination.render_pager(context))
            }
        }
    };
    Ok(render_layout(context, Tab::History, title, content))
}

fn render_binding_filter(context: &RequestContext, documents: &[Document<'_>]) -> Html {
    let render_link = |binding_name: Option<&str>| {
        let link = context.build_link("/history", &[("binding", binding_name.unwrap_or_default())]);
        let is_selected = binding_name == context.get_param("binding");
        html! {
            a.button href=(link) aria-current=[is_selected.then_some("true")] {
                (binding_name.unwrap_or(context.select_text("All", "全部")))
            }
        }
    };
    html! {
        span.spans {
            (render_link(None))
            @for document in documents { (render_link(Some(document.name()))) }
        }
    }
}

fn render_no_revisions(context: &RequestContext) -> Html {
    let message = context.select_text(
        "The first appears as soon as a store has a document.",
        "存储中一有文档，这里就会出现第一个版本。",
    );
    render_empty_state(context.select_text("No revisions yet", "还没有版本"), html! { p { (message) } })
}

fn render_entry_table(context: &RequestContext, documents: &[Document<'_>], entries: &[HistoryEntry]) -> Html {
    html! {
        div.card.table {
            table {
                thead {
                    tr {
                        th { (context.select_text("Seen", "时间")) }
                        th { (context.select_text("Binding", "绑定")) }
                        th { (context.select_text("Revision", "版本")) }
                        th { (context.select_text("Author", "修改人")) }
                        th { (context.select_text("Changes", "变更")) }
                        td {}
                    }
                }
                tbody { @for entry in entries { (render_entry_row(context, documents, entry)) } }
            }
        }
    }
}

fn render_entry_row(context: &RequestContext, documents: &[Document<'_>], entry: &HistoryEntry) -> Html {
    let revision_link = context.build_link("/revision", &[("id", &entry.id.to_string())]);
    html! {
        tr {
            td.tight { a href=(revision_link) { (render_time(entry.observed_at)) } }
            td.tight { (entry.binding_name) }
            td.tight { (render_revision(entry.revision.as_deref())) }
            td.tight { (render_author(context, entry)) }
            td { (render_change_summary(context, entry)) }
            td.tight { (render_rollback_control(context, documents, entry, "small")) }
        }
    }
}

fn render_change_summary(context: &RequestContext, entry: &HistoryEntry) -> Html {
    let counts = &entry.change_counts;
    html! {
        @if entry.revision.is_none() {
            span.badge.bad { (context.select_text("Deleted", "已删除")) }
        } @else if !entry.is_valid {
            span.badge.bad { (context.select_text("Invalid", "非法")) }
        } @else if *counts == ChangeCounts::default() {
            span.muted { (context.select_text("No rule changes", "规则没有变化")) }
        }
        (render_count_badge(counts.added, "good", context.select_text("added", "条新增")))
        (render_count_badge(counts.changed, "warn", context.select_text("changed", "条修改")))
        (render_count_badge(counts.removed, "bad", context.select_text("removed", "条删除")))
        span.muted { (truncate_text(&entry.summary, MAX_SUMMARY_BYTES)) }
    }
}

fn render_count_badge(count: u32, class: &str, label: &str) -> Html {
    html! { @if count > 0 { span.badge.(class) { (count) " " (label) } " " } }
}
