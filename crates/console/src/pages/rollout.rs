//! The page that shows which instances run the stored revisions, and why the others do not.

use maud::{Html, html};
use tidegate_admin::report::InstanceHealth;

use crate::clock::get_epoch_second;
use crate::document::Document;
use crate::page_error::PageResult;
use crate::report_store::{ReportStore, ReportedInstance};
use crate::request_context::RequestContext;
use crate::view::components::render_heading;
use crate::view::layout::{Tab, render_layout};
use crate::view::pagination::Pagination;
use crate::view::search::{SearchFilter, render_no_matches, render_search_form};
use crate::view::status::{render_no_instances, render_revision, render_rollout_progress, render_state_badge};

struct InstanceRow<'a> {
    name: &'a str,
    instance: &'a ReportedInstance,
    mismatches: Vec<RevisionMismatch<'a>>,
}

/// A binding whose stored revision an instance does not run.
struct RevisionMismatch<'a> {
    binding_name: &'a str,
    reason: Html,
}

pub(crate) fn render_rollout_page(context: &RequestContext) -> PageResult {
    let app = context.require_app()?;
    let documents = app.list_documents();
    let mut reports = app.reports.lock();
    reports.evict_expired();
    let rows = collect_rows(context, &documents, &reports);
    let pagination = Pagination::new(context, rows.len());
    let title = context.select_text("Roll-out", "发布进度");
    let subtitle =
        context.select_text("Who is running what, as the instances report it.", "各实例正在运行的版本，以其上报为准。");
    let content = html! {
        (render_heading(title, subtitle, html! {}))
        @if context.get_param("stored").is_some() {
            p.note.good role="status" { (context.select_text("Your change is stored.", "修改已保存。")) }
        }
        div #progress.cards data-live {
            @for document in &documents { (render_progress_card(context, document, &reports)) }
        }
        (render_search_form(context, context.select_text("Instance", "实例"), html! {}))
        div #instances data-live {
            @if reports.instances.is_empty() {
                (render_no_instances(context))
            } @else if rows.is_empty() {
                (render_no_matches(context))
            } @else {
                (render_instance_table(context, &rows[pagination.row_range()]))
                (pagination.render_pager(context))
            }
        }
    };
    Ok(render_layout(context, Tab::Rollout, title, content))
}

/// Returns a row for each instance that matches the search. Active instances come first, and among them those with a
/// mismatch or a cluster error.
fn collect_rows<'a>(
    context: &RequestContext,
    documents: &'a [Document<'_>],
    reports: &'a ReportStore,
) -> Vec<InstanceRow<'a>> {
    let search = SearchFilter::from_context(context);
    let mut rows = Vec::new();
    for (name, instance) in reports.instances.iter().filter(|(name, _)| search.matches(&[name])) {
        let mut mismatches = Vec::new();
        for document in documents {
            if let Some(reason) = render_mismatch_reason(context, document, &instance.health) {
                mismatches.push(RevisionMismatch { binding_name: document.name(), reason });
            }
        }
        rows.push(InstanceRow { name, instance, mismatches });
    }
    rows.sort_by_key(|row| {
        let is_healthy = row.mismatches.is_empty() && row.instance.health.cluster_error.is_none();
        (!row.instance.is_active(), is_healthy)
    });
    rows
}

/// Renders why an instance does not run the stored revision of `document`. Returns `None` if it runs that revision
/// and reports no error.
fn render_mismatch_reason(context: &RequestContext, document: &Document<'_>, health: &InstanceHealth) -> Option<Html> {
    let Some(report) = health.binding(document.name()) else {
        return Some(html! { span.badge.warn { (context.select_text("Not in its settings", "其配置中没有此绑定")) } });
    };
    if report.revision.as_deref() == document.stored_revision() && report.error.is_none() {
        return None;
    }
    let is_same_source = report.source == document.status.source || document.binding.is_local();
    Some(html! {
        @match report.state.as_str() {
            "applied" if is_same_source => span.badge.warn { (context.select_text("Lagging", "落后")) },
            "applied" => {
                span.badge.warn { (context.select_text("Lagging, at another address", "落后，且地址不同")) }
                " " (report.source)
            },
            "invalid" | "empty" => span.badge.bad { (context.select_text("Rejected", "已拒绝")) },
            "missing" => span.badge.warn { (context.select_text("Finds no document", "找不到文档")) },
            _ => span.badge.bad { (context.select_text("Cannot read the store", "无法读取存储")) },
        }
        " " span.muted { (context.select_text("runs ", "正在运行 ")) }
        (render_revision(report.revision.as_deref()))
        @if report.from_snapshot { span.muted { (context.select_text(" from its snapshot", "（来自快照）")) } }
        @if let Some(error) = &report.error { span.why { (error) } }
    })
}

fn render_progress_card(context: &RequestContext, document: &Document<'_>, reports: &ReportStore) -> Html {
    html! {
        section.card {
            h2 {
                (document.name())
                " " (render_state_badge(context, &document.status))
                " " (render_revision(document.stored_revision()))
            }
            p { (render_rollout_progress(context, document, reports)) }
        }
    }
}

fn render_instance_table(context: &RequestContext, rows: &[InstanceRow<'_>]) -> Html {
    html! {
        div.card.table {
            table {
                thead {
                    tr {
                        th { (context.select_text("Instance", "实例")) }
                        th { (context.select_text("State", "状态")) }
                    }
                }
                tbody {
                    @for row in rows {
                        tr {
                            td.name { (row.name) }
                            td { (render_instance_state(context, row)) }
                        }
                    }
                }
            }
        }
    }
}

fn render_instance_state(context: &RequestContext, row: &InstanceRow<'_>) -> Html {
    if !row.instance.is_active() {
        let inactive_seconds = get_epoch_second().saturating_sub(row.instance.last_report_second);
        let label = context.select_text(
            format!("Silent for {inactive_seconds} s, and not counted"),
            format!("已 {inactive_seconds} 秒未上报，不计入"),
        );
        return html! { span.badge { (label) } };
    }
    html! {
        @if row.mismatches.is_empty() { span.badge.good { (context.select_text("Up to date", "已是最新")) } }
        @for mismatch in &row.mismatches { div { strong { (mismatch.binding_name) } " " (mismatch.reason) } }
        @if let Some(error) = &row.instance.health.cluster_error {
            div {
                span.badge.warn { (context.select_text("Limits are not shared", "集群限流不可用")) }
                span.why { (error) }
            }
        }
    }
}
