//! The error of a page handler.

use axum::http::StatusCode;
use axum::response::Response;

pub(crate) type PageResult = Result<Response, PageError>;

/// The status code and the user-visible message of a request that failed.
pub(crate) struct PageError {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl PageError {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

impl From<rusqlite::Error> for PageError {
    fn from(error: rusqlite::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("history.sqlite: {error}"))
    }
}
