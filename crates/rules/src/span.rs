//! Byte ranges in a document.

use std::ops::Range;

/// A range of bytes in a document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span(core::range::Range<u32>);

impl Span {
    pub(crate) fn new(range: Range<usize>) -> Self {
        // The offsets fit in `u32`, because documents are far smaller than 4 GiB.
        Self((range.start as u32..range.end as u32).into())
    }

    pub(crate) fn empty_at(offset: usize) -> Self {
        Self::new(offset..offset)
    }

    /// Returns the span from the start of `self` to the end of `last`.
    pub(crate) fn extend_to(self, last: Self) -> Self {
        Self::new(self.start()..last.end().max(self.start()))
    }

    /// Returns the empty span at the start of `self`.
    pub(crate) fn collapse_to_start(self) -> Self {
        Self::empty_at(self.start())
    }

    pub(crate) fn start(self) -> usize {
        self.0.start as usize
    }

    pub(crate) fn end(self) -> usize {
        self.0.end as usize
    }

    /// Returns the byte offsets, as a range that can index the document's text.
    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }
}
