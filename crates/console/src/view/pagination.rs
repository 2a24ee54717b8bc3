//! Splits a long list into pages.

use std::ops::Range;

use maud::{Html, html};

use crate::request_context::RequestContext;

const ROWS_PER_PAGE: usize = 50;

/// The page of a list that the `page` parameter selects.
pub(crate) struct Pagination {
    /// The number of the page, starting at 1.
    page_number: usize,
    total_row_count: usize,
}

impl Pagination {
    /// Selects the requested page, or the nearest page if the requested one does not exist.
    pub(crate) fn new(context: &RequestContext, total_row_count: usize) -> Self {
        let requested_number: usize = context.get_param("page").and_then(|number| number.parse().ok()).unwrap_or(1);
        let page_count = total_row_count.div_ceil(ROWS_PER_PAGE).max(1);
        Self { page_number: requested_number.clamp(1, page_count), total_row_count }
    }

    /// Returns the indexes of the rows on the selected page.
    pub(crate) fn row_range(&self) -> Range<usize> {
        let start = (self.page_number - 1) * ROWS_PER_PAGE;
        start..self.total_row_count.min(start + ROWS_PER_PAGE)
    }

    /// Renders the row numbers and the links to the adjacent pages, unless the list has only one page.
    pub(crate) fn render_pager(&self, context: &RequestContext) -> Html {
        let rows = self.row_range();
        let first = rows.start + 1;
        let last = rows.end;
        let total = self.total_row_count;
        let has_previous_page = rows.start > 0;
        let has_next_page = rows.end < total;
        let build_page_link = |page_number: usize| context.build_self_link("page", &page_number.to_string());
        html! {
            @if has_previous_page || has_next_page {
                div.pager {
                    span.muted {
                        (context.select_text(
                            format!("{first}–{last} of {total}"),
                            format!("第 {first}–{last} 条，共 {total} 条"),
                        ))
                    }
                    @if has_previous_page {
                        a.button rel="prev" href=(build_page_link(self.page_number - 1)) {
                            (context.select_text("Previous", "上一页"))
                        }
                    }
                    @if has_next_page {
                        a.button rel="next" href=(build_page_link(self.page_number + 1)) {
                            (context.select_text("Next", "下一页"))
                        }
                    }
                }
            }
        }
    }
}
