//! Records a request body's frames while they are sent, so that a retry can replay them and streaming still works.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use parking_lot::Mutex;
use tower::BoxError;

/// A body is not replayed after more than this many bytes of it have been sent.
const MAX_RECORDED_BYTES: usize = 1 << 20;

/// One attempt's read position in a shared replay buffer.
pub(super) struct ReplayReader<B> {
    buffer: Arc<Mutex<ReplayBuffer<B>>>,
    attempt_number: u32,
    /// A `u32` keeps `ClientBody` small. Recording stops long before the index saturates.
    next_frame_index: u32,
    sent_bytes: u64,
}

struct ReplayBuffer<B> {
    body: B,
    initial_size_hint: SizeHint,
    /// `None` after `MAX_RECORDED_BYTES` was exceeded or the body returned an error.
    frames: Option<Vec<RecordedFrame>>,
    recorded_bytes: usize,
    has_ended: bool,
    /// The only attempt that may read. An earlier attempt may still be running.
    active_attempt_number: u32,
}

/// A frame that can be cloned, unlike `Frame`.
#[derive(Clone)]
enum RecordedFrame {
    Data(Bytes),
    Trailers(HeaderMap),
}

impl<B: Body> ReplayReader<B> {
    pub(super) fn new(body: B) -> Self {
        let buffer = ReplayBuffer {
            initial_size_hint: body.size_hint(),
            body,
            frames: Some(Vec::new()),
            recorded_bytes: 0,
            has_ended: false,
            active_attempt_number: 0,
        };
        Self { buffer: Arc::new(Mutex::new(buffer)), attempt_number: 0, next_frame_index: 0, sent_bytes: 0 }
    }

    /// Creates another reader of the same buffer, positioned at the first frame.
    pub(super) fn clone_at_start(&self) -> Self {
        Self {
            buffer: Arc::clone(&self.buffer),
            attempt_number: self.attempt_number,
            next_frame_index: 0,
            sent_bytes: 0,
        }
    }

    /// Invalidates the readers of earlier attempts. If the sent frames are no longer recorded, it only returns `false`.
    pub(super) fn claim_buffer(&mut self) -> bool {
        let mut buffer = self.buffer.lock();
        if buffer.frames.is_none() {
            return false;
        }
        buffer.active_attempt_number += 1;
        self.attempt_number = buffer.active_attempt_number;
        true
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Unpin> Body for ReplayReader<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.get_mut();
        let mut buffer = this.buffer.lock();
        if this.attempt_number != buffer.active_attempt_number {
            return Poll::Ready(Some(Err("the request body was transferred to a retry".into())));
        }
        let frame = match buffer.get_frame(this.next_frame_index) {
            Some(frame) => frame.clone(),
            None if buffer.has_ended => return Poll::Ready(None),
            None => match ready!(Pin::new(&mut buffer.body).poll_frame(context)) {
                Some(Ok(frame)) => buffer.record_frame(frame),
                Some(Err(error)) => {
                    buffer.frames = None;
                    return Poll::Ready(Some(Err(error.into())));
                }
                None => {
                    buffer.has_ended = true;
                    return Poll::Ready(None);
                }
            },
        };
        this.next_frame_index = this.next_frame_index.saturating_add(1);
        this.sent_bytes += frame.data_len() as u64;
        Poll::Ready(Some(Ok(frame.into_frame())))
    }

    fn is_end_stream(&self) -> bool {
        let buffer = self.buffer.lock();
        let is_active = self.attempt_number == buffer.active_attempt_number;
        let is_replaying = buffer.get_frame(self.next_frame_index).is_some();
        is_active && !is_replaying && (buffer.has_ended || buffer.body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match self.buffer.lock().initial_size_hint.exact() {
            Some(total_bytes) => SizeHint::with_exact(total_bytes.saturating_sub(self.sent_bytes)),
            None => SizeHint::new(),
        }
    }
}

impl<B> ReplayBuffer<B> {
    fn get_frame(&self, index: u32) -> Option<&RecordedFrame> {
        self.frames.as_ref()?.get(index as usize)
    }

    fn record_frame(&mut self, frame: Frame<Bytes>) -> RecordedFrame {
        let frame = RecordedFrame::from_frame(frame);
        self.recorded_bytes += frame.data_len().max(size_of::<RecordedFrame>());
        if self.recorded_bytes > MAX_RECORDED_BYTES {
            self.frames = None;
        }
        if let Some(frames) = &mut self.frames {
            frames.push(frame.clone());
        }
        frame
    }
}

impl RecordedFrame {
    fn from_frame(frame: Frame<Bytes>) -> Self {
        match frame.into_data() {
            Ok(data) => Self::Data(data),
            Err(frame) => Self::Trailers(frame.into_trailers().unwrap_or_default()),
        }
    }

    fn into_frame(self) -> Frame<Bytes> {
        match self {
            Self::Data(data) => Frame::data(data),
            Self::Trailers(trailers) => Frame::trailers(trailers),
        }
    }

    fn data_len(&self) -> usize {
        match self {
            Self::Data(data) => data.len(),
            Self::Trailers(_) => 0,
        }
    }
}
