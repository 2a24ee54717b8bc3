//! A client-independent view of an outbound request.

use std::borrow::Cow;

use http::{HeaderMap, Method};
use tidegate_engine::GatewayRequest;
use tidegate_engine::http_head::find_query_value;
use tidegate_rules::RequestPart;

/// The head of an outbound request, in the same form for every HTTP client.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RequestHead<'a> {
    /// The request's HTTP method.
    pub method: &'a Method,
    /// The URI's path, without the query string.
    pub path: &'a str,
    /// The URI's query string, not percent-decoded.
    pub query: Option<&'a str>,
    /// The request's headers.
    pub headers: &'a HeaderMap,
}

impl GatewayRequest for RequestHead<'_> {
    fn part(&self, part: RequestPart, name: &str) -> Option<Cow<'_, [u8]>> {
        match part {
            RequestPart::Header => Some(self.headers.get(name)?.as_bytes().into()),
            RequestPart::Query => find_query_value(self.query, name),
            _ => None,
        }
    }
}
