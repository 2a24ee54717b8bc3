//! The context of one page request: its session, language and parameters.

use std::sync::Arc;

use axum::http::StatusCode;

use crate::app::App;
use crate::auth::{Role, Session};
use crate::document::Document;
use crate::page_error::PageError;
use crate::params::Params;
use crate::state::ConsoleState;

/// The name of the form field that carries the session's CSRF token.
pub(crate) const CSRF_TOKEN_FIELD: &str = "proof";

#[derive(Clone, Copy)]
pub(crate) enum Language {
    English,
    Chinese,
}

pub(crate) struct RequestContext {
    pub(crate) state: Arc<ConsoleState>,
    pub(crate) session: Option<Session>,
    pub(crate) language: Language,
    /// The selected theme, or `None` for the browser's preference.
    pub(crate) theme: Option<&'static str>,
    pub(crate) is_post: bool,
    /// The path for links to the current page. For a POST request, it is the path of the rules page.
    pub(crate) path: String,
    pub(crate) query: Params,
    /// The form fields of a POST request, or the query parameters of any other request.
    pub(crate) params: Params,
}

impl RequestContext {
    /// Returns the text for the request's language.
    pub(crate) fn select_text<T>(&self, english: T, chinese: T) -> T {
        match self.language {
            Language::English => english,
            Language::Chinese => chinese,
        }
    }

    /// Returns an error whose message is in the request's language.
    pub(crate) fn create_error(&self, status: StatusCode, english: &str, chinese: &str) -> PageError {
        PageError::new(status, self.select_text(english, chinese))
    }

    /// Returns the value of the parameter `name`, or `None` if it is missing or empty.
    pub(crate) fn get_param(&self, name: &str) -> Option<&str> {
        self.params.get(name).filter(|value| !value.is_empty())
    }

    /// Returns each application in which the user has a role, with that role.
    pub(crate) fn iter_visible_apps(&self) -> impl Iterator<Item = (&App, Role)> {
        let roles = match &self.session {
            Some(session) => session.user.roles.as_slice(),
            None => &[],
        };
        self.state.apps.iter().zip(roles).filter_map(|(app, role)| Some((app, (*role)?)))
    }

    /// Returns the visible application that the `app` parameter names, or the first one if the parameter is missing.
    fn find_app_and_role(&self) -> Option<(&App, Role)> {
        let requested_name = self.get_param("app");
        self.iter_visible_apps().find(|(app, _)| requested_name.is_none_or(|name| name == app.name))
    }

    /// Returns the selected application, if the user has a role in it.
    pub(crate) fn find_app(&self) -> Option<&App> {
        self.find_app_and_role().map(|(app, _)| app)
    }

    /// Returns the selected application, or a 404 error.
    pub(crate) fn require_app(&self) -> Result<&App, PageError> {
        self.find_app().ok_or_else(|| self.create_unknown_app_error(StatusCode::NOT_FOUND))
    }

    /// Returns a 403 error unless the user is an editor of the selected application.
    pub(crate) fn require_editor(&self) -> Result<(), PageError> {
        match self.find_app_and_role() {
            Some((_, Role::Editor)) => Ok(()),
            Some((_, Role::Viewer)) => Err(self.create_error(
                StatusCode::FORBIDDEN,
                "Your token may look, but not change anything.",
                "你的令牌只能查看，不能修改。",
            )),
            None => Err(self.create_unknown_app_error(StatusCode::FORBIDDEN)),
        }
    }

    fn create_unknown_app_error(&self, status: StatusCode) -> PageError {
        self.create_error(
            status,
            "There is no such app, or your token is not for it.",
            "没有这个应用，或你的令牌无权访问。",
        )
    }

    pub(crate) fn is_editor(&self) -> bool {
        self.find_app_and_role().is_some_and(|(_, role)| role == Role::Editor)
    }

    pub(crate) fn can_edit_document(&self, document: &Document<'_>) -> bool {
        self.is_editor() && document.is_writable()
    }

    /// Returns whether the user may read the stored text of documents. A document may be a complete
    /// `application.yaml` that contains passwords, so viewers see only its rules.
    pub(crate) fn can_read_stored_text(&self) -> bool {
        self.is_editor()
    }

    /// Returns the document of the binding `binding_name` in the selected application, or a 404 error.
    pub(crate) fn require_document(&self, binding_name: Option<&str>) -> Result<Document<'_>, PageError> {
        let documents = self.require_app()?.list_documents();
        documents.into_iter().find(|document| Some(document.name()) == binding_name).ok_or_else(|| {
            self.create_error(StatusCode::NOT_FOUND, "The settings have no such binding.", "配置中没有这个绑定。")
        })
    }

    /// Returns the document that the `binding` parameter names, or a 404 error.
    pub(crate) fn require_selected_document(&self) -> Result<Document<'_>, PageError> {
        self.require_document(self.get_param("binding"))
    }

    /// Returns whether the `binding` parameter is missing or names `document`.
    pub(crate) fn matches_binding_filter(&self, document: &Document<'_>) -> bool {
        self.get_param("binding").is_none_or(|name| name == document.name())
    }

    /// Returns a link to `path` with the non-empty values of `params`. The link is to the selected application,
    /// unless `params` has an `app`.
    pub(crate) fn build_link(&self, path: &str, params: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        if params.iter().all(|(name, _)| *name != "app")
            && let Some(app) = self.find_app()
            && !app.name.is_empty()
        {
            query.append_pair("app", &app.name);
        }
        query.extend_pairs(params.iter().filter(|(_, value)| !value.is_empty()));
        format!("{path}?{}", query.finish())
    }

    /// Returns a link to the current page with the query parameter `name` set to `value`.
    pub(crate) fn build_self_link(&self, name: &str, value: &str) -> String {
        let omitted_names = [name, "lang", "theme", "token"];
        let mut params: Vec<_> = self.query.iter().filter(|(key, _)| !omitted_names.contains(key)).collect();
        params.push((name, value));
        self.build_link(&self.path, &params)
    }
}
