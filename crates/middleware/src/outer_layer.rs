//! Prevents nested layers from counting one request twice.

use tidegate_engine::Engine;

use crate::request::InboundRequest;

/// What a layer without a route template has applied to a request. Inner layers find it in the request's extensions.
#[derive(Clone)]
pub(crate) struct OuterLayerRecord {
    engine: Engine,
    origin: Option<String>,
    /// The routes and API groups that have counted the request.
    pub(crate) resources: Vec<String>,
    pub(crate) has_counted_inbound: bool,
    pub(crate) has_passed_policies: bool,
}

impl OuterLayerRecord {
    /// Returns the record left by an outer layer, if that layer uses the same engine. Another engine has other rules.
    #[inline]
    pub(crate) fn find_in_request<'a>(request: &InboundRequest<'a>) -> Option<&'a Self> {
        request.parts.extensions.get::<Self>().filter(|outer| outer.engine == request.config.engine)
    }

    /// Creates the current layer's record, which extends the outer layer's record if there is one.
    pub(crate) fn from_request(request: &InboundRequest<'_>, origin: Option<&str>) -> Self {
        match Self::find_in_request(request) {
            Some(outer) if outer.has_origin(origin) => outer.clone(),
            outer => Self {
                engine: request.config.engine.clone(),
                origin: origin.map(str::to_owned),
                resources: Vec::new(),
                has_counted_inbound: outer.is_some_and(|outer| outer.has_counted_inbound),
                has_passed_policies: false,
            },
        }
    }

    /// Whether the record was created for `origin`. Other rules may apply to a different origin.
    pub(crate) fn has_origin(&self, origin: Option<&str>) -> bool {
        self.origin.as_deref() == origin
    }
}
