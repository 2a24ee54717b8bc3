//! A console for the applications `shop` and `stock`, and functions that read its pages.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Method, Request};
use rusqlite::{Connection, Row};
use serde_json::{Value, json};
use tempfile::TempDir;
use tidegate::Settings;
use tidegate_console::Console;
use tidegate_testkit::{get_epoch_second, wait_until};
use tower::ServiceExt;

/// The initial document of the binding `rules` of `shop`.
pub(crate) const INITIAL_RULES: &str = r#"{"flow": [{"resource": "a", "count": 1}]}"#;
pub(crate) const EDITOR_TOKEN: &str = "editor-0123456789abcdef";
pub(crate) const REPORT_TOKEN: &str = "report-0123456789abcdef";

/// A console, with a session for the user of `shop` who has `EDITOR_TOKEN`.
pub(crate) struct ConsoleFixture {
    pub(crate) console: Console,
    pub(crate) directory: TempDir,
    pub(crate) session_cookie: String,
}

pub(crate) struct TestResponse {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

#[derive(Debug)]
pub(crate) struct HistoryRow {
    pub(crate) id: i64,
    pub(crate) revision: Option<String>,
    pub(crate) author: Option<String>,
}

impl TestResponse {
    pub(crate) fn get_header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

impl ConsoleFixture {
    pub(crate) async fn start() -> Self {
        Self::start_in(create_default_directory()).await
    }

    pub(crate) async fn start_in(directory: TempDir) -> Self {
        let console = start_console(&directory).await.unwrap();
        let mut fixture = Self { console, directory, session_cookie: String::new() };
        let response = fixture.send_get(&format!("/login?token={EDITOR_TOKEN}")).await;
        let cookie = response.get_header("set-cookie");
        assert!(cookie.contains("HttpOnly"));
        assert!(!cookie.contains(EDITOR_TOKEN));
        fixture.session_cookie = cookie.split(';').next().unwrap().to_owned();
        fixture
    }

    /// Passes a request to the console's router, without a socket. `headers` replace the default headers.
    async fn send_request(
        &self,
        method: Method,
        path: &str,
        body: Body,
        headers: &[(&'static str, &str)],
    ) -> TestResponse {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header("host", "localhost:1")
            .header("cookie", &self.session_cookie)
            .body(body)
            .unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let (parts, body) = self.console.router().oneshot(request).await.unwrap().into_parts();
        let body = String::from_utf8(to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        TestResponse { status: parts.status.as_u16(), headers: parts.headers, body }
    }

    pub(crate) async fn send_get(&self, path: &str) -> TestResponse {
        self.send_request(Method::GET, path, Body::empty(), &[]).await
    }

    pub(crate) async fn send_post(&self, path: &str, body: String) -> TestResponse {
        self.send_request(Method::POST, path, body.into(), &[]).await
    }

    /// Returns the page at `path`, after at most one redirect.
    pub(crate) async fn get_page(&self, path: &str) -> String {
        let response = self.send_get(path).await;
        if response.status == 303 { self.send_get(response.get_header("location")).await.body } else { response.body }
    }

    /// Requests `path` until the page contains `expected_text`, and returns that page.
    pub(crate) async fn wait_for_text(&self, path: &str, expected_text: &str) -> String {
        wait_until(expected_text, Duration::from_secs(20), async || {
            Some(self.get_page(path).await).filter(|page| page.contains(expected_text))
        })
        .await
    }

    pub(crate) async fn submit_edit(&self, fields: &[(&str, &str)]) -> TestResponse {
        self.submit_edit_with_headers(fields, &[]).await
    }

    /// Posts `fields` to `/save`. Unless `fields` override them, the form has the session's CSRF token and the binding
    /// `rules`.
    pub(crate) async fn submit_edit_with_headers(
        &self,
        fields: &[(&str, &str)],
        headers: &[(&'static str, &str)],
    ) -> TestResponse {
        let page = self.get_page("/").await;
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("proof", get_input_value(&page, "proof")), ("binding", "rules")])
            .extend_pairs(fields)
            .finish();
        self.send_request(Method::POST, "/save", form.into(), headers).await
    }

    /// Submits an edit for review, and confirms it.
    pub(crate) async fn save_edit(&self, fields: &[(&str, &str)]) {
        let review = self.submit_edit(fields).await.body;
        let confirmation = ["confirm", "base.rules"].map(|name| (name, get_input_value(&review, name)));
        assert_eq!(self.submit_edit(&[fields, &confirmation].concat()).await.status, 303);
    }

    /// Posts `report` with defaults for its missing fields, and returns the status code.
    pub(crate) async fn send_report(&self, token: &str, report: Value) -> u16 {
        let mut body = json!({ "version": 1, "app": "shop", "instance": "one", "sent_at": get_epoch_second() });
        for (name, value) in report.as_object().unwrap() {
            body[name] = value.clone();
        }
        let headers = [("authorization", &*format!("Bearer {token}"))];
        self.send_request(Method::POST, "/api/report", body.to_string().into(), &headers).await.status
    }

    /// Returns the revision of the binding `rules`, as the text editor reads it from the store.
    pub(crate) async fn fetch_stored_revision(&self) -> String {
        get_input_value(&self.get_page("/text?binding=rules").await, "base.rules").to_owned()
    }

    pub(crate) fn read_document(&self) -> String {
        std::fs::read_to_string(self.directory.path().join("shop.json")).unwrap()
    }

    /// Replaces the document of the binding `rules`, waits until the history has it, and returns its revision.
    pub(crate) async fn write_recorded_document(&self, text: &str) -> String {
        self.write_document(text);
        let revision = self.fetch_stored_revision().await;
        self.wait_for_latest_revision(&revision).await;
        revision
    }

    /// Waits until the latest entry in the history of the binding `rules` has `revision`.
    pub(crate) async fn wait_for_latest_revision(&self, revision: &str) {
        let has_revision = async || (self.list_history_rows().pop()?.revision? == revision).then_some(());
        wait_until("the revision in the history", Duration::from_secs(20), has_revision).await;
    }

    pub(crate) fn open_history(&self) -> Connection {
        Connection::open(self.directory.path().join("console/history.sqlite")).unwrap()
    }

    /// Returns the history of the binding `rules` of `shop`, oldest first.
    pub(crate) fn list_history_rows(&self) -> Vec<HistoryRow> {
        let connection = self.open_history();
        let query = "SELECT id, revision, author FROM revisions WHERE app = 'shop' AND binding = 'rules' ORDER BY id";
        let read_row = |row: &Row<'_>| Ok(HistoryRow { id: row.get(0)?, revision: row.get(1)?, author: row.get(2)? });
        connection.prepare(query).unwrap().query_map([], read_row).unwrap().map(Result::unwrap).collect()
    }

    /// Replaces the document of the binding `rules`, as an edit outside the console does.
    pub(crate) fn write_document(&self, text: &str) {
        write_file(&self.directory, "shop.json", text);
    }

    pub(crate) fn delete_document(&self) {
        std::fs::remove_file(self.directory.path().join("shop.json")).unwrap();
    }
}

/// Creates the settings files of both applications, and the document of `shop`.
pub(crate) fn create_directory(extra_shop_settings: &str) -> TempDir {
    let directory = TempDir::new().unwrap();
    let format_settings = |app: &str| format!("app: {app}\nstate-dir: .\ndatasource.rules.file.file: {app}.json\n");
    write_file(&directory, "shop.yaml", &(format_settings("shop") + extra_shop_settings));
    write_file(&directory, "stock.yaml", &format_settings("stock"));
    write_file(&directory, "shop.json", INITIAL_RULES);
    directory
}

/// Creates a directory in which `shop` has `REPORT_TOKEN`, and the editor `ada` with `EDITOR_TOKEN`.
pub(crate) fn create_default_directory() -> TempDir {
    create_directory(&format!(
        "transport.console-token: {REPORT_TOKEN}\nconsole.users.ada: {{token: {EDITOR_TOKEN}, role: editor}}"
    ))
}

pub(crate) fn write_file(directory: &TempDir, name: &str, text: &str) {
    std::fs::write(directory.path().join(name), text).unwrap();
}

pub(crate) async fn start_console(directory: &TempDir) -> Result<Console, tidegate_console::Error> {
    let load_settings = |name| Settings::from_file_with(directory.path().join(name), |_| None).unwrap();
    let settings = vec![load_settings("shop.yaml"), load_settings("stock.yaml")];
    Console::start(settings, vec!["console.internal".to_owned()]).await
}

/// Returns the `value` attribute that directly follows the attribute `name="{name}"` in `page`.
pub(crate) fn get_input_value<'a>(page: &'a str, name: &str) -> &'a str {
    let Some((_, suffix)) = page.split_once(&format!(r#"name="{name}" value=""#)) else {
        panic!("no input named {name} in {page}");
    };
    suffix.split('"').next().unwrap()
}

/// Returns the first `value` attribute after the name of the input for the rule field at `path`.
pub(crate) fn get_field_value<'a>(form: &'a str, path: &str) -> &'a str {
    let suffix = form.split(&format!(r#"name="f.{path}""#)).nth(1).unwrap();
    suffix.split(r#"value=""#).nth(1).unwrap().split('"').next().unwrap()
}
