//! The handler for all pages. It checks the host, the session and the CSRF token, and then dispatches the request.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tidegate_datasource_core::run_blocking;
use tidegate_rules::limits::MAX_BYTES;

use super::body::read_body;
use super::cookies::CookieJar;
use super::dispatch::{RequestChecks, dispatch_request};
use super::headers::get_header;
use crate::pages::login::LoginOutcome;
use crate::params::Params;
use crate::request_context::{CSRF_TOKEN_FIELD, Language, RequestContext};
use crate::state::ConsoleState;
use crate::view::layout::render_error_page;

/// The body limit for a request that has no session: a login form, with an edit that was submitted after its session
/// had ended.
const MAX_ANONYMOUS_BODY_BYTES: usize = 64 << 10;
/// The body limit for a request that has a session. Percent-encoding can triple the size of a document.
const MAX_AUTHENTICATED_BODY_BYTES: usize = 3 * MAX_BYTES;

pub(super) async fn handle_page_request(State(state): State<Arc<ConsoleState>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let host = get_host(&parts);
    if !state.authenticator.is_allowed_host(host) {
        let message = "This console does not serve that host name. Start it with --host NAME.\n";
        return (StatusCode::MISDIRECTED_REQUEST, message).into_response();
    }
    let mut cookies = CookieJar::new(&parts.headers, host);
    let mut context = build_context(state, &parts, &mut cookies);

    let is_cross_site_post = is_cross_site_post(&parts);
    let mut is_body_unreadable = false;
    if context.is_post {
        let form = if is_cross_site_post { None } else { read_form(body, context.session.is_some()).await };
        is_body_unreadable = form.is_none();
        context.params = form.unwrap_or_default();
    } else {
        drop(body);
    }

    let path = parts.uri.path();
    let login = if path == "/login" && !is_cross_site_post {
        attempt_login(&mut context, &mut cookies)
    } else {
        LoginOutcome::NotAttempted
    };
    let has_valid_csrf_token = has_valid_csrf_token(&context);
    context.params.remove("token");
    if !has_valid_csrf_token {
        // A form from an earlier session can be reviewed again, but without `confirm` it stores nothing.
        context.params.remove("confirm");
    }

    let checks = RequestChecks { is_cross_site_post, is_body_unreadable, login, has_valid_csrf_token };
    let context = Arc::new(context);
    let result = dispatch_request(&context, path, checks).await;
    let mut response = result.unwrap_or_else(|error| render_error_page(&context, &error));
    cookies.write_cookies(response.headers_mut());
    response
}

/// Reads and decodes a form. Returns `None` if `body` is incomplete or exceeds its limit.
async fn read_form(body: Body, has_session: bool) -> Option<Params> {
    let max_bytes = if has_session { MAX_AUTHENTICATED_BODY_BYTES } else { MAX_ANONYMOUS_BODY_BYTES };
    let encoded_form = read_body(body, max_bytes).await?;
    Some(run_blocking(move || Params::from_urlencoded(&encoded_form)).await)
}

fn get_host(parts: &Parts) -> &str {
    match parts.uri.authority() {
        Some(authority) => authority.as_str(),
        None => get_header(&parts.headers, header::HOST),
    }
}

fn is_cross_site_post(parts: &Parts) -> bool {
    parts.method == Method::POST && matches!(get_header(&parts.headers, "sec-fetch-site"), "cross-site" | "same-site")
}

/// Builds the context from the request's URI and headers. Its `params` are the query parameters.
fn build_context(state: Arc<ConsoleState>, parts: &Parts, cookies: &mut CookieJar<'_>) -> RequestContext {
    let query = Params::from_urlencoded(parts.uri.query().unwrap_or_default().as_bytes());
    let language_tag = cookies
        .resolve_preference(&query, "lang", &["en", "zh"])
        .unwrap_or(get_header(&parts.headers, header::ACCEPT_LANGUAGE));
    let theme = cookies.resolve_preference(&query, "theme", &["light", "dark"]);
    let is_post = parts.method == Method::POST;
    RequestContext {
        session: state.authenticator.find_session(cookies.session_id()),
        state,
        language: if language_tag.starts_with("zh") { Language::Chinese } else { Language::English },
        theme,
        is_post,
        path: if is_post { "/" } else { parts.uri.path() }.to_owned(),
        params: query.clone(),
        query,
    }
}

/// Signs in with the `token` parameter. On success, sets the session cookie and the session of `context`.
fn attempt_login(context: &mut RequestContext, cookies: &mut CookieJar<'_>) -> LoginOutcome {
    let Some(token) = context.get_param("token") else { return LoginOutcome::NotAttempted };
    let Some(session_id) = context.state.authenticator.sign_in(token) else { return LoginOutcome::Denied };
    cookies.set_session_id(&session_id);
    context.session = context.state.authenticator.find_session(&session_id);
    LoginOutcome::SignedIn
}

fn has_valid_csrf_token(context: &RequestContext) -> bool {
    let submitted_token = context.get_param(CSRF_TOKEN_FIELD).unwrap_or_default();
    context.session.as_ref().is_some_and(|session| session.matches_csrf_token(submitted_token))
}
