//! The public handle to the status, the metrics and the dashboard protocol.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use tidegate_datasource_core::{RuleSync, run_blocking};
use tidegate_engine::Engine;

use crate::dashboard::options::DashboardOptions;
use crate::dashboard::server::serve_dashboard;
use crate::dashboard_status::DashboardStatus;
use crate::metrics::render_metrics;
use crate::state::AdminState;
use crate::status::render_status;

/// Serves the status and the metrics of an instance, and the Sentinel Dashboard protocol.
///
/// The engine records per-second history while an `Admin` exists. Clones are cheap and share their state.
#[derive(Clone, Debug)]
pub struct Admin(Arc<AdminState>);

impl Admin {
    /// Creates the handle for the application named `app`, whose rules `sync` loads into `engine`.
    #[doc(hidden)]
    pub fn new(app: &str, engine: &Engine, sync: Arc<RuleSync>) -> Self {
        Self(Arc::new(AdminState::new(app, engine, sync)))
    }

    /// Returns a router, to nest or to serve, with `GET /metrics` for Prometheus, `GET /status` as JSON, and
    /// `GET /ready` for a readiness probe.
    ///
    /// The endpoints are read-only, and none authenticates its clients.
    pub fn router<S>(&self) -> Router<S> {
        Router::new()
            .route("/metrics", get(serve_metrics))
            .route("/status", get(serve_status))
            .route("/ready", get(serve_readiness))
            .with_state(Arc::clone(&self.0))
    }

    /// Opens the command port and sends heartbeats to the Sentinel Dashboard. The future never completes.
    ///
    /// A failure is logged, shown in [`dashboard_status`](Self::dashboard_status), and retried. Dropping the future
    /// closes the port and stops the heartbeats, but does not cancel an edit that is in progress.
    #[doc(hidden)]
    pub async fn serve_dashboard(&self, options: DashboardOptions) {
        serve_dashboard(Arc::clone(&self.0), options).await;
    }

    /// Returns the status of the connection to the dashboard, or `None` until
    /// [`serve_dashboard`](Self::serve_dashboard) has tried to open the command port.
    pub fn dashboard_status(&self) -> Option<DashboardStatus> {
        self.0.dashboard_status()
    }
}

async fn serve_metrics(State(state): State<Arc<AdminState>>) -> impl IntoResponse {
    let body = run_blocking(move || render_metrics(&state)).await;
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], body)
}

async fn serve_status(State(state): State<Arc<AdminState>>) -> impl IntoResponse {
    let body = run_blocking(move || render_status(&state)).await;
    ([(CONTENT_TYPE, "application/json")], body)
}

/// Responds with 200, or with 503 and one line for each binding that is not ready.
async fn serve_readiness(State(state): State<Arc<AdminState>>) -> impl IntoResponse {
    let mut reasons = String::new();
    for binding in state.sync.subscribe().borrow().iter_unready_bindings() {
        let cause = binding.error.as_deref().unwrap_or_default();
        reasons += &format!("binding {:?} has no rules, and is {}: {cause}\n", binding.name, binding.state);
    }
    if reasons.is_empty() { (StatusCode::OK, "ready\n".to_owned()) } else { (StatusCode::SERVICE_UNAVAILABLE, reasons) }
}
