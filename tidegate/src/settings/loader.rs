//! Loads the settings from a file, and a single binding from a path or a URL.

use std::path::Path;

use tidegate_datasource_core::Binding;
use tidegate_engine::EngineBuilder;
use tidegate_settings::{Environment, Section, SettingsError, load_properties};

use crate::settings::binding::{read_binding, read_store_binding};
use crate::settings::cluster::read_cluster_settings;
use crate::settings::console::{read_console_users, read_token};
use crate::settings::discovery::DiscoverySettings;
#[cfg(feature = "server")]
use crate::settings::filter::FilterSettings;
use crate::settings::model::{Settings, get_process_variable, get_state_directory_override};
use crate::settings::stores::context::StoreContext;
use crate::settings::stores::kinds::STORE_KINDS;
use crate::settings::transport::read_transport_settings;
use crate::settings::url::parse_source_url;

/// Keys of Spring Cloud Alibaba that have no meaning outside a JVM.
const JAVA_ONLY_KEYS: &[&str] = &["eager", "block-page", "servlet", "log", "metric", "scg", "zuul", "filter.order"];

impl Settings {
    /// Reads a YAML or `.properties` file, the files of its active profiles, and its imports. `bootstrap.*` and
    /// `application.*` are read together. It does not connect to any store.
    ///
    /// # Errors
    ///
    /// Fails if a file cannot be read or parsed, if one of Tidegate's keys is unknown, missing or invalid, or if a key
    /// needs a cargo feature that is disabled.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, SettingsError> {
        Self::from_file_with(path, get_process_variable)
    }

    /// Reads a file as [`from_file`](Self::from_file) does, but looks up variables in `environment` instead of the
    /// process's environment.
    ///
    /// # Errors
    ///
    /// Fails as [`from_file`](Self::from_file) does.
    pub fn from_file_with(
        path: impl AsRef<Path>,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SettingsError> {
        let path = path.as_ref();
        load_settings(path, &environment)
            .map_err(|error| if error.file.is_some() { error } else { error.with_location(path, None) })
    }

    /// Creates the binding `name` to a path, or to a URL in one of these formats:
    ///
    /// - `nacos://HOST:PORT/GROUP/DATA-ID[?namespace=ID]`
    /// - `zk://HOST:PORT/PATH`
    /// - `apollo://HOST:PORT/APP/NAMESPACE/KEY`
    /// - `etcd://HOST:PORT/KEY`, and the same with `consul` or `redis`. The key is the text after the first slash.
    ///
    /// Other keys of a binding follow as `?key=value`. Multiple servers are separated by commas. Credentials come from environment variables, such as
    /// `TIDEGATE_NACOS_USERNAME` and `TIDEGATE_NACOS_PASSWORD`, or `TIDEGATE_ETCD_USER` and `TIDEGATE_ETCD_PASSWORD`.
    ///
    /// # Errors
    ///
    /// Fails if the URL is malformed, contains credentials or an unknown parameter, or names a store whose cargo
    /// feature is disabled.
    pub fn source(&self, name: &str, path_or_url: &str) -> Result<Binding, SettingsError> {
        let source = parse_source_url(path_or_url, &get_process_variable)?;
        let section = Section::from_url(&source.properties);
        let context = StoreContext::new(Path::new(""), &self.store_clients);
        let binding = read_store_binding(name, source.store_kind, &section, &context)?;
        section.reject_unknown_keys()?;
        Ok(binding)
    }
}

fn load_settings(path: &Path, environment: Environment<'_>) -> Result<Settings, SettingsError> {
    let properties = load_properties(path, environment)?;
    let root = Section::from_settings_file(&properties, STORE_KINDS)?;
    let base_directory = path.parent().unwrap_or(path);
    let mut settings = Settings::from_environment(environment);
    settings.warnings.clone_from(&properties.warnings);

    read_application_settings(&root, &mut settings)?;
    settings.is_enabled = root.get_flag("enabled")?.unwrap_or(true);
    if let Some(state_directory) = root.get_path("state-dir", base_directory)?
        && get_state_directory_override(environment).is_none()
    {
        settings.sync.state_dir = Some(state_directory);
    }
    if let Some(start_timeout) = root.get_duration("start-timeout")? {
        settings.sync.start_timeout = start_timeout;
    }
    settings.engine = read_engine_settings(&root)?;

    let context = StoreContext::new(base_directory, &settings.store_clients);
    if settings.is_enabled {
        for (name, section) in root.get_section("datasource").list_subsections() {
            settings.bindings.push(read_binding(&name, &section, &context)?.defined_in(path));
        }
        read_cluster_settings(&root.get_section("cluster"), &context, &mut settings)?;
    } else {
        // A profile that disables Tidegate does not have to set the variables that the data sources use.
        root.ignore_keys(&["datasource", "cluster"]);
    }
    settings.discovery = DiscoverySettings::from_root(&root, &context)?;

    #[cfg(feature = "server")]
    {
        settings.filter = FilterSettings::from_root(&root)?;
    }
    #[cfg(not(feature = "server"))]
    root.ignore_keys(&["filter", "http-method-specify", "web-context-unify"]);

    settings.report_token = read_token(&root.get_section("transport"), "console-token")?;
    settings.console_users = read_console_users(&root);
    root.ignore_keys(&["console"]);
    read_transport_settings(&root.get_section("transport"), &mut settings)?;

    root.ignore_keys(JAVA_ONLY_KEYS);
    settings.warnings.extend(root.reject_unknown_keys()?);
    Ok(settings)
}

/// Reads the application's name and version, which default to the keys of a Java service.
fn read_application_settings(root: &Section<'_>, settings: &mut Settings) -> Result<(), SettingsError> {
    // These values are only labels, so an invalid one, such as a token that the Java build would replace, is skipped.
    let get_java_label = |name| root.get_absolute_text(name).ok().flatten();
    let app = root
        .get_text("app")?
        .or_else(|| get_java_label("project.name"))
        .or_else(|| get_java_label("spring.application.name"));
    if let Some(app) = app {
        settings.app = app;
    }
    settings.app_version = root
        .get_text("app-version")?
        .or_else(|| get_java_label("spring.cloud.servicecomb.discovery.version"))
        .unwrap_or_default();
    Ok(())
}

fn read_engine_settings(root: &Section<'_>) -> Result<EngineBuilder, SettingsError> {
    let mut builder = EngineBuilder::default();
    if let Some(cold_factor) = root.get_integer("flow.cold-factor")? {
        builder = builder.cold_factor(cold_factor);
    }
    if let Some(bucket_count) = root.get_integer("flow.window-buckets")? {
        builder = builder.buckets(bucket_count);
    }
    if let Some(max_resources) = root.get_integer("max-resources")? {
        builder = builder.max_resources(max_resources);
    }
    if let Some(max_values) = root.get_integer("max-values")? {
        builder = builder.max_values(max_values);
    }
    builder.validate().map_err(SettingsError::new)?;
    Ok(builder)
}
