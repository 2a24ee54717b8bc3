//! The server layer's configuration, which all its services and responses share.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response, StatusCode};
use tidegate_engine::http_head::map_grpc_status;
use tidegate_engine::{Blocked, Engine, PathSet};
use tidegate_rules::IpRange;

use crate::route_index::RuleRouteIndex;

/// The entrance that Java's Spring MVC adapter assigns to every request.
const WEB_ENTRANCE: &str = "sentinel_spring_web_context";

type Extractor<T> = Arc<dyn Fn(&Parts) -> T + Send + Sync>;
type TextExtractor = Arc<dyn for<'a> Fn(&'a Parts) -> Option<Cow<'a, str>> + Send + Sync>;
type FailureClassifier = Arc<dyn Fn(StatusCode, &HeaderMap) -> bool + Send + Sync>;
type BlockHandler = Arc<dyn Fn(&Blocked, &Parts) -> Response<Bytes> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) engine: Engine,
    pub(crate) is_enabled: bool,
    /// With `None`, every path is guarded.
    pub(crate) guarded_paths: Option<PathSet>,
    pub(crate) naming: ResourceNaming,
    pub(crate) is_grpc: bool,
    pub(crate) has_method_prefix: bool,
    /// With `None`, each request's entrance is its resource name.
    pub(crate) entrance: Option<&'static str>,
    pub(crate) origin_extractor: Option<TextExtractor>,
    pub(crate) args_extractor: Option<Extractor<Vec<String>>>,
    pub(crate) peer_extractor: Option<Extractor<Option<IpAddr>>>,
    pub(crate) trusted_proxies: Vec<IpRange>,
    pub(crate) failure_classifier: Option<FailureClassifier>,
    pub(crate) block_handler: Option<BlockHandler>,
    pub(crate) route_index: Arc<RuleRouteIndex>,
    pub(crate) logged_warnings: Arc<LoggedWarnings>,
}

/// The misconfigurations that have been logged. Each is logged once.
#[derive(Default)]
pub(crate) struct LoggedWarnings {
    pub(crate) missing_route: AtomicBool,
    pub(crate) missing_peer: AtomicBool,
}

/// The source of a request's resource name.
#[derive(Clone)]
pub(crate) enum ResourceNaming {
    /// axum's matched route, or the gRPC method.
    Framework,
    Routes(matchit::Router<String>),
    Custom(TextExtractor),
}

impl Config {
    pub(crate) fn new(engine: &Engine) -> Self {
        Self {
            engine: engine.clone(),
            is_enabled: true,
            guarded_paths: None,
            naming: ResourceNaming::Framework,
            is_grpc: false,
            has_method_prefix: false,
            entrance: Some(WEB_ENTRANCE),
            origin_extractor: None,
            args_extractor: None,
            peer_extractor: None,
            trusted_proxies: Vec::new(),
            failure_classifier: None,
            block_handler: None,
            route_index: Arc::default(),
            logged_warnings: Arc::default(),
        }
    }

    #[inline]
    pub(crate) fn is_guarded_path(&self, path: &str) -> bool {
        self.is_enabled && self.guarded_paths.as_ref().is_none_or(|paths| paths.matches(path))
    }

    /// Whether resource names come from the request path without validation, so that clients control them.
    #[inline]
    pub(crate) fn has_client_controlled_names(&self) -> bool {
        self.is_grpc && matches!(self.naming, ResourceNaming::Framework)
    }

    /// Whether a response counts as a failure. `headers` are its headers or its trailers.
    #[inline]
    pub(crate) fn is_failure(&self, status: StatusCode, headers: &HeaderMap) -> bool {
        if let Some(is_failure) = &self.failure_classifier {
            return is_failure(status, headers);
        }
        status.is_server_error() || (self.is_grpc && map_grpc_status(headers).is_some_and(|status| status >= 500))
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerLayer")
            .field("enabled", &self.is_enabled)
            .field("grpc", &self.is_grpc)
            .finish_non_exhaustive()
    }
}
