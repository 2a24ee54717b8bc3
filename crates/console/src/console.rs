//! The public handle that starts the console and provides its router.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use futures_util::future::try_join_all;
use tidegate::Settings;
use tidegate_admin::serve_http;
use tidegate_datasource_core::{create_private_dir, run_blocking};
use tokio::net::TcpListener;

use crate::app::App;
use crate::auth::Authenticator;
use crate::error::Error;
use crate::history::database::History;
use crate::routes::router::build_router;
use crate::state::ConsoleState;

/// Half of a descriptor limit of 256. The stores and the history need the other half.
const MAX_CONNECTIONS: usize = 128;

/// The web console for one or more applications.
///
/// It watches the applications' bindings until it and all of its routers are dropped.
pub struct Console {
    state: Arc<ConsoleState>,
}

impl Console {
    /// Reads every binding of every application in `settings`, and starts to watch them. The history and the
    /// generated tokens are stored in the state directory of the first application.
    ///
    /// Pages are served for the host `localhost`, for any IP address, and for the host names in `hosts`.
    ///
    /// Dropping the future stops the watches that it has started. Files that it has created remain, and the next
    /// start uses them.
    ///
    /// # Errors
    ///
    /// - [`Error::NoStateDir`] if `settings` is empty, or its first item has no state directory.
    /// - [`Error::State`] if the state directory, a token file or the history database is unusable.
    /// - [`Error::DamagedHistory`] if the history database is corrupt.
    /// - [`Error::DuplicateApp`] if two items of `settings` have the same `app`.
    /// - [`Error::Settings`] or [`Error::SharedToken`] if `console.users` is invalid or reuses a token.
    /// - [`Error::Bindings`] if two bindings of an application have the same name.
    ///
    /// # Panics
    ///
    /// Panics if it is polled outside a tokio runtime.
    pub async fn start(settings: Vec<Settings>, hosts: Vec<String>) -> Result<Self, Error> {
        let directory = settings.first().and_then(Settings::console_dir).ok_or(Error::NoStateDir)?;
        create_private_dir(&directory).map_err(|error| Error::from_state_path(&directory, error))?;
        reject_duplicate_apps(&settings)?;
        let authenticator = Authenticator::new(&directory, &settings, hosts)?;
        let history = Arc::new(run_blocking(move || History::open(&directory.join("history.sqlite"))).await?);
        let apps = try_join_all(settings.iter().map(|app_settings| App::start(app_settings, &history))).await?;
        Ok(Self { state: Arc::new(ConsoleState { apps, authenticator, history }) })
    }

    /// Returns the path and query of a link that signs in as `admin`, who is an editor of every application.
    ///
    /// The link contains the console's generated access token, so treat it as a secret.
    pub fn login_path(&self) -> String {
        format!("/login?token={}", self.state.authenticator.admin_token().expose())
    }

    /// Serves the pages and the report endpoint on `listener`, with at most 128 connections. A connection is closed if
    /// its peer stalls for 10 seconds, or earlier if a new connection needs its slot.
    ///
    /// The future never completes. Dropping it closes the listener and every connection.
    pub async fn serve(self, listener: TcpListener) {
        serve_http(listener, self.router(), MAX_CONNECTIONS, |_| true).await;
    }

    /// Returns a router for the pages and the report endpoint. Links are absolute, so serve it at the root path.
    ///
    /// Unlike [`serve`](Self::serve), the router has no connection limit and no timeouts.
    pub fn router(&self) -> axum::Router {
        build_router(Arc::clone(&self.state))
    }
}

impl fmt::Debug for Console {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Console").finish_non_exhaustive()
    }
}

fn reject_duplicate_apps(settings: &[Settings]) -> Result<(), Error> {
    let mut names = HashSet::new();
    for app_settings in settings {
        if !names.insert(app_settings.app()) {
            return Err(Error::DuplicateApp(app_settings.app().to_owned()));
        }
    }
    Ok(())
}
