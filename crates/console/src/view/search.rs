//! The search form of a list, and the filter that it defines.

use maud::{Html, html};

use super::components::render_empty_state;
use super::edit_form::render_app_input;
use crate::request_context::RequestContext;

/// The search terms in the `q` parameter, in lowercase.
pub(crate) struct SearchFilter {
    terms: Vec<String>,
}

impl SearchFilter {
    pub(crate) fn from_context(context: &RequestContext) -> Self {
        Self { terms: context.get_param("q").unwrap_or_default().split_whitespace().map(str::to_lowercase).collect() }
    }

    /// Returns whether each term occurs in at least one of a row's `texts`, ignoring case.
    pub(crate) fn matches(&self, texts: &[&str]) -> bool {
        self.terms.iter().all(|term| texts.iter().any(|text| text.to_lowercase().contains(term)))
    }
}

pub(crate) fn render_search_form(context: &RequestContext, placeholder: &str, extra_inputs: Html) -> Html {
    html! {
        form.search role="search" action=(context.path) {
            (render_app_input(context))
            input type="search" name="q" value=[context.get_param("q")] placeholder=(placeholder)
                aria-label=(placeholder);
            (extra_inputs)
            button { (context.select_text("Search", "搜索")) }
        }
    }
}

pub(crate) fn render_no_matches(context: &RequestContext) -> Html {
    let reset_link = html! {
        a href=(context.build_link(&context.path, &[])) { (context.select_text("Show everything", "显示全部")) }
    };
    render_empty_state(context.select_text("Nothing matches", "没有匹配项"), reset_link)
}
