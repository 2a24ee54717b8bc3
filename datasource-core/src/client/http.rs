//! The HTTP client of the stores that have an HTTP API.

use std::time::Duration;

use reqwest::ClientBuilder;
use reqwest::redirect::Policy;

use crate::client::tls::{Tls, require_tls_feature};
use crate::error::SourceError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

/// Returns the builder of an HTTP client for a server on the same network.
///
/// The client uses no proxy and follows no redirect, so it sends credentials only to the configured server.
///
/// # Errors
///
/// Returns [`SourceError::Unreachable`] if `tls` has an invalid certificate or key, or if it is set while the cargo
/// feature `tls` is disabled.
pub fn build_http_client(tls: Option<&Tls>) -> Result<ClientBuilder, SourceError> {
    if tls.is_some() {
        require_tls_feature()?;
    }
    let builder = reqwest::Client::builder().no_proxy().redirect(Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    #[cfg(feature = "tls")]
    let builder = configure_tls(builder, tls).map_err(convert_http_error)?;
    Ok(builder)
}

#[cfg(feature = "tls")]
fn configure_tls(builder: ClientBuilder, tls: Option<&Tls>) -> reqwest::Result<ClientBuilder> {
    let mut builder = builder.tls_backend_rustls();
    let Some(tls) = tls else {
        // An empty trust store keeps a plaintext client from loading the system's root certificates.
        return Ok(builder.tls_certs_only([]));
    };
    if let Some(ca) = &tls.ca {
        builder = builder.tls_certs_only(reqwest::Certificate::from_pem_bundle(ca.as_bytes())?);
    }
    if let Some((certificate, key)) = &tls.identity {
        let pem = format!("{certificate}\n{}", key.expose());
        builder = builder.identity(reqwest::Identity::from_pem(pem.as_bytes())?);
    }
    Ok(builder)
}

/// Converts `error` to [`SourceError::Unreachable`]. It omits the request's URL, which may contain a secret.
pub fn convert_http_error(error: reqwest::Error) -> SourceError {
    SourceError::from_transport_error(error.without_url())
}
