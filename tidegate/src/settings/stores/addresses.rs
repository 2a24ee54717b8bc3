//! Reads a list of server addresses.

use tidegate_settings::{Section, SettingsError};

/// Reads a list of `host:port` addresses or URLs. The status shows them, so they must not contain credentials.
pub(super) fn read_addresses(section: &Section<'_>, name: &str) -> Result<Option<Vec<String>>, SettingsError> {
    let Some(addresses) = section.get_list(name)? else { return Ok(None) };
    if addresses.is_empty() || addresses.iter().any(|address| has_credentials_or_path(address)) {
        return Err(section.create_error(name, "must be addresses without credentials or a path"));
    }
    Ok(Some(addresses))
}

fn has_credentials_or_path(address: &str) -> bool {
    address.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/').contains(['@', '/'])
}
