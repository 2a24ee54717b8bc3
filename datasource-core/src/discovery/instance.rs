//! The address of one instance of a service.

use std::net::IpAddr;
use std::str::FromStr;

/// The address at which one instance of a service accepts requests. It parses from `host:port` or
/// `https://host:port`.
///
/// ```
/// let instance: tidegate_datasource_core::Instance = "https://10.0.0.7:8443".parse()?;
/// assert!(instance.is_secure && instance.address() == "10.0.0.7:8443");
/// # Ok::<(), tidegate_datasource_core::InvalidInstance>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Instance {
    /// A host name, or an IP address without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Whether the instance uses TLS.
    pub is_secure: bool,
    /// Whether the instance declares that every request to its service is safe to retry.
    pub is_retryable: bool,
}

/// The error for an invalid instance address. It omits the input, which may contain a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an instance is `host:port` or `https://host:port`, with an address that other hosts can reach and no path")]
#[non_exhaustive]
pub struct InvalidInstance;

impl Instance {
    /// Creates an instance without TLS.
    ///
    /// # Errors
    ///
    /// Fails if `host` is neither a host name nor an IP address, if it is an unspecified address such as `0.0.0.0`,
    /// or if `port` is 0.
    pub fn new(host: &str, port: u16) -> Result<Self, InvalidInstance> {
        if !is_valid_host(host) || port == 0 {
            return Err(InvalidInstance);
        }
        Ok(Self { host: host.to_owned(), port, is_secure: false, is_retryable: false })
    }

    /// Declares that every request to this service, including a `POST`, is safe to retry.
    #[must_use]
    pub fn retryable(self) -> Self {
        Self { is_retryable: true, ..self }
    }

    /// Returns `host:port`, with an IPv6 address in brackets.
    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

fn is_valid_host(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => !address.is_unspecified(),
        Err(_) => !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)),
    }
}

impl FromStr for Instance {
    type Err = InvalidInstance;

    fn from_str(text: &str) -> Result<Self, InvalidInstance> {
        let text = text.trim();
        let (scheme, address) = text.split_once("://").unwrap_or(("http", text));
        let is_secure = match scheme {
            "http" => false,
            "https" => true,
            _ => return Err(InvalidInstance),
        };
        let (host, port) = address.trim_end_matches('/').rsplit_once(':').ok_or(InvalidInstance)?;
        let port = port.parse().map_err(|_| InvalidInstance)?;
        Ok(Self { is_secure, ..Self::new(host.trim_matches(['[', ']']), port)? })
    }
}
