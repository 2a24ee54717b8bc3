//! The response body that the caller receives.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{Either, Full};
use pin_project_lite::pin_project;
use tower::BoxError;

pin_project! {
    /// The body of a [`Balanced`](crate::Balanced) client's response: either the inner client's body `B`, or the
    /// fallback's body.
    #[derive(Clone, Debug)]
    pub struct BalancedBody<B> {
        #[pin]
        source: Either<B, Full<Bytes>>,
    }
}

impl<B> BalancedBody<B> {
    #[inline]
    pub(super) fn from_inner(body: B) -> Self {
        Self { source: Either::Left(body) }
    }

    pub(super) fn from_fallback(data: Bytes) -> Self {
        Self { source: Either::Right(Full::new(data)) }
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Body for BalancedBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    #[inline]
    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        self.project().source.poll_frame(context)
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        self.source.is_end_stream()
    }

    #[inline]
    fn size_hint(&self) -> SizeHint {
        self.source.size_hint()
    }
}
