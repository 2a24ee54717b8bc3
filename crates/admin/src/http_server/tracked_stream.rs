//! A socket that records the progress of its transfers.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::activity::{Activity, Phase};

pub(super) struct TrackedStream<'a> {
    pub(super) stream: Pin<&'a mut TcpStream>,
    pub(super) activity: &'a Activity,
}

impl AsyncRead for TrackedStream<'_> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let initial_length = buffer.filled().len();
        ready!(self.stream.as_mut().poll_read(cx, buffer))?;
        self.activity.record_transfer(Phase::ReadingBody, buffer.filled().len() - initial_length);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for TrackedStream<'_> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let byte_count = ready!(self.stream.as_mut().poll_write(cx, bytes))?;
        self.activity.record_transfer(Phase::WritingResponse, byte_count);
        Poll::Ready(Ok(byte_count))
    }

    /// hyper flushes after it has written all buffered output, which ends a response whose body is in memory.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.activity.finish_phase(Phase::WritingResponse, Phase::Idle);
        self.stream.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.as_mut().poll_shutdown(cx)
    }
}
