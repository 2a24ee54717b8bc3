//! The state that all request handlers share.

use std::sync::Arc;

use crate::app::App;
use crate::auth::Authenticator;
use crate::history::database::History;

pub(crate) struct ConsoleState {
    /// The applications, in the order of their settings. `authenticator` identifies them by index.
    pub(crate) apps: Vec<App>,
    pub(crate) authenticator: Authenticator,
    pub(crate) history: Arc<History>,
}
