//! The client layer and its builder methods.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Response};
use tidegate_datasource_core::Instance;
use tidegate_engine::Engine;

use super::config::Config;
use super::error::ClientError;
use super::request_head::RequestHead;
use super::service::Balanced;
use super::transport::Endpoint;

/// Sends each request for `http://SERVICE/…` to one of that service's instances, under Sentinel's
/// rules and ServiceComb's outbound policies. Requests for other hosts are forwarded unchanged.
///
/// ```
/// use http_body_util::Full;
/// use hyper_util::{client::legacy::Client, rt::TokioExecutor};
/// use tidegate_outbound::ClientLayer;
/// use tower::{Layer, ServiceExt};
///
/// # async fn send_request(engine: tidegate_engine::Engine) -> Result<(), Box<dyn std::error::Error>> {
/// let orders = ClientLayer::new(&engine, "orders");
/// orders.set_instances(&["10.0.0.7:8080".parse()?, "10.0.0.8:8080".parse()?]);
/// let client = orders.layer(Client::builder(TokioExecutor::new()).build_http());
/// let response = client.oneshot(http::Request::get("http://orders/7").body(Full::default())?).await?;
/// # Ok(()) }
/// ```
#[must_use]
#[derive(Clone)]
pub struct ClientLayer {
    pub(super) config: Arc<Config>,
}

impl ClientLayer {
    /// Creates a layer for `service`. It has no instances until [`set_instances`](Self::set_instances) is called.
    pub fn new(engine: &Engine, service: &str) -> Self {
        Self { config: Arc::new(Config::new(engine, service)) }
    }

    /// Replaces the instances of this layer and of all its clones. An instance that remains in the list keeps its
    /// circuit breakers.
    pub fn set_instances(&self, instances: &[Instance]) {
        self.config.upstream.set_instances(instances.iter().filter_map(create_endpoint));
    }

    /// Returns a function that acts as [`set_instances`](Self::set_instances), and does not keep the layer alive.
    #[doc(hidden)]
    pub fn create_instance_sink(&self) -> impl Fn(&[Instance]) + Send + use<> {
        let upstream = Arc::downgrade(&self.config.upstream);
        move |instances| {
            if let Some(upstream) = upstream.upgrade() {
                upstream.set_instances(instances.iter().filter_map(create_endpoint));
            }
        }
    }

    fn update_config(mut self, apply_update: impl FnOnce(&mut Config)) -> Self {
        apply_update(Arc::make_mut(&mut self.config));
        self
    }

    /// Names each request's Sentinel resource with `extract_name`. If it returns `None`, the service name is used.
    pub fn name(
        self,
        extract_name: impl for<'a> Fn(&RequestHead<'a>) -> Option<Cow<'a, str>> + Send + Sync + 'static,
    ) -> Self {
        self.update_config(|config| config.name_extractor = Some(Arc::new(extract_name)))
    }

    /// Sends requests for which `extract_key` returns equal keys to the same instance, unless a `loadbalance` policy
    /// selects another rule.
    pub fn hash_by(
        self,
        extract_key: impl for<'a> Fn(&RequestHead<'a>) -> Option<Cow<'a, str>> + Send + Sync + 'static,
    ) -> Self {
        self.update_config(|config| config.hash_key_extractor = Some(Arc::new(extract_key)))
    }

    /// Builds the response to a failed request with `build_response`, which receives the error, the method and the
    /// path. If it returns `None`, the caller receives the original failure.
    pub fn fallback(
        self,
        build_response: impl Fn(&ClientError, &Method, &str) -> Option<Response<Bytes>> + Send + Sync + 'static,
    ) -> Self {
        self.update_config(|config| config.fallback = Some(Arc::new(build_response)))
    }
}

impl<S> tower::Layer<S> for ClientLayer {
    type Service = Balanced<S>;

    fn layer(&self, inner: S) -> Balanced<S> {
        Balanced { inner, config: Arc::clone(&self.config) }
    }
}

impl fmt::Debug for ClientLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config.fmt(f)
    }
}

/// Returns the address of `instance`, and the endpoint that requests to it use.
fn create_endpoint(instance: &Instance) -> Option<(String, Endpoint)> {
    let address = instance.address();
    let endpoint = Endpoint { authority: address.parse().ok()?, instance: instance.clone() };
    Some((address, endpoint))
}
