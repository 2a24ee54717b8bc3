//! The layout of every page: the document head, the header and the navigation.

use axum::response::{self, IntoResponse, Response};
use maud::{DOCTYPE, Html, html};

use super::components::render_empty_state;
use super::edit_form::render_csrf_input;
use crate::app::App;
use crate::page_error::PageError;
use crate::request_context::RequestContext;

/// The navigation tab that a page belongs to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tab {
    Rules,
    Traffic,
    Rollout,
    Shadow,
    Switches,
    History,
    /// The page belongs to no tab.
    None,
}

struct TabLink {
    tab: Tab,
    path: &'static str,
    english: &'static str,
    chinese: &'static str,
}

const TAB_LINKS: &[TabLink] = &[
    TabLink { tab: Tab::Rules, path: "/", english: "Rules", chinese: "规则" },
    TabLink { tab: Tab::Traffic, path: "/traffic", english: "Traffic", chinese: "流量" },
    TabLink { tab: Tab::Rollout, path: "/rollout", english: "Roll-out", chinese: "发布进度" },
    TabLink { tab: Tab::Shadow, path: "/shadow", english: "Shadow", chinese: "影子规则" },
    TabLink { tab: Tab::Switches, path: "/switches", english: "Switches", chinese: "开关" },
    TabLink { tab: Tab::History, path: "/history", english: "History", chinese: "历史" },
];

/// Renders a complete HTML document whose main element contains `content`.
pub(crate) fn render_layout(context: &RequestContext, current_tab: Tab, title: &str, content: Html) -> Response {
    let app = context.find_app();
    let document = html! {
        (DOCTYPE)
        html lang=(context.select_text("en", "zh-CN")) data-theme=[context.theme] {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) @if let Some(app) = app { " · " (app.name) } " · Tidegate" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/console.css";
                script src="/console.js" defer {}
            }
            body {
                a.skip href="#main" { (context.select_text("Skip to the content", "跳到正文")) }
                header {
                    a.brand href=(context.build_link("/", &[])) {
                        img src="/icon.svg" alt="" width="22" height="22";
                        "Tidegate"
                    }
                    @if let Some(app) = app {
                        (render_app_selector(context, app, current_tab))
                        (render_navigation(context, current_tab))
                    }
                    (render_toolbar(context))
                }
                p #offline.note.bad role="status" hidden {
                    (context.select_text(
                        "This page is no longer being updated: the console does not respond.",
                        "页面已停止更新：控制台没有响应。",
                    ))
                }
                main #main { (content) }
            }
        }
    };
    response::Html(document.into_string()).into_response()
}

/// Renders the name of `current_app`, as a menu if the user has a role in several applications.
fn render_app_selector(context: &RequestContext, current_app: &App, current_tab: Tab) -> Html {
    let tab_path = TAB_LINKS.iter().find(|link| link.tab == current_tab).map_or("/", |link| link.path);
    html! {
        @if context.iter_visible_apps().count() > 1 {
            details.apps {
                summary aria-label=(context.select_text("App", "应用")) { (current_app.name) }
                div {
                    @for (app, _) in context.iter_visible_apps() {
                        a href=(context.build_link(tab_path, &[("app", &app.name)])) { (app.name) }
                    }
                }
            }
        } @else {
            span.apps { (current_app.name) }
        }
    }
}

fn render_navigation(context: &RequestContext, current_tab: Tab) -> Html {
    html! {
        nav {
            @for link in TAB_LINKS {
                a href=(context.build_link(link.path, &[])) aria-current=[(link.tab == current_tab).then_some("page")] {
                    (context.select_text(link.english, link.chinese))
                }
            }
        }
    }
}

/// Renders the language and theme links, the user's name and the sign-out button.
fn render_toolbar(context: &RequestContext) -> Html {
    html! {
        div.tools {
            // Following one of these links would discard the posted form.
            @if !context.is_post {
                @let language_link = context.build_self_link("lang", context.select_text("zh", "en"));
                a href=(language_link) lang=(context.select_text("zh-CN", "en")) {
                    (context.select_text("中文", "English"))
                }
                a.to-dark href=(context.build_self_link("theme", "dark")) { (context.select_text("Dark", "深色")) }
                a.to-light href=(context.build_self_link("theme", "light")) { (context.select_text("Light", "浅色")) }
            }
            @if let Some(session) = &context.session {
                span {
                    (session.user.name)
                    @if !context.is_editor() { (context.select_text(" (viewer)", "（只读）")) }
                }
                form method="post" action="/logout" {
                    (render_csrf_input(context))
                    button.plain { (context.select_text("Sign out", "退出")) }
                }
            }
        }
    }
}

pub(crate) fn render_error_page(context: &RequestContext, error: &PageError) -> Response {
    let title = context.select_text("That did not work", "操作未成功");
    let details = html! {
        p { (error.message) }
        a.button href=(context.build_link("/", &[])) { (context.select_text("Back to the rules", "返回规则")) }
    };
    (error.status, render_layout(context, Tab::None, title, render_empty_state(title, details))).into_response()
}
