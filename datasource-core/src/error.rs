//! The errors of requests to a store.

use std::error::Error;
use std::sync::Arc;

/// The reason that a request to a store failed. The message must contain no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// The store denied the credentials, or access to the document.
    #[error("access is denied: {0}")]
    Denied(String),
    /// The store is down, is unreachable over the network, or responded with a server error.
    #[error("the store cannot be reached: {0}")]
    Unreachable(String),
    /// The same as `Unreachable`, with the client library's error as the [`source`](Error::source).
    #[error("the store cannot be reached: {message}")]
    #[non_exhaustive]
    Transport {
        /// The message of the root cause.
        message: String,
        /// The client library's error.
        source: Arc<dyn Error + Send + Sync>,
    },
}

impl SourceError {
    /// Creates a [`Transport`](Self::Transport) error with the message of the root cause of `error`.
    pub fn from_transport_error(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let source: Arc<dyn Error + Send + Sync> = error.into().into();
        Self::Transport { message: describe_root_cause(&*source), source }
    }

    /// Creates an [`Unreachable`](Self::Unreachable) error with the message of the root cause of a borrowed `error`.
    pub fn unreachable(error: &(dyn Error + 'static)) -> Self {
        Self::Unreachable(describe_root_cause(error))
    }

    /// Returns whether the store was unreachable, as opposed to denying the request.
    pub fn is_outage(&self) -> bool {
        !matches!(self, Self::Denied(_))
    }

    /// Returns the cause, without the prefix that `Display` adds.
    pub fn message(&self) -> &str {
        let (Self::Denied(message) | Self::Unreachable(message) | Self::Transport { message, .. }) = self;
        message
    }

    /// Prefixes the message with `context`, such as the step that failed.
    #[must_use]
    pub fn add_context(mut self, context: impl std::fmt::Display) -> Self {
        let (Self::Denied(message) | Self::Unreachable(message) | Self::Transport { message, .. }) = &mut self;
        *message = format!("{context}: {message}");
        self
    }
}

/// Two errors are equal if they display the same text.
impl PartialEq for SourceError {
    fn eq(&self, other: &Self) -> bool {
        self.is_outage() == other.is_outage() && self.message() == other.message()
    }
}

impl Eq for SourceError {}

fn describe_root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// The reason that a write to a store failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The stored revision is not the expected revision, or another writer is replacing it.
    #[error("another writer has changed the document since it was read; review the stored document and retry")]
    Conflict,
    /// The document exceeds the store's size limit, which the field describes. Nothing was written.
    #[error("the document is larger than the store's limit of {0}; split it over several bindings")]
    TooLarge(&'static str),
    /// The store serves this client the gray release that the field names, so an edit would not be based on the formal
    /// document. Nothing was written.
    #[error("this client reads a gray release of the document ({0}); publish or stop that release in the store first")]
    GrayRelease(String),
    /// The store cannot take this write, for the reason in the field. Nothing was written.
    #[error("{0}")]
    Unsupported(String),
    /// The binding has no writable data source.
    #[error("the source is read-only")]
    ReadOnly,
    /// The store denied the write or was unreachable. If it was unreachable, the write may still have been stored.
    #[error(transparent)]
    Source(#[from] SourceError),
}

impl WriteError {
    /// Returns whether the store was unreachable.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Source(error) if error.is_outage())
    }
}
