//! Reads request headers.

use axum::http::HeaderMap;
use axum::http::header::AsHeaderName;

/// Returns the value of the header `name`, or an empty string if it is missing or is not visible ASCII.
pub(super) fn get_header(headers: &HeaderMap, name: impl AsHeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
