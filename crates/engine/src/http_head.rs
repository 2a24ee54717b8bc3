//! Functions that the server and client layers use to read the head of a request or a response.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, StatusCode};

/// The header or trailer that carries the gRPC status code.
pub const GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
/// The header in which Spring Cloud Huawei's services put the status of an error that they send with status 200.
const STATUS_OVERRIDE: HeaderName = HeaderName::from_static("x-http-status-code");

#[inline]
fn parse_numeric_header(headers: &HeaderMap, name: HeaderName) -> Option<u16> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

/// Maps the gRPC status in `headers` to an HTTP status, with only the distinctions that policies need.
/// Returns `None` if `headers` has no numeric `grpc-status`.
#[inline]
pub fn map_grpc_status(headers: &HeaderMap) -> Option<u16> {
    Some(match parse_numeric_header(headers, GRPC_STATUS)? {
        0 => 200,
        2 | 13 | 15 => 500,
        4 => 504,
        8 => 429,
        12 => 501,
        14 => 503,
        _ => 400,
    })
}

/// Returns the status that is compared with ServiceComb's status lists: `x-http-status-code` if it is
/// present, otherwise the mapped gRPC status, otherwise `status`.
#[inline]
pub fn get_effective_status(status: StatusCode, headers: &HeaderMap) -> u16 {
    parse_numeric_header(headers, STATUS_OVERRIDE).or_else(|| map_grpc_status(headers)).unwrap_or(status.as_u16())
}

/// Returns the decoded value of the first parameter called `name` in `query`.
pub fn find_query_value<'a>(query: Option<&'a str>, name: &str) -> Option<Cow<'a, [u8]>> {
    let (_, value) = form_urlencoded::parse(query?.as_bytes()).find(|(key, _)| key == name)?;
    Some(value.into_owned().into_bytes().into())
}
