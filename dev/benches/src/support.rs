//! Helpers that several groups share.

use std::pin::pin;
use std::process::Command;
use std::task::{Context, Poll, Waker};

use tokio::runtime::Runtime;

/// A limit that is checked on every call but never reached.
pub(crate) const HIGH_LIMIT: u32 = 1_000_000_000;

/// Polls `future` once and returns its output. Panics if it is pending.
#[inline]
pub(crate) fn poll_once<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("a benchmarked future was not ready on its first poll"),
    }
}

pub(crate) fn build_current_thread_runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// Builds a command that executes this program again, to run the child task that `variable` selects.
pub(crate) fn build_child_command(variable: &str, value: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(variable, value);
    command
}
