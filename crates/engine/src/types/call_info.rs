//! The attributes of one call.

use crate::types::arg::Arg;
use crate::types::gateway_request::GatewayRequest;
use crate::types::quota::LeaseMissAction;

/// The attributes of a call that rules and custom checks can read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CallInfo<'a> {
    /// The name of the resource.
    pub resource: &'a str,
    /// The calling application.
    pub origin: Option<&'a str>,
    /// The entry point through which the call reached this service: Sentinel's context name.
    pub entrance: Option<&'a str>,
    /// The arguments that hot-parameter rules read.
    pub args: &'a [Arg<'a>],
    /// The number of permits that the call acquires.
    pub count: u32,
    /// Whether system rules apply to the call.
    pub inbound: bool,
    /// Whether the call arrived over the network.
    pub remote: bool,
    /// The request that gateway rules read.
    pub request: Option<&'a dyn GatewayRequest>,
    pub(crate) lease_miss_action: LeaseMissAction,
}

impl<'a> CallInfo<'a> {
    #[inline]
    pub(crate) fn new(resource: &'a str) -> Self {
        Self {
            resource,
            origin: None,
            entrance: None,
            args: &[],
            count: 1,
            inbound: false,
            remote: false,
            request: None,
            lease_miss_action: LeaseMissAction::Block,
        }
    }
}
