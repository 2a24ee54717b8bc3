//! The address of a Redis server or sentinel.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ServerAddress {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl ServerAddress {
    /// Parses `host:port`, or `host` for `default_port`.
    pub(crate) fn parse(text: &str, default_port: u16) -> Self {
        if let Some((host, port)) = text.rsplit_once(':')
            && let Ok(port) = port.parse()
        {
            return Self { host: host.to_owned(), port };
        }
        Self { host: text.to_owned(), port: default_port }
    }
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
