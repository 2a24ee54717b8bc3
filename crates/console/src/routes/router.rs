//! The router, the static assets and the security headers.

use std::sync::Arc;

use axum::Router;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use tidegate_admin::report;

use super::page_handler::handle_page_request;
use super::report_handler::handle_report;
use crate::state::ConsoleState;

const SECURITY_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(crate) fn build_router(state: Arc<ConsoleState>) -> Router {
    Router::new()
        .route("/console.css", serve_asset("text/css; charset=utf-8", include_str!("../../assets/console.css")))
        .route("/console.js", serve_asset("text/javascript; charset=utf-8", include_str!("../../assets/console.js")))
        .route("/icon.svg", serve_asset("image/svg+xml", include_str!("../../assets/icon.svg")))
        .route(report::PATH, post(handle_report))
        .fallback(handle_page_request)
        .layer(map_response(add_security_headers))
        .with_state(state)
}

fn serve_asset(content_type: &'static str, content: &'static str) -> MethodRouter<Arc<ConsoleState>> {
    get(async move || ([(header::CONTENT_TYPE, content_type)], content))
}

async fn add_security_headers(mut response: Response) -> Response {
    response.headers_mut().extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
