//! The state that the status, the metrics and the dashboard protocol share.

use std::mem;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tidegate_datasource_core::RuleSync;
use tidegate_engine::{Engine, Reporter};

use crate::dashboard_status::DashboardStatus;

#[derive(Debug)]
pub(crate) struct AdminState {
    pub(crate) app: String,
    pub(crate) engine: Engine,
    pub(crate) sync: Arc<RuleSync>,
    pub(crate) reporter: Reporter,
    pub(crate) shadow_reporter: Option<Reporter>,
    /// `None` until the dashboard protocol is served.
    dashboard_status: Mutex<Option<DashboardStatus>>,
}

impl AdminState {
    pub(crate) fn new(app: &str, engine: &Engine, sync: Arc<RuleSync>) -> Self {
        Self {
            app: app.to_owned(),
            engine: engine.clone(),
            sync,
            reporter: engine.reporter(),
            shadow_reporter: engine.shadow().map(Engine::reporter),
            dashboard_status: Mutex::default(),
        }
    }

    pub(crate) fn dashboard_status(&self) -> Option<DashboardStatus> {
        let status = self.dashboard_status.lock().clone()?;
        Some(status.with_warning_at(SystemTime::now()))
    }

    /// Runs `update` on the dashboard status, which the first call creates.
    pub(crate) fn update_dashboard_status<T>(&self, update: impl FnOnce(&mut DashboardStatus) -> T) -> T {
        update(self.dashboard_status.lock().get_or_insert_default())
    }

    /// Sets or clears the error in the dashboard status. Of consecutive errors, only the first is logged.
    pub(crate) fn set_dashboard_error(&self, error: Option<String>) {
        let previous_error = self.update_dashboard_status(|status| mem::replace(&mut status.error, error.clone()));
        if let Some(error) = error
            && previous_error.is_none()
        {
            tracing::warn!("{error}");
        }
    }
}
