//! The address of a Nacos server or an address server.

use std::fmt;
use std::net::Ipv6Addr;

use crate::name::InvalidName;

pub(crate) const DEFAULT_SERVER_PORT: u16 = 8848;
pub(crate) const DEFAULT_ENDPOINT_PORT: u16 = 8080;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ServerAddress {
    /// A name or an IP address, without brackets.
    pub(crate) host: String,
    /// The HTTP port.
    pub(crate) port: u16,
    /// Whether the address was written with `https://`, which requires TLS on every port.
    pub(crate) is_https: bool,
}

impl ServerAddress {
    pub(crate) fn parse(text: &str, default_port: u16) -> Result<Self, InvalidName> {
        let (scheme, authority) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        let is_https = scheme.eq_ignore_ascii_case("https");
        if !is_https && !scheme.eq_ignore_ascii_case("http") {
            return Err(InvalidName::Server);
        }
        let authority = authority.trim_end_matches('/').trim_end_matches("/nacos");
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !authority.ends_with(']') => (host, port.parse().map_err(|_| InvalidName::Server)?),
            _ => (authority, default_port),
        };
        let host = match host.strip_circumfix('[', ']') {
            Some(literal) if literal.parse::<Ipv6Addr>().is_ok() => literal,
            _ if !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) => host,
            _ => return Err(InvalidName::Server),
        };
        Ok(Self { host: host.to_owned(), port, is_https })
    }

    /// Formats `host:port`, with brackets around an IPv6 address.
    pub(crate) fn format_authority(&self, port: u16) -> String {
        let host = &self.host;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_authority(self.port))
    }
}
