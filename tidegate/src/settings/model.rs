//! The parsed settings and their defaults.

use std::path::{Path, PathBuf};

use tidegate_datasource_core::{Binding, Secret, SyncOptions};
use tidegate_engine::EngineBuilder;
use tidegate_settings::{Environment, SettingsError};

#[cfg(feature = "cluster")]
use crate::cluster::ClusterOptions;
use crate::settings::console::ConsoleUser;
use crate::settings::discovery::DiscoverySettings;
#[cfg(feature = "server")]
use crate::settings::filter::FilterSettings;
use crate::settings::stores::context::ClientCache;

/// The parsed content of a settings file. To start from it, convert it to a [`Builder`](crate::Builder) with `from`.
#[derive(Debug)]
pub struct Settings {
    pub(crate) app: String,
    pub(crate) app_version: String,
    pub(crate) is_enabled: bool,
    pub(super) warnings: Vec<SettingsError>,
    pub(crate) discovery: DiscoverySettings,
    pub(crate) engine: EngineBuilder,
    pub(crate) sync: SyncOptions,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) store_clients: ClientCache,
    #[cfg(feature = "server")]
    pub(crate) filter: FilterSettings,
    #[cfg(feature = "cluster")]
    pub(crate) cluster: Option<ClusterOptions>,
    #[cfg(feature = "admin")]
    pub(crate) dashboard: Option<tidegate_admin::DashboardOptions>,
    #[cfg(feature = "admin")]
    pub(crate) console: Option<tidegate_admin::ConsoleOptions>,
    pub(super) report_token: Option<Secret>,
    /// An error is deferred until the console requests the users.
    pub(super) console_users: Result<Vec<ConsoleUser>, SettingsError>,
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_environment(&get_process_variable)
    }
}

impl Settings {
    /// Returns the default settings, of which only the state directory depends on `environment`.
    pub(super) fn from_environment(environment: Environment<'_>) -> Self {
        let state_dir = get_state_directory_override(environment).or_else(get_default_state_directory);
        let mut sync = SyncOptions::default();
        sync.state_dir = state_dir;
        Self {
            app: get_executable_name().unwrap_or_else(|| "app".to_owned()),
            app_version: String::new(),
            is_enabled: true,
            warnings: Vec::new(),
            discovery: DiscoverySettings::default(),
            engine: EngineBuilder::default(),
            sync,
            bindings: Vec::new(),
            store_clients: ClientCache::default(),
            #[cfg(feature = "server")]
            filter: FilterSettings::default(),
            #[cfg(feature = "cluster")]
            cluster: None,
            #[cfg(feature = "admin")]
            dashboard: None,
            #[cfg(feature = "admin")]
            console: None,
            report_token: None,
            console_users: Ok(Vec::new()),
        }
    }

    /// Returns the application's name.
    pub fn app(&self) -> &str {
        &self.app
    }

    /// Returns the bindings under `datasource`.
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// Returns the users under `console.users`.
    ///
    /// # Errors
    ///
    /// Fails if the `console` section is invalid. Loading the settings does not report this error, because a service
    /// ignores the section and therefore does not need the variables that hold the tokens.
    pub fn console_users(&self) -> Result<&[ConsoleUser], SettingsError> {
        self.console_users.as_deref().map_err(Clone::clone)
    }

    /// Returns `transport.console-token`, which authenticates an instance's reports to the console.
    pub fn report_token(&self) -> Option<&Secret> {
        self.report_token.as_ref()
    }

    /// Returns the key `enabled`. If it is `false`, no rules are loaded.
    pub fn is_enabled(&self) -> bool {
        self.is_enabled
    }

    /// Returns the keys and imports that are ignored. Starting a gate logs them.
    pub fn warnings(&self) -> &[SettingsError] {
        &self.warnings
    }

    /// Returns the state directory, or `None` if it is unset and the user has no default one.
    pub fn state_dir(&self) -> Option<&Path> {
        self.sync.state_dir.as_deref()
    }

    /// Returns the directory in which a console stores its history and its tokens, or `None` if there is no state
    /// directory.
    pub fn console_dir(&self) -> Option<PathBuf> {
        self.state_dir().map(|state_directory| state_directory.join("console"))
    }
}

pub(super) fn get_process_variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Returns `TIDEGATE_STATE_DIR`, which overrides both the default and the key `state-dir`.
pub(super) fn get_state_directory_override(environment: Environment<'_>) -> Option<PathBuf> {
    environment("TIDEGATE_STATE_DIR").filter(|directory| !directory.is_empty()).map(PathBuf::from)
}

fn get_default_state_directory() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("tidegate"))
}

fn get_executable_name() -> Option<String> {
    let executable = std::env::current_exe().ok()?;
    Some(executable.file_stem()?.to_string_lossy().into_owned())
}
