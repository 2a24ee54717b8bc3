//! The page for selecting the kind of a new rule.

use maud::{Html, html};
use tidegate_rules::RuleType;

use super::edit::select_binding;
use crate::document::Document;
use crate::forms::fields::RuleKind;
use crate::forms::schema::list_rule_kinds;
use crate::page_error::PageResult;
use crate::request_context::RequestContext;
use crate::view::components::render_heading;
use crate::view::layout::{Tab, render_layout};

pub(crate) fn render_new_rule_page(context: &RequestContext) -> PageResult {
    context.require_editor()?;
    let mut documents = context.require_app()?.list_documents();
    documents.retain(|document| context.matches_binding_filter(document));
    let (servicecomb_kinds, sentinel_kinds): (Vec<_>, Vec<_>) =
        list_rule_kinds().iter().partition(|kind| kind.rule_type == RuleType::Servicecomb);
    let title = context.select_text("Add a rule", "添加规则");
    let content = html! {
        (render_heading(title, context.get_param("resource").unwrap_or_default(), html! {}))
        (render_kind_section(context, "Sentinel", &sentinel_kinds, &documents))
        (render_kind_section(context, "ServiceComb", &servicecomb_kinds, &documents))
        p.muted {
            (context.select_text(
                "Only the types that a writable binding takes are offered. An invalid or XML document takes none.",
                "只列出可写绑定所接受的类型。非法文档和 XML 文档不接受任何类型。",
            ))
        }
    };
    Ok(render_layout(context, Tab::Rules, title, content))
}

/// Renders a link to the form of each of `kinds` that one of `documents` accepts, or nothing if there is none.
fn render_kind_section(context: &RequestContext, title: &str, kinds: &[&RuleKind], documents: &[Document<'_>]) -> Html {
    let resource = context.get_param("resource").unwrap_or_default();
    let available_kinds: Vec<_> =
        kinds.iter().filter_map(|kind| Some((kind, select_binding(documents.iter(), kind.rule_type)?))).collect();
    html! {
        @if !available_kinds.is_empty() {
            h2.section { (title) }
            div.cards.kinds {
                @for (kind, document) in available_kinds {
                    @let params = [("binding", document.name()), ("kind", kind.name), ("resource", resource)];
                    a.card href=(context.build_link("/rule", &params)) {
                        strong { (kind.title.select_text(context)) }
                        span.muted { (kind.purpose.select_text(context)) }
                    }
                }
            }
        }
    }
}
