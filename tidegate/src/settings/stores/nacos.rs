//! The keys of a `nacos` binding and of a Nacos registry.

use std::sync::Arc;

use tidegate_datasource_core::{Binding, Discovery};
use tidegate_datasource_nacos::Nacos;
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::context::StoreContext;
use crate::settings::stores::login::read_login;
use crate::settings::stores::tls::read_tls;

const DEFAULT_GROUP: &str = "DEFAULT_GROUP";

pub(super) fn create_binding(
    name: &str,
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Binding, SettingsError> {
    let client = read_client(section, context)?;
    let group = section.get_text("group-id")?;
    let data_id = section.get_required_text("data-id")?;
    let source = client
        .source(group.as_deref().unwrap_or(DEFAULT_GROUP), &data_id)
        .map_err(|error| SettingsError::new(format!("binding {name:?}: {error}")))?;
    Ok(Binding::new(name, source))
}

pub(crate) fn create_nacos_registry(
    section: &Section<'_>,
    context: &StoreContext<'_>,
) -> Result<Arc<dyn Discovery>, SettingsError> {
    let group = section.get_text("group")?;
    let registry = read_client(section, context)?
        .discovery(group.as_deref().unwrap_or(DEFAULT_GROUP))
        .map_err(|error| section.create_section_error(format!("is not valid: {error}")))?;
    Ok(Arc::new(registry))
}

fn read_client(section: &Section<'_>, context: &StoreContext<'_>) -> Result<Nacos, SettingsError> {
    let mut client = read_servers(section, context)?;
    if let Some(namespace) = section.get_text("namespace")? {
        client = client.namespace(&namespace);
    }
    if let Some(offset) = section.get_integer::<i32>("grpc-port-offset")? {
        if offset.unsigned_abs() > u16::MAX.into() {
            return Err(section.create_error("grpc-port-offset", "must be the gRPC port minus the HTTP port"));
        }
        client = client.grpc_port_offset(offset);
    }
    client = read_paths(client, section)?;
    client = read_credentials(client, section)?;
    Ok(context.get_or_create_client(client, Nacos::clone))
}

/// Reads the addresses, and TLS for each of the two ports.
fn read_servers(section: &Section<'_>, context: &StoreContext<'_>) -> Result<Nacos, SettingsError> {
    let (client, mut addresses) = match (section.get_list("server-addr")?, section.get_text("endpoint")?) {
        (None, Some(endpoint)) => {
            let client = Nacos::with_endpoint(&endpoint, "");
            let client = client.map_err(|error| section.create_invalid_value_error("endpoint", error))?;
            // An address server in clear text says nothing about the servers that it lists.
            (client, if endpoint.starts_with("https://") { vec![endpoint] } else { Vec::new() })
        }
        (addresses, _) => {
            let addresses = addresses.unwrap_or_else(|| vec!["127.0.0.1".to_owned()]);
            let client = Nacos::new(&addresses, "");
            (client.map_err(|error| section.create_invalid_value_error("server-addr", error))?, addresses)
        }
    };
    let tls_section = section.get_section("tls");
    let grpc_switch = tls_section.get_flag("grpc")?;
    let http_switch = tls_section.get_flag("http")?;
    let is_https = addresses.iter().any(|address| address.starts_with("https://"));
    for (name, switch) in [("grpc", grpc_switch), ("http", http_switch)] {
        if is_https && switch == Some(false) {
            return Err(tls_section.create_error(name, "is false, but an address is https; remove the scheme"));
        }
    }
    if http_switch == Some(false) {
        addresses.retain(|address| !address.starts_with("http://"));
    }
    let switches = [grpc_switch, http_switch];
    let is_enabled = tls_section.get_flag("enabled")?;
    if switches == [Some(false); 2] {
        if is_enabled == Some(true) {
            return Err(tls_section.create_error("enabled", "is true, but `grpc` and `http` are both false"));
        }
    } else if is_enabled == Some(false) && switches.contains(&Some(true)) {
        return Err(tls_section.create_error("enabled", "is false, but `grpc` or `http` is true"));
    }
    let tls = read_tls(section, &addresses, &switches, context.base_directory)?;
    let grpc_tls = tls.clone().filter(|_| grpc_switch != Some(false));
    let http_tls = tls.filter(|_| http_switch != Some(false));
    Ok(client.grpc_tls(grpc_tls).http_tls(http_tls))
}

fn read_paths(mut client: Nacos, section: &Section<'_>) -> Result<Nacos, SettingsError> {
    let context_path = section.get_text("context-path")?;
    if let Some(context_path) = &context_path {
        client = client.context_path(context_path);
    }
    let endpoint_context_path = section.get_text("endpoint-context-path")?;
    let list_name = section.get_text("endpoint-cluster-name")?;
    if endpoint_context_path.is_none() && list_name.is_none() {
        return Ok(client);
    }
    let prefix = endpoint_context_path.or(context_path).unwrap_or_else(|| "nacos".to_owned());
    let list_name = list_name.as_deref().unwrap_or("serverlist");
    Ok(client.endpoint_path(&format!("{}/{list_name}", prefix.trim_end_matches('/'))))
}

fn read_credentials(mut client: Nacos, section: &Section<'_>) -> Result<Nacos, SettingsError> {
    if let Some(login) = read_login(section, "nacos", "username", "password")? {
        client = client.login(login.user, login.password);
    }
    let access_key = read_login(section, "nacos", "access-key", "secret-key")?;
    let credentials_url = section.get_text("security-credentials-url")?;
    let has_key = access_key.is_some() || credentials_url.is_some();
    if let Some(access_key) = access_key {
        client = client.access_key(access_key.user, access_key.password);
    }
    // As in Java, a role's temporary key takes precedence over a fixed one.
    if let Some(url) = credentials_url {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(section.create_error("security-credentials-url", "must start with http:// or https://"));
        }
        client = client.security_credentials_url(&url);
    }
    if let Some(region_id) = section.get_text("signature-region-id")? {
        if !has_key {
            return Err(section.create_error("signature-region-id", "needs `access-key` or `security-credentials-url`"));
        }
        client = client.signature_region(&region_id);
    }
    Ok(client)
}
