//! The running system: an engine, its rule synchronization and its background tasks.

#[cfg(feature = "client")]
use std::collections::HashMap;
use std::sync::Arc;
#[cfg(feature = "admin")]
use std::sync::OnceLock;

#[cfg(feature = "admin")]
use tidegate_admin::{Admin, report_to_console};
use tidegate_datasource_core::{ChangeError, Revision, RuleSync, Status};
use tidegate_engine::{Call, Engine, Resource};
#[cfg(feature = "client")]
use tidegate_outbound::ClientLayer;
use tidegate_outbound::Commands;
use tidegate_rules::Change;
#[cfg(feature = "client")]
use tokio::sync::OnceCell;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;

#[cfg(feature = "macros")]
use crate::__guard::{AlreadyInstalled, install};
use crate::host::sampler::sample_host;
use crate::settings::model::Settings;

/// An engine and the data sources that keep its rules up to date. Clones are cheap and share their state.
///
/// It watches the data sources until [`shutdown`](Self::shutdown), or until it is dropped together with every layer,
/// [`Resource`], command and [`Engine`] that came from it. So a handle never enforces stale rules unnoticed, and
/// dropping the last one closes the connections to the stores.
#[derive(Clone, Debug)]
pub struct Tidegate {
    pub(crate) state: Arc<GateState>,
}

#[derive(Debug)]
pub(crate) struct GateState {
    /// The handle for the application, which keeps `background` alive.
    engine: Engine,
    background: Arc<Background>,
    pub(crate) settings: Settings,
    pub(crate) commands: Commands,
    /// The client layer for each service name.
    #[cfg(feature = "client")]
    pub(crate) client_layers: Mutex<HashMap<String, Arc<OnceCell<ClientLayer>>>>,
    #[cfg(feature = "admin")]
    admin: OnceLock<Admin>,
}

/// The work that stops when the application drops its last handle. A task must not hold such a handle.
#[derive(Debug)]
struct Background {
    /// The handle for the tasks.
    engine: Engine,
    rule_sync: Arc<RuleSync>,
    tasks: Mutex<JoinSet<()>>,
}

impl Tidegate {
    pub(crate) fn new(engine: Engine, rule_sync: RuleSync, settings: Settings) -> Self {
        let background = Arc::new(Background { engine, rule_sync: Arc::new(rule_sync), tasks: Mutex::default() });
        let engine = background.engine.with_keep_alive(background.clone());
        let state = GateState {
            commands: Commands::new(&engine),
            engine,
            background,
            settings,
            #[cfg(feature = "client")]
            client_layers: Mutex::default(),
            #[cfg(feature = "admin")]
            admin: OnceLock::new(),
        };
        Self { state: Arc::new(state) }
    }

    /// Spawns a task that `shutdown` aborts.
    pub(crate) async fn spawn_task(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.state.background.tasks.lock().await.spawn(task);
    }

    pub(crate) async fn spawn_background_tasks(&self) {
        let engine = self.state.background.engine.clone();
        self.spawn_task(async move { sample_host(&engine).await }).await;
        #[cfg(feature = "admin")]
        if self.state.settings.is_enabled {
            self.spawn_admin_tasks().await;
        }
    }

    #[cfg(feature = "admin")]
    async fn spawn_admin_tasks(&self) {
        if let Some(options) = self.state.settings.dashboard.clone() {
            let admin = self.admin().clone();
            self.spawn_task(async move { admin.serve_dashboard(options).await }).await;
        }
        if let Some(options) = self.state.settings.console.clone() {
            let app = self.app().to_owned();
            let engine = self.state.background.engine.clone();
            let rule_sync = Arc::clone(&self.state.background.rule_sync);
            self.spawn_task(async move { report_to_console(&app, &engine, rule_sync, options).await }).await;
        }
    }

    /// Returns a layer that guards an axum server, configured by the `filter` settings. For tonic and hyper, see
    /// [`ServerLayer`](tidegate_middleware::ServerLayer).
    #[cfg(feature = "server")]
    pub fn layer(&self) -> tidegate_middleware::ServerLayer {
        self.state.settings.filter.build_layer(&self.state.engine)
    }

    /// Installs this gate's engine as the one that [`#[guard]`](macro@crate::guard) uses until the process exits.
    ///
    /// # Errors
    ///
    /// Returns [`AlreadyInstalled`] if the process already has an installed engine.
    #[cfg(feature = "macros")]
    pub fn install(&self) -> Result<(), AlreadyInstalled> {
        install(&self.state.engine)
    }

    /// Returns the status and metrics endpoints. The history of statistics starts at the first call of this method.
    ///
    /// ```
    /// # fn example(gate: tidegate::Tidegate) {
    /// let app: axum::Router = axum::Router::new().nest("/admin", gate.admin().router());
    /// # }
    /// ```
    #[cfg(feature = "admin")]
    pub fn admin(&self) -> &Admin {
        self.state.admin.get_or_init(|| {
            Admin::new(self.app(), &self.state.background.engine, Arc::clone(&self.state.background.rule_sync))
        })
    }

    /// Returns a handle on the resource `name`. Store the handle: it is the fastest way to enter the resource, and it
    /// stays valid when the rules change.
    pub fn resource(&self, name: &str) -> Resource {
        self.state.engine.resource(name)
    }

    /// Prepares a call to the resource `name`, for names that are not known in advance.
    #[inline]
    pub fn call<'a>(&'a self, name: &'a str) -> Call<'a> {
        self.state.engine.call(name)
    }

    /// Returns the engine, which provides statistics and the state changes of circuit breakers.
    pub fn engine(&self) -> &Engine {
        &self.state.engine
    }

    /// Returns the application's name.
    pub fn app(&self) -> &str {
        self.state.settings.app()
    }

    /// Returns the current state of each binding, with its errors and warnings.
    pub fn status(&self) -> Status {
        self.state.background.rule_sync.status()
    }

    /// Returns whether each enforced binding has rules in force, or has learnt from its store that there are none. A
    /// later outage or invalid document never makes a ready instance unready.
    pub fn is_ready(&self) -> bool {
        self.subscribe().borrow().is_ready()
    }

    /// Waits until [`is_ready`](Self::is_ready). After [`shutdown`](Self::shutdown), an unready gate stays unready.
    ///
    /// # Cancellation
    ///
    /// Dropping the future has no effect.
    pub async fn wait_until_ready(&self) {
        // The channel stays open while `self` exists.
        let _ = self.subscribe().wait_for(Status::is_ready).await;
    }

    /// Returns a receiver that is notified of each change of the status.
    pub fn subscribe(&self) -> watch::Receiver<Status> {
        self.state.background.rule_sync.subscribe()
    }

    /// Writes one edit to the store, applies it to this instance, and returns the document's new revision. The other
    /// instances receive the edit from the store.
    ///
    /// A replacement or a removal goes to the enforced binding that holds the rule. An addition goes to the last
    /// writable, enforced binding, in order of name, that accepts the rule's type. The edit is applied to the document
    /// that is currently stored, so it preserves concurrent edits.
    ///
    /// # Errors
    ///
    /// Fails if no binding accepts the rule, if the edit cannot be applied to the stored document, or if the write
    /// fails.
    ///
    /// # Cancellation
    ///
    /// If the future is dropped, the edit may still be stored.
    pub async fn change(&self, change: &Change) -> Result<Revision, ChangeError> {
        self.state.background.rule_sync.change(change).await
    }

    /// Stops all background work. The engine continues to enforce the current rules.
    ///
    /// # Cancellation
    ///
    /// If the future is dropped, some of the background work may continue.
    pub async fn shutdown(&self) {
        self.state.background.tasks.lock().await.shutdown().await;
        self.state.background.rule_sync.shutdown().await;
    }
}
