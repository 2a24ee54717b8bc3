//! Text in both of the console's languages.

use crate::request_context::RequestContext;

#[derive(Clone, Copy)]
pub(crate) struct LocalizedText<T = String> {
    pub(super) english: T,
    pub(super) chinese: T,
}

impl<T: AsRef<str>> LocalizedText<T> {
    /// Returns the text for the request's language.
    pub(crate) fn select_text(&self, context: &RequestContext) -> &str {
        context.select_text(&self.english, &self.chinese).as_ref()
    }
}
