//! A rustls configuration for the stores that open their own sockets.

use std::error::Error;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::client::tls::Tls;
use crate::error::SourceError;

/// Builds a client configuration from `tls`. It uses the application's crypto provider if there is one, and installs none.
///
/// # Errors
///
/// Returns [`SourceError::Unreachable`] if a certificate or the key is invalid, or if the system has no root certificates.
pub fn build_rustls_config(tls: &Tls) -> Result<ClientConfig, SourceError> {
    try_build_config(tls).map_err(|error| SourceError::unreachable(&*error).add_context("the TLS settings are invalid"))
}

fn try_build_config(tls: &Tls) -> Result<ClientConfig, Box<dyn Error>> {
    let provider = CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(aws_lc_rs::default_provider()));
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match &tls.ca {
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            for certificate in CertificateDer::pem_slice_iter(pem.as_bytes()) {
                roots.add(certificate?)?;
            }
            builder.with_root_certificates(roots)
        }
        None => builder.with_platform_verifier()?,
    };
    let Some((chain, key)) = &tls.identity else { return Ok(builder.with_no_client_auth()) };
    let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<_, _>>()?;
    // The parser's own message can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(key.expose().as_bytes()).map_err(|_| "the private key is not valid PEM")?;
    Ok(builder.with_client_auth_cert(chain, key)?)
}
