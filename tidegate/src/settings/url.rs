//! Converts a source URL to the keys that a settings file would have for the same binding.
//!
//! No error message contains the URL, because the URL may contain a password.

use tidegate_rules::syntax::normalize_key;
use tidegate_settings::{Environment, Properties, SettingsError, is_secret_key};

use crate::settings::stores::kinds::STORE_KINDS;

/// The name of a key, and its value.
type KeyValue<'u> = (&'u str, &'u str);

pub(super) struct ParsedSource<'u, 'e> {
    pub(super) store_kind: &'u str,
    pub(super) properties: Properties<'e>,
}

/// Parses `path_or_url`. Any text without `://` is a path.
pub(super) fn parse_source_url<'u, 'e>(
    path_or_url: &'u str,
    environment: Environment<'e>,
) -> Result<ParsedSource<'u, 'e>, SettingsError> {
    let (store_kind, remainder) = path_or_url.split_once("://").unwrap_or(("file", path_or_url));
    let pairs = if store_kind == "file" { vec![("file", remainder)] } else { parse_remote_url(store_kind, remainder)? };
    // An unset shell variable in the URL must not select the default server or group.
    if let Some((name, _)) = pairs.iter().find(|(name, value)| value.trim().is_empty() && *name != "namespace") {
        return Err(SettingsError::new(format!("the source's {name} is empty")));
    }
    Ok(ParsedSource { store_kind, properties: Properties::from_pairs(&pairs, environment) })
}

/// Parses `remainder`, the `SERVERS/PATH?QUERY` part of a URL whose scheme is `store_kind`.
fn parse_remote_url<'u>(store_kind: &str, remainder: &'u str) -> Result<Vec<KeyValue<'u>>, SettingsError> {
    let (location, query) = remainder.split_once('?').unwrap_or((remainder, ""));
    let (servers, path) = location.split_once('/').unwrap_or((location, ""));
    let parameters = parse_query(query);
    if servers.contains('@') || parameters.iter().any(|(name, _)| is_secret_key(name)) {
        return Err(SettingsError::new(
            "a source's URL cannot contain credentials; put them in the settings or the environment",
        ));
    }
    let create_format_error = |path_format: &str| {
        SettingsError::new(format!("the URL must have the format {store_kind}://HOST:PORT/{path_format}"))
    };
    let segments: Vec<_> = path.splitn(3, '/').collect();
    let mut pairs = match (store_kind, segments.as_slice()) {
        ("nacos", &[group, data_id]) => vec![("server-addr", servers), ("group-id", group), ("data-id", data_id)],
        ("nacos", _) => return Err(create_format_error("GROUP/DATA-ID[?namespace=ID]")),
        ("apollo", &[app_id, namespace, key]) => {
            vec![("meta", servers), ("app-id", app_id), ("namespace-name", namespace), ("flow-rules-key", key)]
        }
        ("apollo", _) => return Err(create_format_error("APP/NAMESPACE/KEY")),
        ("zk", [""]) => return Err(create_format_error("PATH")),
        ("zk", _) => vec![("server-addr", servers), ("path", &location[servers.len()..])],
        ("etcd" | "consul" | "redis", [""]) => return Err(create_format_error("KEY")),
        ("etcd", _) => vec![("endpoints", servers), ("rule-key", path)],
        ("redis", _) if parameters.iter().any(|(name, _)| normalize_key(name) == "masterid") => {
            vec![("nodes", servers), ("rule-key", path)]
        }
        ("consul" | "redis", _) => match servers.split_once(':') {
            Some((host, port)) if !servers.contains(',') => vec![("host", host), ("port", port), ("rule-key", path)],
            _ => return Err(create_format_error("KEY")),
        },
        _ => return Err(create_unknown_scheme_error(store_kind)),
    };
    pairs.extend(parameters);
    Ok(pairs)
}

fn parse_query(query: &str) -> Vec<KeyValue<'_>> {
    let parameters = query.split('&').filter(|parameter| !parameter.is_empty());
    parameters.map(|parameter| parameter.split_once('=').unwrap_or((parameter, ""))).collect()
}

fn create_unknown_scheme_error(scheme: &str) -> SettingsError {
    let remote_schemes: Vec<_> =
        STORE_KINDS.iter().filter(|kind| **kind != "file").map(|kind| format!("{kind}://")).collect();
    SettingsError::new(format!(
        "{scheme}:// is not a kind of source; use a path, or one of {}",
        remote_schemes.join(", ")
    ))
}
