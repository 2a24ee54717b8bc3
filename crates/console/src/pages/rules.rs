//! The page that shows the status of each binding, and lists the rules.

use maud::{Html, html};
use tidegate_datasource_core::State;
use tidegate_rules::Code;

use crate::app::App;
use crate::document::{Document, DocumentRule, iter_document_rules};
use crate::page_error::PageResult;
use crate::report_store::ReportStore;
use crate::request_context::RequestContext;
use crate::view::components::{render_empty_state, render_heading, truncate_text};
use crate::view::layout::{Tab, render_layout};
use crate::view::pagination::Pagination;
use crate::view::rules::{get_kind_title, get_rule_name, render_rule_table};
use crate::view::search::{SearchFilter, render_no_matches, render_search_form};
use crate::view::status::{render_binding_name, render_revision, render_rollout_progress, render_state_badge};

const MAX_ERROR_BYTES: usize = 200;

pub(crate) fn render_rules_page(context: &RequestContext) -> PageResult {
    let app = context.require_app()?;
    let documents = app.list_documents();
    let title = context.select_text("Rules", "规则");
    let subtitle = context.select_text("As they are in the stores.", "以存储中的内容为准。");
    let content = html! {
        (render_heading(title, subtitle, render_add_button(context, &documents)))
        (render_binding_cards(context, app, &documents))
        @if documents.is_empty() {
            (render_no_bindings(context))
        } @else if documents.iter().all(|document| document.rules.is_empty()) {
            (render_no_rules(context, &documents))
        } @else {
            (render_rule_list(context, &documents))
        }
    };
    Ok(render_layout(context, Tab::Rules, title, content))
}

fn render_add_button(context: &RequestContext, documents: &[Document<'_>]) -> Html {
    let binding_name = context.get_param("binding").unwrap_or_default();
    html! {
        @if documents.iter().any(|document| context.can_edit_document(document)) {
            a.button.primary href=(context.build_link("/new", &[("binding", binding_name)])) {
                (context.select_text("Add a rule", "添加规则"))
            }
        }
    }
}

fn render_no_bindings(context: &RequestContext) -> Html {
    let message = context.select_text(
        "Add a datasource to its settings, and start the console again.",
        "请在其配置中添加 datasource，然后重启控制台。",
    );
    render_empty_state(context.select_text("This app has no bindings", "该应用没有绑定"), html! { p { (message) } })
}

fn render_no_rules(context: &RequestContext, documents: &[Document<'_>]) -> Html {
    let message = if documents.iter().all(Document::is_applied_or_missing) {
        context.select_text("Every call passes.", "所有调用都会通过。")
    } else {
        context.select_text(
            "Instances may run rules that the console has not seen.",
            "各实例可能正在运行控制台未见过的规则。",
        )
    };
    let content = html! { p { (message) } (render_add_button(context, documents)) };
    render_empty_state(context.select_text("No rules yet", "还没有规则"), content)
}

/// Renders the search form, and one page of the rules that match it.
fn render_rule_list(context: &RequestContext, documents: &[Document<'_>]) -> Html {
    let search = SearchFilter::from_context(context);
    let selected_documents = documents.iter().filter(|document| context.matches_binding_filter(document));
    let rules: Vec<_> = iter_document_rules(selected_documents)
        .filter(|DocumentRule { rule, .. }| {
            search.matches(&[get_rule_name(context, rule), rule.kind(), get_kind_title(context, rule)])
        })
        .collect();
    let pagination = Pagination::new(context, rules.len());
    let binding_filter = html! {
        select name="binding" aria-label=(context.select_text("Binding", "绑定")) {
            option value="" { (context.select_text("All bindings", "全部绑定")) }
            @for document in documents {
                option value=(document.name()) selected[context.get_param("binding") == Some(document.name())] {
                    (document.name())
                }
            }
        }
    };
    html! {
        (render_search_form(context, context.select_text("Resource or type", "资源或类型"), binding_filter))
        div #rules data-live {
            @if rules.is_empty() {
                (render_no_matches(context))
            } @else {
                (render_rule_table(context, &rules[pagination.row_range()]))
            }
            (pagination.render_pager(context))
        }
    }
}

fn render_binding_cards(context: &RequestContext, app: &App, documents: &[Document<'_>]) -> Html {
    let reports = app.reports.lock();
    html! {
        div #bindings.cards data-live {
            @for document in documents { (render_binding_card(context, document, &reports)) }
        }
    }
}

fn render_binding_card(context: &RequestContext, document: &Document<'_>, reports: &ReportStore) -> Html {
    let status = &document.status;
    let text_link = context.build_link("/text", &[("binding", document.name())]);
    let history_link = context.build_link("/history", &[("binding", document.name())]);
    let warning_count = status.warnings.iter().filter(|warning| warning.code != Code::Java).count();
    let rule_count = document.rules.len();
    let plural_suffix = if rule_count == 1 { "" } else { "s" };
    let text_link_label = match (context.can_edit_document(document), status.state) {
        (false, _) => context.select_text("View the text", "查看文本"),
        (true, State::Invalid | State::Empty | State::Missing) => context.select_text("Repair", "修复"),
        (true, _) => context.select_text("Edit the text", "编辑文本"),
    };
    html! {
        section.card {
            h2 {
                (render_binding_name(context, document.binding))
                " " (render_state_badge(context, status))
                @if !document.is_writable() { " " span.badge { (context.select_text("Read-only", "只读")) } }
            }
            p.source.muted title=(status.source) { (status.source) }
            p {
                (context.select_text(format!("{rule_count} rule{plural_suffix}"), format!("{rule_count} 条规则")))
                " · " (render_revision(document.stored_revision()))
                @if warning_count > 0 {
                    " · "
                    a href=(text_link) {
                        (context.select_text(format!("Warnings: {warning_count}"), format!("{warning_count} 条警告")))
                    }
                }
            }
            @if let Some(error) = &status.error {
                p.fault { (truncate_text(error, MAX_ERROR_BYTES)) }
                p.muted {
                    (context.select_text("Instances keep their last valid rules.", "各实例沿用上一份正确的规则。"))
                }
            }
            p {
                a.quiet href=(context.build_link("/rollout", &[])) {
                    (render_rollout_progress(context, document, reports))
                }
            }
            p.links {
                a href=(text_link) { (text_link_label) }
                a href=(history_link) { (context.select_text("History", "历史")) }
            }
        }
    }
}
