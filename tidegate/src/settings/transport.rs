//! The `transport` section, which configures the Sentinel Dashboard and the reports to the console.

#[cfg(feature = "admin")]
use tidegate_admin::{ConsoleOptions, DashboardOptions};
use tidegate_settings::{Section, SettingsError};

#[cfg(not(feature = "admin"))]
use crate::settings::features::describe_missing_feature;
use crate::settings::model::Settings;

/// Reads the dashboard and console options. Call it after the report token and the state directory are read.
#[cfg(feature = "admin")]
pub(super) fn read_transport_settings(section: &Section<'_>, settings: &mut Settings) -> Result<(), SettingsError> {
    let hostname = sysinfo::System::host_name().ok();
    settings.dashboard = read_dashboard_options(section, hostname.clone(), &mut settings.warnings)?;
    if let Some(url) = section.parse_value("console", parse_console_url)? {
        let instance = format!("{}:{}", hostname.as_deref().unwrap_or("host"), std::process::id());
        let mut options = ConsoleOptions::new(url, instance);
        options.token = settings.report_token.clone();
        options.token_file = settings.console_dir().map(|directory| directory.join("report-token"));
        settings.console = Some(options);
    }
    Ok(())
}

/// Rejects `dashboard` and `console`, and accepts the keys that have no effect without them.
#[cfg(not(feature = "admin"))]
pub(super) fn read_transport_settings(section: &Section<'_>, _settings: &mut Settings) -> Result<(), SettingsError> {
    section.ignore_keys(&["port", "client-ip", "bind", "allow", "heartbeat-interval-ms", "write-back", "gateway"]);
    for name in ["dashboard", "console"] {
        if section.get_text(name)?.is_some() {
            return Err(section.create_error(name, describe_missing_feature("admin")));
        }
    }
    Ok(())
}

/// Returns `None` if the key `dashboard` is unset or invalid. The other keys are validated in that case too.
///
/// An invalid address is added to `warnings`, because a service can enforce its rules without the dashboard.
#[cfg(feature = "admin")]
fn read_dashboard_options(
    section: &Section<'_>,
    hostname: Option<String>,
    warnings: &mut Vec<SettingsError>,
) -> Result<Option<DashboardOptions>, SettingsError> {
    let options = ignore_invalid_value(section.parse_value("dashboard", parse_dashboard_address), warnings);
    let has_dashboard = options.is_some();
    let mut options = options.unwrap_or_else(|| DashboardOptions::new("", 0));
    options.port = section.get_integer("port")?.unwrap_or(options.port);
    options.client_ip = ignore_invalid_value(section.parse_value("client-ip", str::parse), warnings);
    options.bind = section.parse_value("bind", str::parse)?;
    options.allow = section.get_networks("allow")?;
    options.heartbeat_interval = section.get_duration("heartbeat-interval-ms")?.unwrap_or(options.heartbeat_interval);
    options.write_back = section.get_flag("write-back")?.unwrap_or(options.write_back);
    options.gateway = section.get_flag("gateway")?.unwrap_or(options.gateway);
    options.hostname = hostname;
    Ok(has_dashboard.then_some(options))
}

#[cfg(feature = "admin")]
fn ignore_invalid_value<T>(result: Result<Option<T>, SettingsError>, warnings: &mut Vec<SettingsError>) -> Option<T> {
    result.unwrap_or_else(|mut error| {
        error.message += "; the key is ignored";
        warnings.push(error);
        None
    })
}

/// Returns the default options for the first address in `list`. Java Sentinel also ignores the other addresses.
#[cfg(feature = "admin")]
fn parse_dashboard_address(list: &str) -> Result<DashboardOptions, &'static str> {
    let url = list.split(',').next().unwrap_or_default().trim();
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    let (authority, context_path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
    match port.parse() {
        Ok(port) if !host.is_empty() && !address.contains(['@', ' ', '?', '#']) => {
            let mut options = DashboardOptions::new(host, port);
            options.context_path = context_path.to_owned();
            Ok(options)
        }
        _ => Err("write `host:port` or `http://host:port/path`, without credentials or a query; there is no TLS"),
    }
}

#[cfg(feature = "admin")]
fn parse_console_url(text: &str) -> Result<String, &'static str> {
    let (scheme, address) = text.split_once("://").unwrap_or(("http", text));
    match (scheme, address.trim_end_matches('/').parse::<http::uri::Authority>()) {
        ("https", _) if !cfg!(feature = "tls") => Err("https needs the cargo feature `tls`"),
        ("http" | "https", Ok(authority)) if !address.contains('@') => Ok(format!("{scheme}://{authority}")),
        _ => Err("write `host:port` or `https://host:port`, without credentials or a path"),
    }
}
