//! Keeps a request in flight until its response body has been sent.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::{HeaderMap, Method, Response, StatusCode, header};
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

use crate::admission::{InFlightRequest, RequestOutcome};
use crate::config::Config;

pin_project! {
    /// The body of a [`Guarded`](crate::Guarded) service's response.
    ///
    /// The request is in flight until this body ends. Dropping the body earlier cancels the call, unless the
    /// response already counts as a failure.
    pub struct GuardedBody<B> {
        #[pin]
        source: BodySource<B>,
    }
}

pin_project! {
    #[project = BodySourceProjection]
    enum BodySource<B> {
        Inner { #[pin] body: B, tracker: CompletionTracker },
        Blocked { data: Bytes },
    }
}

/// Distinguishes `HEAD` requests, whose response body is never sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MethodKind {
    Head,
    Other,
}

impl MethodKind {
    #[inline]
    pub(super) fn from_method(method: &Method) -> Self {
        if method == Method::HEAD { Self::Head } else { Self::Other }
    }
}

/// Follows a response's frames, and completes the request at the last frame.
struct CompletionTracker {
    request: InFlightRequest,
    config: Arc<Config>,
    status: StatusCode,
    outcome: RequestOutcome,
    /// The bytes that remain of `Content-Length`. After the last of them, hyper drops the body without polling its end.
    remaining_bytes: Option<u64>,
}

impl CompletionTracker {
    #[inline]
    fn record_frame(&mut self, frame: &Frame<Bytes>) {
        if let Some(trailers) = frame.trailers_ref() {
            if self.config.is_failure(self.status, trailers) {
                self.outcome = RequestOutcome::Failure;
            }
            if let Some(policy_guard) = &mut self.request.policy_guard {
                policy_guard.record_response(self.status, trailers);
            }
        }
        if let Some(data) = frame.data_ref()
            && let Some(remaining_bytes) = &mut self.remaining_bytes
        {
            *remaining_bytes = remaining_bytes.saturating_sub(data.len() as u64);
        }
    }

    /// Whether the response ends because its declared length is reached. A gRPC response still has trailers to send.
    #[inline]
    fn is_complete_by_length(&self) -> bool {
        self.remaining_bytes == Some(0) && !self.config.is_grpc
    }

    #[inline]
    fn finish_request(&mut self) {
        self.request.finish_calls(self.outcome);
    }
}

/// A drop before the last frame means that the client has disconnected. That is a cancellation, unless the response
/// is already a failure.
impl Drop for CompletionTracker {
    #[inline]
    fn drop(&mut self) {
        if self.outcome == RequestOutcome::Failure {
            self.finish_request();
        }
    }
}

impl<B: Body> GuardedBody<B> {
    /// Wraps the body of `response`, so that `request` completes when that body ends.
    #[inline]
    pub(super) fn track_response(
        response: Response<B>,
        mut request: InFlightRequest,
        config: Arc<Config>,
        method_kind: MethodKind,
    ) -> Response<Self> {
        let status = response.status();
        let headers = response.headers();
        request.record_response(status, headers, &config);
        let outcome =
            if config.is_failure(status, headers) { RequestOutcome::Failure } else { RequestOutcome::Success };
        let remaining_bytes = response.body().size_hint().exact().or_else(|| parse_content_length(headers));
        let is_body_omitted = method_kind == MethodKind::Head
            || status.is_informational()
            || matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        let mut tracker = CompletionTracker { request, config, status, outcome, remaining_bytes };
        if is_body_omitted || response.body().is_end_stream() || tracker.is_complete_by_length() {
            tracker.finish_request();
        }
        response.map(|body| Self { source: BodySource::Inner { body, tracker } })
    }

    /// Creates the body of the response to a blocked request.
    pub(super) fn from_blocked_data(data: Bytes) -> Self {
        Self { source: BodySource::Blocked { data } }
    }
}

#[inline]
fn parse_content_length(headers: &HeaderMap) -> Option<u64> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

impl<B: Body<Data = Bytes>> Body for GuardedBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    #[inline]
    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let (mut body, tracker) = match self.project().source.project() {
            BodySourceProjection::Inner { body, tracker } => (body, tracker),
            BodySourceProjection::Blocked { data } if data.is_empty() => return Poll::Ready(None),
            BodySourceProjection::Blocked { data } => return Poll::Ready(Some(Ok(Frame::data(std::mem::take(data))))),
        };
        let frame = ready!(body.as_mut().poll_frame(context));
        let is_last = match &frame {
            None => true,
            Some(Err(_)) => {
                tracker.outcome = RequestOutcome::Failure;
                true
            }
            Some(Ok(frame)) => {
                tracker.record_frame(frame);
                frame.is_trailers() || body.is_end_stream() || tracker.is_complete_by_length()
            }
        };
        if is_last {
            tracker.finish_request();
        }
        Poll::Ready(frame)
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        match &self.source {
            BodySource::Inner { body, .. } => body.is_end_stream(),
            BodySource::Blocked { data } => data.is_empty(),
        }
    }

    #[inline]
    fn size_hint(&self) -> SizeHint {
        match &self.source {
            BodySource::Inner { body, .. } => body.size_hint(),
            BodySource::Blocked { data } => SizeHint::with_exact(data.len() as u64),
        }
    }
}

impl<B> fmt::Debug for GuardedBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardedBody").finish_non_exhaustive()
    }
}
