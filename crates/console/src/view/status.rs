//! Components for the status of bindings and instances.

use maud::{Html, html};
use tidegate_admin::report::InstanceHealth;
use tidegate_datasource_core::{Binding, BindingStatus, State};

use super::components::{render_empty_state, truncate_text};
use crate::document::Document;
use crate::report_store::ReportStore;
use crate::request_context::RequestContext;

/// The length of a revision's prefix that is shown. It is enough to distinguish revisions.
const REVISION_PREFIX_BYTES: usize = 10;

pub(crate) fn render_state_badge(context: &RequestContext, status: &BindingStatus) -> Html {
    let state = status.state;
    let (class, label) = match state {
        State::Applied => ("good", context.select_text("Valid", "正常")),
        State::Invalid => ("bad", context.select_text("Invalid", "非法")),
        State::Empty => ("warn", context.select_text("Empty", "为空")),
        State::Missing => ("warn", context.select_text("Missing", "不存在")),
        State::Denied => ("bad", context.select_text("Denied", "无权访问")),
        State::Unreachable => ("bad", context.select_text("Unreachable", "无法连接")),
        _ => ("warn", state.name()),
    };
    html! {
        span.badge.(class) { (label) }
        @if let Some(name) = &status.gray_release {
            " " span.badge.warn { (context.select_text("Gray release", "灰度发布")) ": " (name) }
        }
    }
}

/// Renders the name of `binding`, with a badge if it is a shadow binding.
pub(crate) fn render_binding_name(context: &RequestContext, binding: &Binding) -> Html {
    html! {
        (binding.name())
        @if binding.is_shadow() { " " span.badge { (context.select_text("Shadow", "影子")) } }
    }
}

/// Renders a warning for each document in an error state, for a page that does not show the states of bindings.
pub(crate) fn render_document_warnings<'a>(
    context: &RequestContext,
    documents: impl IntoIterator<Item = &'a Document<'a>>,
) -> Html {
    html! {
        @for document in documents.into_iter().filter(|document| !document.is_applied_or_missing()) {
            p.note.warn {
                a href=(context.build_link("/", &[])) { (document.name()) }
                " " (render_state_badge(context, &document.status)) " "
                (context.select_text(
                    "Shown are its last valid rules, as far as the console has seen them.",
                    "以下是控制台见过的上一份正确的规则。",
                ))
            }
        }
    }
}

/// Renders the prefix of `revision`, with the complete revision as its tooltip.
pub(crate) fn render_revision(revision: Option<&str>) -> Html {
    html! {
        code title=[revision] {
            @if let Some(revision) = revision { "rev " (truncate_text(revision, REVISION_PREFIX_BYTES)) } @else { "–" }
        }
    }
}

/// Renders a progress bar and the number of active instances that run the stored revision of `document`.
pub(crate) fn render_rollout_progress(
    context: &RequestContext,
    document: &Document<'_>,
    reports: &ReportStore,
) -> Html {
    let stored_revision = document.stored_revision();
    let runs_stored_revision = |health: &InstanceHealth| {
        stored_revision.is_some()
            && health.binding(document.name()).is_some_and(|binding| binding.revision.as_deref() == stored_revision)
    };
    let updated_count = reports.iter_active_instances().filter(|health| runs_stored_revision(health)).count();
    let instance_count = reports.count_active_instances();
    html! {
        @if instance_count == 0 {
            span.muted { (context.select_text("No instance is reporting", "没有实例在上报")) }
        } @else {
            span.progress.(if updated_count == instance_count { "good" } else { "warn" }) {
                progress value=(updated_count) max=(instance_count) aria-hidden="true" {}
                (context.select_text(
                    format!("{updated_count} of {instance_count} instances run this revision"),
                    format!("{instance_count} 个实例中有 {updated_count} 个运行此版本"),
                ))
            }
        }
    }
}

/// Renders the instructions that replace a list of reported data while no instance reports.
pub(crate) fn render_no_instances(context: &RequestContext) -> Html {
    let instructions = html! {
        p {
            (context.select_text(
                "Add this to the service's settings. It needs no open port.",
                "在服务的配置中加入下面这一行，服务无需开放端口。",
            ))
        }
        pre { "transport: { console: \"HOST:PORT\" }" }
        p {
            (context.select_text(
                "On another machine, it also needs the token for reports, in console-token.",
                "服务在其他机器上时，还需在 console-token 中填写上报令牌。",
            ))
        }
    };
    render_empty_state(context.select_text("No instance is reporting", "没有实例在上报"), instructions)
}
