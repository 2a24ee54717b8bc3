//! The client layer's configuration, which all its services share.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Response};
use tidegate_engine::{Engine, Resource};

use super::error::ClientError;
use super::request_head::RequestHead;
use super::transport::Endpoint;
use crate::balancer::upstream::Upstream;

type TextExtractor = Arc<dyn for<'a> Fn(&RequestHead<'a>) -> Option<Cow<'a, str>> + Send + Sync>;
type Fallback = Arc<dyn Fn(&ClientError, &Method, &str) -> Option<Response<Bytes>> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Config {
    pub(super) engine: Engine,
    /// The default resource, whose name is the service name.
    pub(super) resource: Resource,
    pub(super) upstream: Arc<Upstream<Endpoint>>,
    pub(super) name_extractor: Option<TextExtractor>,
    pub(super) hash_key_extractor: Option<TextExtractor>,
    pub(super) fallback: Option<Fallback>,
}

impl Config {
    pub(super) fn new(engine: &Engine, service: &str) -> Self {
        Self {
            engine: engine.clone(),
            resource: engine.resource(service),
            upstream: Arc::new(Upstream::new(engine, service)),
            name_extractor: None,
            hash_key_extractor: None,
            fallback: None,
        }
    }

    #[inline]
    pub(super) fn service_name(&self) -> &str {
        self.resource.name()
    }

    #[inline]
    pub(super) fn extract_resource_name(&self, head: &RequestHead<'_>) -> Option<String> {
        let extract_name = self.name_extractor.as_ref()?;
        extract_name(head).map(Cow::into_owned)
    }

    #[inline]
    pub(super) fn extract_hash_key<'a>(&self, head: &RequestHead<'a>) -> Option<Cow<'a, [u8]>> {
        let extract_key = self.hash_key_extractor.as_ref()?;
        Some(match extract_key(head)? {
            Cow::Borrowed(key) => key.as_bytes().into(),
            Cow::Owned(key) => key.into_bytes().into(),
        })
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientLayer").field("service", &self.service_name()).finish_non_exhaustive()
    }
}
