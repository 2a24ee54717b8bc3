//! The TLS settings of a connection to a store.

use crate::error::SourceError;
use crate::secret::Secret;

/// The TLS settings of a connection to a store. The server's certificate is always verified.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tls {
    /// The trusted CA certificates, in PEM. With `None`, the system's root certificates are trusted.
    pub ca: Option<String>,
    /// A client certificate and its private key, both in PEM.
    pub identity: Option<(String, Secret)>,
}

impl Tls {
    /// Installs the default crypto provider of rustls, unless the application has installed one. A store crate calls
    /// this before it uses a client library that takes no provider.
    ///
    /// # Errors
    ///
    /// Returns [`SourceError::Unreachable`] if the cargo feature `tls` is disabled.
    pub fn install_crypto_provider(&self) -> Result<(), SourceError> {
        // rustls panics if two providers are linked and neither is installed. The ignored error means that a provider
        // is already installed.
        #[cfg(feature = "tls")]
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        require_tls_feature()
    }
}

pub(super) fn require_tls_feature() -> Result<(), SourceError> {
    if cfg!(feature = "tls") {
        Ok(())
    } else {
        Err(SourceError::Unreachable("TLS needs the cargo feature `tls`".to_owned()))
    }
}

#[cfg(all(test, feature = "tls"))]
mod tests {
    use rustls::crypto::CryptoProvider;

    use super::Tls;

    #[test]
    fn install_crypto_provider_sets_the_default_provider() {
        assert!(CryptoProvider::get_default().is_none());
        Tls::default().install_crypto_provider().unwrap();
        assert!(CryptoProvider::get_default().is_some());
    }
}
