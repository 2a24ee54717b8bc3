//! The endpoint that receives the reports of instances.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use tidegate_admin::report::{self, Report};
use tidegate_datasource_core::run_blocking;

use super::body::read_body;
use super::headers::get_header;
use crate::report_store::InstanceLimitExceeded;
use crate::state::ConsoleState;

pub(super) async fn handle_report(
    State(state): State<Arc<ConsoleState>>,
    request: Request,
) -> Result<StatusCode, (StatusCode, String)> {
    let token = get_header(request.headers(), header::AUTHORIZATION).trim_start_matches("Bearer ");
    let app_indexes = state.authenticator.find_reporting_apps(token);
    if app_indexes.is_empty() {
        return Err((StatusCode::UNAUTHORIZED, "the token is not the console's token for reports".to_owned()));
    }
    let Some(body) = read_body(request.into_body(), report::MAX_BYTES).await else {
        let message = format!("the report is incomplete or exceeds {} bytes", report::MAX_BYTES);
        return Err((StatusCode::PAYLOAD_TOO_LARGE, message));
    };
    run_blocking(move || store_report(&state, app_indexes, &body)).await
}

/// Decodes `body`, and adds the report to its application, which must be one of `app_indexes`. It blocks while a page
/// holds the lock of that application's reports.
fn store_report(
    state: &ConsoleState,
    app_indexes: Vec<usize>,
    body: &[u8],
) -> Result<StatusCode, (StatusCode, String)> {
    let report = Report::decode(body).map_err(|error| (StatusCode::BAD_REQUEST, error))?;
    let Some(app) = app_indexes.into_iter().map(|index| &state.apps[index]).find(|app| app.name == report.app) else {
        return Err((StatusCode::NOT_FOUND, "the console has no settings for this app and token".to_owned()));
    };
    match app.reports.lock().add_report(report) {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(InstanceLimitExceeded) => {
            Err((StatusCode::INSUFFICIENT_STORAGE, "the app has too many instances".to_owned()))
        }
    }
}
