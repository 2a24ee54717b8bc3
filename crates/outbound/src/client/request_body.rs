//! The request body that the inner client receives.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tower::BoxError;

use super::replay_buffer::ReplayReader;
use super::transport::SendMode;

/// The body of a request that a [`Balanced`](crate::Balanced) client sends.
///
/// If the request may be retried, up to 1 MiB of the body is recorded while it is sent, so that a retry can replay it.
pub struct ClientBody<B> {
    source: BodySource<B>,
}

enum BodySource<B> {
    Empty,
    Unrecorded(B),
    Recorded(ReplayReader<B>),
}

impl<B: Body> ClientBody<B> {
    #[inline]
    pub(super) fn new(body: B) -> Self {
        Self { source: if body.is_end_stream() { BodySource::Empty } else { BodySource::Unrecorded(body) } }
    }

    /// Returns the body for one attempt. With `SendMode::Replayable`, `self` can be rewound afterwards.
    #[inline]
    pub(super) fn take_for_attempt(&mut self, mode: SendMode) -> Self {
        let source = match std::mem::replace(&mut self.source, BodySource::Empty) {
            BodySource::Unrecorded(body) if mode == SendMode::Replayable => {
                BodySource::Recorded(ReplayReader::new(body))
            }
            source => source,
        };
        if let BodySource::Recorded(reader) = &source {
            self.source = BodySource::Recorded(reader.clone_at_start());
        }
        Self { source }
    }

    /// Revokes the previous attempt's access to the body. Returns `false` if the sent frames are no longer recorded.
    pub(super) fn rewind(&mut self) -> bool {
        match &mut self.source {
            BodySource::Recorded(reader) => reader.claim_buffer(),
            BodySource::Empty | BodySource::Unrecorded(_) => true,
        }
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin> Body for ClientBody<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match &mut self.get_mut().source {
            BodySource::Empty => Poll::Ready(None),
            BodySource::Unrecorded(body) => Pin::new(body).poll_frame(context).map_err(Into::into),
            BodySource::Recorded(reader) => Pin::new(reader).poll_frame(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            BodySource::Empty => true,
            BodySource::Unrecorded(body) => body.is_end_stream(),
            BodySource::Recorded(reader) => reader.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            BodySource::Empty => SizeHint::with_exact(0),
            BodySource::Unrecorded(body) => body.size_hint(),
            BodySource::Recorded(reader) => reader.size_hint(),
        }
    }
}

impl<B> fmt::Debug for ClientBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBody").finish_non_exhaustive()
    }
}
