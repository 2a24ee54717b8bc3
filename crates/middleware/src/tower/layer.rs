//! The server layer and its builder methods.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, Response, StatusCode};
use tidegate_engine::{Blocked, Engine, PathSet};
use tidegate_rules::IpRange;

use super::service::Guarded;
use crate::config::{Config, ResourceNaming};

/// Guards each request as an inbound call, from its arrival until its response body ends.
///
/// On axum, add it with `Router::layer`; the resource name is then the route template, such as
/// `/users/{id}`. For tonic see [`grpc`](Self::grpc), and for plain hyper [`routes`](Self::routes).
///
/// ```
/// use axum::{Router, routing::get};
/// use tidegate_middleware::ServerLayer;
///
/// let engine = tidegate_engine::Engine::new();
/// let app: Router = Router::new().route("/users/{id}", get(async || "a user")).layer(ServerLayer::new(&engine));
/// ```
#[must_use]
#[derive(Clone)]
pub struct ServerLayer {
    config: Arc<Config>,
}

/// The error for a template that [`ServerLayer::routes`] rejects. Its message includes the template and the reason.
#[derive(Debug, thiserror::Error)]
#[error("{template:?} is not a route template such as /users/{{id}}: {reason}")]
pub struct InvalidRoute {
    template: String,
    #[source]
    reason: matchit::InsertError,
}

impl ServerLayer {
    /// Creates a layer with the default configuration, which enforces the rules of `engine`.
    pub fn new(engine: &Engine) -> Self {
        Self { config: Arc::new(Config::new(engine)) }
    }

    fn update_config(mut self, apply_update: impl FnOnce(&mut Config)) -> Self {
        apply_update(Arc::make_mut(&mut self.config));
        self
    }

    /// Configures the layer for gRPC: the resource name is the method, such as `shop.Orders/Get`, and blocks and
    /// failures are gRPC statuses.
    ///
    /// The protocol is not detected from the request, because a client could then choose the resource name that it
    /// is limited under.
    pub fn grpc(self) -> Self {
        self.update_config(|config| config.is_grpc = true)
    }

    /// Names each resource after the template in `templates` that matches the path, for a server without a router.
    ///
    /// # Errors
    ///
    /// Returns [`InvalidRoute`] if a template is malformed or conflicts with an earlier template.
    pub fn routes(self, templates: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, InvalidRoute> {
        let mut router = matchit::Router::new();
        for template in templates.into_iter().map(Into::into) {
            router.insert(&template, template.clone()).map_err(|reason| InvalidRoute { template, reason })?;
        }
        Ok(self.update_config(|config| config.naming = ResourceNaming::Routes(router)))
    }

    /// Names resources with `extract_name`. If it returns `None`, the request is not a call of any route's resource.
    pub fn name(
        self,
        extract_name: impl for<'a> Fn(&'a Parts) -> Option<Cow<'a, str>> + Send + Sync + 'static,
    ) -> Self {
        self.update_config(|config| config.naming = ResourceNaming::Custom(Arc::new(extract_name)))
    }

    /// Sets whether the method precedes the route template in a resource name, as in `GET:/users/{id}`.
    pub fn with_method(self, has_method_prefix: bool) -> Self {
        self.update_config(|config| config.has_method_prefix = has_method_prefix)
    }

    /// Sets whether the layer is enabled. A disabled layer forwards every request without checking or counting it.
    pub fn enabled(self, is_enabled: bool) -> Self {
        self.update_config(|config| config.is_enabled = is_enabled)
    }

    /// Guards only the paths that match one of `patterns`, which are [Ant patterns](PathSet).
    pub fn only_paths(self, patterns: &[impl AsRef<str>]) -> Self {
        let matches_all_paths = patterns.iter().any(|pattern| pattern.as_ref() == "/**");
        let guarded_paths = if matches_all_paths { None } else { Some(PathSet::new(patterns)) };
        self.update_config(|config| config.guarded_paths = guarded_paths)
    }

    /// Uses each request's resource name as the entrance of the calls inside its handler. By default the entrance is
    /// always `sentinel_spring_web_context`, as in Java.
    pub fn entrance_per_resource(self) -> Self {
        self.update_config(|config| config.entrance = None)
    }

    /// Reads the origin from `header`. A header is not authentication: any client can send it.
    pub fn origin_header(self, header: HeaderName) -> Self {
        self.origin(move |request| Some(String::from_utf8_lossy(request.headers.get(&header)?.as_bytes())))
    }

    /// Reads the origin with `extract_origin`, for example from a verified identity.
    pub fn origin(
        self,
        extract_origin: impl for<'a> Fn(&'a Parts) -> Option<Cow<'a, str>> + Send + Sync + 'static,
    ) -> Self {
        self.update_config(|config| config.origin_extractor = Some(Arc::new(extract_origin)))
    }

    /// Reads each request's arguments, for hot-parameter rules, with `extract_args`. By default a request has none.
    pub fn args(self, extract_args: impl Fn(&Parts) -> Vec<String> + Send + Sync + 'static) -> Self {
        self.update_config(|config| config.args_extractor = Some(Arc::new(extract_args)))
    }

    /// Reads the connection's peer address, for gateway rules by client IP, with `extract_peer`. By default the address
    /// is axum's `ConnectInfo<SocketAddr>`, or a `SocketAddr` in the request's extensions.
    pub fn peer(self, extract_peer: impl Fn(&Parts) -> Option<IpAddr> + Send + Sync + 'static) -> Self {
        self.update_config(|config| config.peer_extractor = Some(Arc::new(extract_peer)))
    }

    /// Trusts `X-Forwarded-For` from peers in the networks `proxies`. The header is ignored for any other peer.
    pub fn trusted_proxies(self, proxies: impl IntoIterator<Item = IpRange>) -> Self {
        self.update_config(|config| config.trusted_proxies = proxies.into_iter().collect())
    }

    /// Sets which responses circuit breakers count as failures. `is_failure` is called with the response's headers,
    /// and again with its trailers. By default a failure is a 5xx status or a gRPC server error.
    pub fn is_failure(self, is_failure: impl Fn(StatusCode, &HeaderMap) -> bool + Send + Sync + 'static) -> Self {
        self.update_config(|config| config.failure_classifier = Some(Arc::new(is_failure)))
    }

    /// Builds the response to a blocked request with `build_response`.
    pub fn on_blocked(
        self,
        build_response: impl Fn(&Blocked, &Parts) -> Response<Bytes> + Send + Sync + 'static,
    ) -> Self {
        self.update_config(|config| config.block_handler = Some(Arc::new(build_response)))
    }
}

impl<S> tower::Layer<S> for ServerLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded { inner, config: Arc::clone(&self.config) }
    }
}

impl fmt::Debug for ServerLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(f)
    }
}
