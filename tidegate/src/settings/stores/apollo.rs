//! The keys of an `apollo` binding. Several default to the keys that Apollo's Java client reads.

use std::path::Path;

use tidegate_datasource_apollo::Apollo;
use tidegate_datasource_core::{Binding, Secret, Tls};
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::context::StoreContext;
use crate::settings::stores::tls::read_tls;

pub(super) fn create_binding(
    name: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    let config = ApolloConfig::from_section(section, context.base_directory)?;
    let client = context.get_or_create_client(config, ApolloConfig::create_client);
    let namespace = section.get_text("namespace-name")?.unwrap_or_else(|| "application".to_owned());
    Ok(Binding::read_only(name, client.source(&namespace, &section.get_required_text("flow-rules-key")?)))
}

#[derive(PartialEq)]
enum ServerRole {
    /// The server lists the config services.
    MetaServer,
    ConfigService,
}

#[derive(PartialEq)]
struct ApolloConfig {
    server_role: ServerRole,
    urls: Vec<String>,
    app_id: String,
    secret: Option<Secret>,
    tls: Option<Tls>,
    cluster: Option<String>,
}

impl ApolloConfig {
    fn from_section(section: &Section<'_>, base_directory: &Path) -> Result<Self, SettingsError> {
        let (server_role, urls) = read_servers(section)?;
        section.parse_value("default-flow-rule-value", validate_default_rules)?;
        let app_id = get_text_or_java_key(section, "app-id", "app.id")?
            .ok_or_else(|| create_missing_key_error(section, "app-id", "app.id"))?;
        let secret = match section.get_credential("apollo", "secret")? {
            Some(secret) => Some(secret),
            None => section.get_absolute_text("apollo.access-key.secret")?,
        };
        let tls = read_tls(section, &urls, &[], base_directory)?;
        let cluster = get_text_or_java_key(section, "cluster", "apollo.cluster")?;
        Ok(Self { server_role, urls, app_id, secret: secret.map(Secret::from), tls, cluster })
    }

    fn create_client(&self) -> Apollo {
        let mut client = match self.server_role {
            ServerRole::MetaServer => Apollo::new(&self.urls, &self.app_id),
            ServerRole::ConfigService => Apollo::with_config_services(&self.urls, &self.app_id),
        };
        if let Some(tls) = &self.tls {
            client = client.tls(tls.clone());
        }
        if let Some(cluster) = &self.cluster {
            client = client.cluster(cluster);
        }
        if let Some(secret) = &self.secret {
            client = client.access_key(secret.clone());
        }
        client
    }
}

/// Returns the role and the URLs of the servers. `config-service` takes precedence over `meta`.
fn read_servers(section: &Section<'_>) -> Result<(ServerRole, Vec<String>), SettingsError> {
    let config_services = get_text_or_java_key(section, "config-service", "apollo.config-service")?;
    let meta_servers = get_text_or_java_key(section, "meta", "apollo.meta")?;
    let (server_role, url_list) = match (config_services, meta_servers) {
        (Some(url_list), _) => (ServerRole::ConfigService, url_list),
        (None, Some(url_list)) => (ServerRole::MetaServer, url_list),
        (None, None) => return Err(create_missing_key_error(section, "meta", "apollo.meta")),
    };
    if url_list.contains('@') {
        return Err(section.create_error("meta", "must be URLs without credentials"));
    }
    Ok((server_role, url_list.split(',').map(|url| url.trim().to_owned()).collect()))
}

fn validate_default_rules(rules: &str) -> Result<(), &'static str> {
    if rules == "[]" {
        Ok(())
    } else {
        Err("Tidegate keeps the last valid rules if the key is missing; bind a file for rules that always apply")
    }
}

/// Returns the value of the binding's key `name`, or else of the Java client's key `java_name`.
fn get_text_or_java_key(section: &Section<'_>, name: &str, java_name: &str) -> Result<Option<String>, SettingsError> {
    match section.get_text(name)? {
        Some(value) => Ok(Some(value)),
        None => section.get_absolute_text(java_name),
    }
}

fn create_missing_key_error(section: &Section<'_>, name: &str, java_name: &str) -> SettingsError {
    section.create_error(name, format!("is missing, and so is `{java_name}`"))
}
