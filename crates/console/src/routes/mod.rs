//! HTTP routing, and the checks that a request passes before it reaches a page.

mod body;
mod cookies;
mod dispatch;
mod headers;
mod page_handler;
mod report_handler;
pub(crate) mod router;
