//! Reads the keys `host`, `port` and `tls` of a store that has a single address.

use std::path::Path;

use tidegate_datasource_core::Tls;
use tidegate_settings::{Section, SettingsError};

use crate::settings::stores::addresses::read_addresses;
use crate::settings::stores::tls::read_tls;

#[derive(PartialEq)]
pub(super) struct Endpoint {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: Option<Tls>,
}

pub(super) fn read_endpoint(
    section: &Section<'_>,
    default_port: u16,
    base_directory: &Path,
) -> Result<Endpoint, SettingsError> {
    let addresses = read_addresses(section, "host")?.unwrap_or_else(|| vec!["localhost".to_owned()]);
    // The address may have a scheme and a trailing slash.
    match addresses[0].rsplit('/').find(|part| !part.is_empty()) {
        Some(host) if addresses.len() == 1 && !host.contains(':') => Ok(Endpoint {
            host: host.to_owned(),
            port: section.get_integer("port")?.unwrap_or(default_port),
            tls: read_tls(section, &addresses, &[], base_directory)?,
        }),
        _ => Err(section.create_error("host", "must be one host name or IPv4 address; set the port in `port`")),
    }
}
