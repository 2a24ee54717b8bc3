//! Reads the `tls` section of a store.

use std::path::Path;

use tidegate_datasource_core::Tls;
use tidegate_settings::{Section, SettingsError};

use crate::settings::features::describe_missing_feature;
use crate::settings::stores::pair::require_pair;

/// Returns `None` if TLS is disabled. If `tls.enabled` is unset, TLS is enabled by an `https` URL in `addresses`, by
/// any PEM file, or by a switch for one port, which only Nacos has.
pub(super) fn read_tls(
    store_section: &Section<'_>,
    addresses: &[String],
    port_switches: &[Option<bool>],
    base_directory: &Path,
) -> Result<Option<Tls>, SettingsError> {
    let section = store_section.get_section("tls");
    let ca = read_pem_file(&section, "ca-file", PemKind::Certificate, base_directory)?;
    let certificate = read_pem_file(&section, "cert-file", PemKind::Certificate, base_directory)?;
    let private_key = read_pem_file(&section, "key-file", PemKind::PrivateKey, base_directory)?;
    let identity = require_pair(&section, ("cert-file", certificate), ("key-file", private_key))?
        .map(|(certificate, private_key)| (certificate.trim().to_owned(), private_key.into()));

    let has_scheme = |scheme| addresses.iter().any(|address| address.starts_with(scheme));
    // One port without TLS implies TLS on the other, unless every switch is off.
    let has_tls_port = port_switches.iter().any(Option::is_some) && port_switches.iter().any(|on| *on != Some(false));
    let is_implied = ca.is_some() || identity.is_some() || has_scheme("https://") || has_tls_port;
    if !section.get_flag("enabled")?.unwrap_or(is_implied) {
        if has_scheme("https://") {
            return Err(section.create_error("enabled", "is false, but an address is https"));
        }
        return Ok(None);
    }
    if !cfg!(feature = "tls") {
        return Err(section.create_section_error(describe_missing_feature("tls")));
    }
    if has_scheme("http://") {
        return Err(section.create_section_error("is enabled, but an address is http"));
    }
    let mut tls = Tls::default();
    tls.ca = ca;
    tls.identity = identity;
    Ok(Some(tls))
}

#[derive(Clone, Copy)]
enum PemKind {
    Certificate,
    PrivateKey,
}

/// Reads the file whose path is in the key `name`, and checks that it contains a PEM block of the expected kind.
fn read_pem_file(
    section: &Section<'_>,
    name: &str,
    expected_kind: PemKind,
    base_directory: &Path,
) -> Result<Option<String>, SettingsError> {
    let Some(path) = section.get_path(name, base_directory)? else { return Ok(None) };
    let pem = std::fs::read_to_string(path)
        .map_err(|error| section.create_error(name, format!("cannot be read: {error}")))?;
    match expected_kind {
        PemKind::Certificate if !pem.contains("CERTIFICATE-----") => {
            Err(section.create_error(name, "contains no certificate in PEM format"))
        }
        PemKind::PrivateKey if !pem.contains("PRIVATE KEY-----") || pem.contains("ENCRYPTED") => {
            Err(section.create_error(name, "contains no unencrypted key in PEM format"))
        }
        _ => Ok(Some(pem)),
    }
}
