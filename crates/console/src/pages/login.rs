//! The sign-in form, and the redirect after a successful sign-in.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Html, html};

use crate::request_context::{CSRF_TOKEN_FIELD, RequestContext};
use crate::view::edit_form::render_hidden_input;
use crate::view::layout::{Tab, render_layout};

/// The result of the sign-in attempt in a request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LoginOutcome {
    NotAttempted,
    Denied,
    SignedIn,
}

pub(crate) fn render_login_page(context: &RequestContext, outcome: LoginOutcome) -> Response {
    let title = context.select_text("Sign in", "登录");
    let is_denied = outcome == LoginOutcome::Denied;
    let content = html! {
        form.card.login method="post" action="/login" {
            h1 { (title) }
            @if context.is_post && context.get_param("intent").is_some() {
                p.note.warn {
                    (context.select_text(
                        "Your session has ended. Nothing was stored; sign in to go on with your edit.",
                        "会话已结束，修改尚未保存。登录后可继续。",
                    ))
                }
            }
            (render_original_request(context))
            div.field {
                label for="token" { (context.select_text("Token", "令牌")) }
                input #token type="password" name="token" required autofocus aria-invalid=[is_denied.then_some("true")];
                @if is_denied {
                    p.fault role="alert" {
                        (context.select_text("That is not a token of this console.", "这不是本控制台的令牌。"))
                    }
                }
                p.help {
                    (context.select_text(
                        "Use your own token, or open the link that the console printed when it started.",
                        "输入你的令牌，或打开控制台启动时打印的链接。",
                    ))
                }
            }
            button.primary { (title) }
        }
    };
    (StatusCode::UNAUTHORIZED, render_layout(context, Tab::None, title, content)).into_response()
}

/// Renders the posted form or the requested URL as hidden inputs, so that the request resumes after the sign-in.
fn render_original_request(context: &RequestContext) -> Html {
    let forwarded_params = context.params.iter().filter(|(name, _)| !matches!(*name, "token" | CSRF_TOKEN_FIELD));
    html! {
        @if context.is_post {
            @for (name, value) in forwarded_params { (render_hidden_input(name, value)) }
        } @else if context.path != "/login" {
            (render_hidden_input("next", &context.build_self_link("token", "")))
        }
    }
}

/// Redirects to the `next` parameter if it is a path on this site, or else to the rules page.
pub(crate) fn redirect_after_login(context: &RequestContext) -> Response {
    let location = context.get_param("next").filter(|next| is_local_path(next)).unwrap_or("/");
    Redirect::to(location).into_response()
}

fn is_local_path(url: &str) -> bool {
    // Browsers resolve `//host` and `/\host` to another site.
    url.starts_with('/') && !url[1..].starts_with(['/', '\\']) && url.chars().all(|c| c.is_ascii_graphic())
}
