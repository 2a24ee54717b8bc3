//! Builds an engine and connects the data sources to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tidegate_datasource_core::{Binding, Discovery, Mode, RuleSync, StartError, SyncOptions};
use tidegate_engine::{Engine, EngineBuilder};
use tidegate_settings::SettingsError;

#[cfg(feature = "cluster")]
use crate::cluster::{ClusterOptions, LeaseRenewer};
use crate::error::Error;
use crate::gate::Tidegate;
use crate::settings::model::Settings;

impl Tidegate {
    /// Starts from a settings file: `tidegate.yaml`, or a Spring service's `application.yml` or `.properties`.
    ///
    /// # Errors
    ///
    /// Fails as [`Settings::from_file`] and [`Builder::start`] do.
    ///
    /// # Panics
    ///
    /// Panics outside a tokio runtime with timers enabled.
    ///
    /// # Cancellation
    ///
    /// Dropping the future stops the background work that it has started.
    pub async fn from_config_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Builder::from(Settings::from_file(path)?).start().await
    }

    /// Returns a builder with the default settings and no bindings.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

/// Configures a [`Tidegate`] in code, starting from the defaults or from [`Settings`].
///
/// ```
/// use tidegate::source::MemorySource;
/// use tidegate::{Binding, Tidegate};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), tidegate::Error> {
/// let store = MemorySource::new("rules");
/// store.set(r#"[{"resource": "export", "count": 0}]"#);
/// let gate = Tidegate::builder().binding(Binding::new("flow", store)).start().await?;
/// assert!(gate.resource("export").try_enter().is_err());
/// # Ok(()) }
/// ```
#[must_use]
#[derive(Debug, Default)]
pub struct Builder {
    settings: Settings,
    /// `start` converts these to bindings, because the state directory can change until then.
    pending_sources: Vec<PendingSource>,
}

#[derive(Debug)]
struct PendingSource {
    name: String,
    path_or_url: String,
}

impl From<Settings> for Builder {
    fn from(settings: Settings) -> Self {
        Self { settings, pending_sources: Vec::new() }
    }
}

impl Builder {
    /// Sets the application's name. The default is the executable's name.
    pub fn app(mut self, name: impl Into<String>) -> Self {
        self.settings.app = name.into();
        self
    }

    /// Sets the directory in which snapshots are stored.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.sync.state_dir = Some(directory.into());
        self
    }

    /// Adds the binding `name` to a path or a URL. [`Settings::source`] lists the formats.
    pub fn source(mut self, name: impl Into<String>, path_or_url: impl Into<String>) -> Self {
        self.pending_sources.push(PendingSource { name: name.into(), path_or_url: path_or_url.into() });
        self
    }

    /// Adds a binding.
    pub fn binding(mut self, binding: Binding) -> Self {
        self.settings.bindings.push(binding);
        self
    }

    /// Sets the registry in which instances are discovered and registered.
    pub fn discovery(mut self, registry: impl Discovery) -> Self {
        self.settings.discovery.registry = Ok(Arc::new(registry));
        self
    }

    /// Shares the limits of rules in cluster mode through `redis` with the instances of the same [`app`](Self::app).
    #[cfg(feature = "cluster")]
    pub fn cluster(mut self, redis: tidegate_datasource_redis::Redis) -> Self {
        self.settings.cluster = Some(ClusterOptions::new(redis));
        self
    }

    /// Applies `configure` to the engine's builder, to change its settings or to add a custom check.
    pub fn engine(mut self, configure: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        self.settings.engine = configure(self.settings.engine);
        self
    }

    /// Reads every binding, waiting up to `start-timeout` (five seconds by default), and then watches the bindings in
    /// the background.
    ///
    /// # Errors
    ///
    /// - [`Error::Settings`] if a path or URL given to [`source`](Self::source) is invalid.
    /// - [`Error::Engine`] if a setting of the engine is out of range.
    /// - [`Error::Start`] if two bindings have the same name, if a fallback file cannot be used, or if a required
    ///   binding has no valid document, snapshot or fallback.
    /// - [`Error::Thread`] if the thread for cluster limits cannot be started.
    ///
    /// # Panics
    ///
    /// Panics outside a tokio runtime with timers enabled.
    ///
    /// # Cancellation
    ///
    /// Dropping the future stops the background work that it has started.
    pub async fn start(mut self) -> Result<Tidegate, Error> {
        for warning in self.settings.warnings() {
            tracing::warn!("{warning}");
        }
        let bindings = self.take_bindings()?;
        let settings = self.settings;

        let mut engine_builder = settings.engine.clone().app(format!("{}:{}", settings.app, settings.app_version));
        #[cfg(feature = "cluster")]
        let lease_renewer = settings.cluster.as_ref().map(|options| LeaseRenewer::new(options, &settings.app));
        #[cfg(feature = "cluster")]
        if let Some(lease_renewer) = &lease_renewer {
            engine_builder = engine_builder.quota_provider(lease_renewer.cluster().clone());
        }
        if bindings.iter().any(Binding::is_shadow) {
            engine_builder = engine_builder.shadow();
        }
        let engine = engine_builder.build()?;

        let rule_sync = start_rule_sync(bindings, settings.sync.clone(), engine.clone()).await?;
        #[cfg(feature = "cluster")]
        let lease_thread = match lease_renewer {
            Some(lease_renewer) => Some(lease_renewer.spawn_thread(engine.clone()).await.map_err(Error::Thread)?),
            None => None,
        };
        let gate = Tidegate::new(engine, rule_sync, settings);
        gate.spawn_background_tasks().await;
        // A task owns the handle, so that `shutdown` stops the thread when it aborts the tasks.
        #[cfg(feature = "cluster")]
        if let Some(lease_thread) = lease_thread {
            gate.spawn_task(lease_thread.wait_for_exit()).await;
        }
        Ok(gate)
    }

    /// Removes and returns the bindings to start, including those of the pending sources.
    fn take_bindings(&mut self) -> Result<Vec<Binding>, SettingsError> {
        let mut bindings = std::mem::take(&mut self.settings.bindings);
        for source in self.pending_sources.drain(..) {
            bindings.push(self.settings.source(&source.name, &source.path_or_url)?);
        }
        if !self.settings.is_enabled {
            tracing::warn!("no rules will be loaded, because `enabled` is false");
            return Ok(Vec::new());
        }
        if bindings.is_empty() {
            tracing::warn!("no rules will be loaded, because the settings have no `datasource`");
        }
        Ok(bindings)
    }
}

/// Starts to load the rules of `bindings` into `engine` and its shadow engine.
async fn start_rule_sync(bindings: Vec<Binding>, options: SyncOptions, engine: Engine) -> Result<RuleSync, StartError> {
    let has_cluster = engine.quota_provider().is_some();
    let bindings = bindings.into_iter().map(|binding| binding.with_cluster(has_cluster)).collect();
    let load_rules = move |mode, rules| match (mode, engine.shadow()) {
        (Mode::Shadow, Some(shadow_engine)) => shadow_engine.load(rules),
        (Mode::Shadow, None) => {}
        _ => engine.load(rules),
    };
    RuleSync::start(bindings, options, load_rules).await
}
