//! The interface through which rules and policies read a request.

use std::borrow::Cow;
use std::fmt;

use tidegate_rules::RequestPart;

/// A request whose parts gateway rules can read. The server layer implements this trait for HTTP.
pub trait GatewayRequest: Sync {
    /// Returns the first value of `part`. `name` is the name of the header, query parameter or cookie.
    fn part(&self, part: RequestPart, name: &str) -> Option<Cow<'_, [u8]>>;
}

impl fmt::Debug for dyn GatewayRequest + '_ {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GatewayRequest")
    }
}
