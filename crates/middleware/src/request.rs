//! Extracts the values that rules match on from a request.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::{ConnectInfo, MatchedPath, OriginalUri};
use http::request::Parts;
use http::{Method, header};
use tidegate_engine::GatewayRequest;
use tidegate_engine::http_head::find_query_value;
use tidegate_rules::RequestPart;

use crate::config::{Config, ResourceNaming};

/// A request's head, with the configuration that determines how it is interpreted.
pub(crate) struct InboundRequest<'a> {
    pub(crate) parts: &'a Parts,
    pub(crate) config: &'a Config,
}

impl<'a> InboundRequest<'a> {
    /// The full path. It comes from `OriginalUri`, because a nested router strips its prefix from the request's URI.
    #[inline]
    pub(crate) fn path(&self) -> &'a str {
        self.parts.extensions.get::<OriginalUri>().map_or(&self.parts.uri, |original| &original.0).path()
    }

    #[inline]
    pub(crate) fn origin(&self) -> Option<Cow<'a, str>> {
        let extract_origin = self.config.origin_extractor.as_ref()?;
        extract_origin(self.parts)
    }

    /// Parses the service name that a Spring Cloud Huawei client sends. The header is JSON that may be URL-encoded.
    pub(crate) fn parse_huawei_origin(&self) -> Option<Cow<'a, str>> {
        let header = self.parts.headers.get("x-invocation-context")?.as_bytes();
        let context: serde_json::Value = match serde_json::from_slice(header) {
            Ok(context) => context,
            Err(_) => {
                let decoded_header: String = form_urlencoded::parse(header).map(|(text, _)| text).collect();
                serde_json::from_str(&decoded_header).ok()?
            }
        };
        Some(context["x-microservice-name"].as_str()?.to_owned().into())
    }

    #[inline]
    pub(crate) fn resource_name(&self) -> Option<Cow<'a, str>> {
        let Self { parts, config } = *self;
        let template = match &config.naming {
            ResourceNaming::Custom(extract_name) => return extract_name(parts),
            ResourceNaming::Framework if config.is_grpc => {
                return Some(parts.uri.path().trim_start_matches('/').into());
            }
            ResourceNaming::Framework => parts.extensions.get::<MatchedPath>()?.as_str(),
            ResourceNaming::Routes(routes) => routes.at(parts.uri.path()).ok()?.value,
        };
        Some(if config.has_method_prefix { [self.method_prefix(), template].concat().into() } else { template.into() })
    }

    /// The text that precedes the template in a resource name.
    ///
    /// Clients can send arbitrary methods, so all uncommon methods share one prefix and cannot create more resources.
    pub(crate) fn method_prefix(&self) -> &'static str {
        if !self.config.has_method_prefix {
            return "";
        }
        match self.parts.method {
            // Servers run the GET handler for a HEAD request, so HEAD must not bypass the rules for GET.
            Method::GET | Method::HEAD => "GET:",
            Method::POST => "POST:",
            Method::PUT => "PUT:",
            Method::DELETE => "DELETE:",
            Method::PATCH => "PATCH:",
            Method::OPTIONS => "OPTIONS:",
            _ => "OTHER:",
        }
    }

    fn peer_ip(&self) -> Option<IpAddr> {
        if let Some(extract_peer) = &self.config.peer_extractor {
            return extract_peer(self.parts);
        }
        let extensions = &self.parts.extensions;
        match extensions.get::<ConnectInfo<SocketAddr>>() {
            Some(ConnectInfo(address)) => Some(address.ip()),
            None => extensions.get::<SocketAddr>().map(SocketAddr::ip),
        }
    }

    /// Returns the peer's address or, if the peer is a trusted proxy, the last `X-Forwarded-For` address that is not.
    fn resolve_client_ip(&self) -> Option<IpAddr> {
        let Some(peer_ip) = self.peer_ip() else {
            if !self.config.logged_warnings.missing_peer.swap(true, Relaxed) {
                tracing::error!(
                    "a gateway rule limits by client IP, but requests have no peer address, so the rule has no effect; \
                     serve with `into_make_service_with_connect_info::<SocketAddr>()`, or set `ServerLayer::peer`"
                );
            }
            return None;
        };
        let header_values = self.parts.headers.get_all("x-forwarded-for").iter().rev();
        let mut forwarded_ips =
            header_values.flat_map(|list| list.as_bytes().rsplit(|byte| *byte == b',')).map_while(parse_forwarded_ip);
        let mut client_ip = peer_ip.to_canonical();
        while self.config.trusted_proxies.iter().any(|network| network.contains(&client_ip)) {
            let Some(previous_hop) = forwarded_ips.next() else { break };
            client_ip = previous_hop;
        }
        Some(client_ip)
    }

    fn host(&self) -> Option<&'a [u8]> {
        // In HTTP/2 the host is in the URI.
        match self.parts.uri.authority() {
            Some(authority) => Some(authority.as_str().as_bytes()),
            None => Some(self.parts.headers.get(header::HOST)?.as_bytes()),
        }
    }

    fn find_cookie(&self, name: &str) -> Option<&'a [u8]> {
        let header_values = self.parts.headers.get_all(header::COOKIE).iter();
        let mut pairs = header_values.flat_map(|list| list.as_bytes().split(|byte| *byte == b';'));
        let value = pairs.find_map(|pair| pair.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(value.strip_circumfix(b"\"", b"\"").unwrap_or(value))
    }
}

/// Parses one `X-Forwarded-For` element, which may include a port.
fn parse_forwarded_ip(element: &[u8]) -> Option<IpAddr> {
    let text = std::str::from_utf8(element).ok()?.trim();
    let ip = match text.parse::<IpAddr>() {
        Ok(ip) => ip,
        Err(_) => text.parse::<SocketAddr>().ok()?.ip(),
    };
    Some(ip.to_canonical())
}

impl GatewayRequest for InboundRequest<'_> {
    fn part(&self, part: RequestPart, name: &str) -> Option<Cow<'_, [u8]>> {
        Some(match part {
            RequestPart::ClientIp => self.resolve_client_ip()?.to_string().into_bytes().into(),
            RequestPart::Host => self.host()?.to_ascii_lowercase().into(),
            RequestPart::Header => self.parts.headers.get(name)?.as_bytes().into(),
            RequestPart::Query => find_query_value(self.parts.uri.query(), name)?,
            RequestPart::Cookie => self.find_cookie(name)?.into(),
        })
    }
}
