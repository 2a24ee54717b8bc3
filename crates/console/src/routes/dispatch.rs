//! Selects the page for a request, from its path and the results of its checks.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use tidegate_datasource_core::run_blocking;

use crate::auth::Session;
use crate::page_error::{PageError, PageResult};
use crate::pages::history::render_history_page;
use crate::pages::login::{LoginOutcome, redirect_after_login, render_login_page};
use crate::pages::new_rule::render_new_rule_page;
use crate::pages::resource::render_resource_page;
use crate::pages::revision::render_revision_page;
use crate::pages::rollout::render_rollout_page;
use crate::pages::rule_editor::render_rule_page;
use crate::pages::rules::render_rules_page;
use crate::pages::save::handle_save;
use crate::pages::shadow::render_shadow_page;
use crate::pages::switches::render_switches_page;
use crate::pages::text_editor::render_text_page;
use crate::pages::traffic::render_traffic_page;
use crate::request_context::RequestContext;

/// The results of the checks on one request.
#[derive(Clone, Copy)]
pub(super) struct RequestChecks {
    pub(super) is_cross_site_post: bool,
    /// Whether reading the body failed, as it does if the body exceeds its limit.
    pub(super) is_body_unreadable: bool,
    pub(super) login: LoginOutcome,
    pub(super) has_valid_csrf_token: bool,
}

/// Produces the response for `path`. Access control depends on the order of the conditions in this function.
pub(super) async fn dispatch_request(context: &Arc<RequestContext>, path: &str, checks: RequestChecks) -> PageResult {
    if checks.is_cross_site_post {
        return Err(context.create_error(
            StatusCode::FORBIDDEN,
            "This form comes from another site.",
            "该表单来自其他站点。",
        ));
    }
    if checks.is_body_unreadable {
        return Err(create_form_size_error(context));
    }
    if checks.login == LoginOutcome::SignedIn {
        // The login form carries an edit that was submitted after its session expired. Continue to its review.
        if context.is_post && context.get_param("intent").is_some() {
            return authorize_and_save(context).await;
        }
        return Ok(redirect_after_login(context));
    }
    let session = match &context.session {
        Some(session) if path != "/login" => session,
        _ => {
            let context = Arc::clone(context);
            return Ok(run_blocking(move || render_login_page(&context, checks.login)).await);
        }
    };
    if !context.is_post {
        dispatch_get(context, path).await
    } else if checks.has_valid_csrf_token {
        dispatch_verified_post(context, path, session).await
    } else {
        dispatch_unverified_post(context, path).await
    }
}

/// Handles a request of a signed-in user whose method is not POST.
async fn dispatch_get(context: &Arc<RequestContext>, path: &str) -> PageResult {
    let context = Arc::clone(context);
    let render_page: fn(&RequestContext) -> PageResult = match path {
        "/" => render_rules_page,
        "/new" => render_new_rule_page,
        "/rule" => render_rule_page,
        "/text" => return render_text_page(context).await,
        "/traffic" => render_traffic_page,
        "/resource" => render_resource_page,
        "/rollout" => render_rollout_page,
        "/shadow" => render_shadow_page,
        "/switches" => render_switches_page,
        "/history" => render_history_page,
        "/revision" => render_revision_page,
        _ => return Err(create_unknown_page_error(&context)),
    };
    run_blocking(move || render_page(&context)).await
}

/// Handles a POST request that has the CSRF token of `session`.
async fn dispatch_verified_post(context: &Arc<RequestContext>, path: &str, session: &Session) -> PageResult {
    match path {
        "/logout" => {
            session.sign_out();
            Ok(Redirect::to("/").into_response())
        }
        "/save" => authorize_and_save(context).await,
        _ => Err(create_unknown_page_error(context)),
    }
}

/// Handles a POST request that has a session but not its CSRF token. The `confirm` parameter has been removed, so an
/// edit is only reviewed.
async fn dispatch_unverified_post(context: &Arc<RequestContext>, path: &str) -> PageResult {
    if path == "/save" {
        let review = authorize_and_save(context).await?;
        return Ok((StatusCode::FORBIDDEN, review).into_response());
    }
    Err(context.create_error(
        StatusCode::FORBIDDEN,
        "This form is from an earlier session. Reload the page.",
        "该表单来自之前的会话，请刷新页面。",
    ))
}

async fn authorize_and_save(context: &Arc<RequestContext>) -> PageResult {
    context.require_editor()?;
    handle_save(Arc::clone(context)).await
}

fn create_form_size_error(context: &RequestContext) -> PageError {
    let (english, chinese) = match context.session {
        Some(_) => ("The form is too large. Go back, and shorten your input.", "表单过大。请返回并缩短输入的内容。"),
        None => (
            "Your session has ended, and nothing was stored. Sign in from another tab, and then reload this page.",
            "会话已结束，修改尚未保存。请在另一个标签页登录，然后刷新本页。",
        ),
    };
    context.create_error(StatusCode::PAYLOAD_TOO_LARGE, english, chinese)
}

fn create_unknown_page_error(context: &RequestContext) -> PageError {
    context.create_error(StatusCode::NOT_FOUND, "There is no such page.", "没有这个页面。")
}
