//! A proxy in front of a command port, which records the dashboard's edits.

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use tidegate_testkit::build_http_client;
use tokio::sync::mpsc::UnboundedSender;

/// The address that the instances announce. They listen on 127.0.0.1.
pub(super) const PROXY_IP: &str = "127.0.0.2";

pub(super) struct RecordedEdit {
    /// The command and its `data` parameter, separated by a space.
    pub(super) line: String,
    pub(super) status: StatusCode,
    pub(super) response_body: String,
}

/// Forwards the requests for `port` at [`PROXY_IP`] to the same port at 127.0.0.1.
pub(super) async fn spawn_recorder(port: u16, edit_sender: UnboundedSender<RecordedEdit>) {
    let http_client = build_http_client();
    let forward_request = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let request = http_client.request(method, format!("http://127.0.0.1:{port}{uri}")).headers(headers);
        let Ok(response) = request.body(body.clone()).send().await else {
            return (StatusCode::BAD_GATEWAY, String::new());
        };
        let (status, response_body) = (response.status(), response.text().await.unwrap());
        if let Some((_, data)) = form_urlencoded::parse(&body).find(|(name, _)| name == "data") {
            let line = format!("{} {data}", uri.path().trim_start_matches('/'));
            let _ = edit_sender.send(RecordedEdit { line, status, response_body: response_body.clone() });
        }
        (status, response_body)
    };
    let listener = tokio::net::TcpListener::bind((PROXY_IP, port)).await.unwrap();
    tokio::spawn(axum::serve(listener, Router::new().fallback(forward_request)).into_future());
}
