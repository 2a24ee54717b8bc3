//! Admits a request as several calls: one for its route, and one for each API group that its path matches.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::request::Parts;
use http::{HeaderMap, StatusCode};
use tidegate_engine::http_head::map_grpc_status;
use tidegate_engine::policies::Policies;
use tidegate_engine::quota::LeaseWait;
use tidegate_engine::{Arg, Blocked, Engine, Entry, Reservation, Scope};

use crate::config::{Config, ResourceNaming};
use crate::outer_layer::OuterLayerRecord;
use crate::policy_guard::PolicyGuard;
use crate::request::InboundRequest;

/// A request that may proceed, immediately or after a queueing delay.
#[derive(Default)]
pub(crate) struct AdmittedRequest {
    route: Route<Reservation>,
    groups: Vec<Reservation>,
    /// The calls that exist only in the shadow engine. The request does not wait for them.
    shadow_entries: Vec<Entry>,
    policy_guard: Option<Box<PolicyGuard>>,
    /// The record that this layer leaves for inner layers.
    pub(crate) layer_record: Option<Box<OuterLayerRecord>>,
    scope: Scope,
}

/// A request that is being served.
#[derive(Default)]
pub(crate) struct InFlightRequest {
    route: Route<Entry>,
    groups: Vec<Entry>,
    pub(crate) policy_guard: Option<Box<PolicyGuard>>,
}

/// How a completed request counts in statistics and in Sentinel's circuit breakers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequestOutcome {
    Success,
    Failure,
}

#[derive(Default)]
enum Route<T> {
    Guarded(T),
    /// The router provided no template.
    Unmatched,
    /// A gRPC method that no rule names and that has never succeeded. It may not exist.
    UnverifiedMethod(Box<str>),
    #[default]
    Exempt,
}

/// Checks the policies and then the rules, and waits wherever they impose a delay. Returns `parts` with the decision.
pub(crate) async fn admit_with_policies(
    parts: Parts,
    policies: Policies,
    config: Arc<Config>,
) -> (Parts, Result<AdmittedRequest, Blocked>) {
    let request = InboundRequest { parts: &parts, config: &config };
    let admission = async {
        let mut permit = policies.admit(Some(&request)).await.map_err(|policy_block| {
            // A client-controlled name must not create a resource.
            let route_name = request
                .resource_name()
                .filter(|name| !config.has_client_controlled_names() || config.engine.is_guarded(name));
            let name = route_name.unwrap_or_else(|| policy_block.name().to_owned().into());
            config.engine.call(&name).record_block(policy_block)
        })?;
        let initial_decision = AdmittedRequest::try_admit(&request, request.path(), &LeaseWait::default());
        let admitted = AdmittedRequest::wait_for_admission(&request, initial_decision).await?;
        permit.restart();
        Ok(admitted.with_policy_guard(PolicyGuard::new(policies, permit)))
    };
    let decision = admission.await;
    (parts, decision)
}

impl AdmittedRequest {
    /// Checks Sentinel's rules without waiting.
    #[inline]
    pub(crate) fn try_admit(request: &InboundRequest<'_>, path: &str, lease_wait: &LeaseWait) -> Result<Self, Blocked> {
        let InboundRequest { parts, config } = *request;
        let engine = &config.engine;
        let name = request.resource_name();
        let origin = request.origin();
        let entrance = config.entrance.map(Cow::from).or_else(|| name.as_deref().map(|name| name.to_owned().into()));
        let arg_texts = config.args_extractor.as_ref().map(|extract_args| extract_args(parts));
        let args: Vec<Arg<'_>> =
            arg_texts.as_ref().map(|texts| texts.iter().map(Arg::from).collect()).unwrap_or_default();
        let outer = OuterLayerRecord::find_in_request(request);
        let is_already_counted = |name: &str| {
            outer.is_some_and(|outer| {
                outer.has_origin(origin.as_deref()) && outer.resources.iter().any(|resource| resource == name)
            }) && args.is_empty()
        };
        let reserve_call = |engine: &Engine, name: &str, is_route: bool| {
            let call = engine
                .call(name)
                .origin(origin.as_deref().unwrap_or_default())
                .entrance(entrance.as_deref().unwrap_or_default());
            let call = call.args(&args).remote().request(request).leasing(lease_wait);
            // System rules count a request once, regardless of the number of its API groups.
            let is_inbound = is_route && outer.is_none_or(|outer| !outer.has_counted_inbound);
            if is_inbound { call.inbound() } else { call }.reserve()
        };

        // A request that waits for an API group's lease is admitted again, so its route must not have counted it yet.
        if engine.quota_provider().is_some() {
            let origin = origin.as_deref().unwrap_or_default();
            engine.for_each_api_group(path, |group| {
                engine.call(group).origin(origin).leasing(lease_wait).check_lease()
            })?;
        }
        let route = match name {
            Some(name) if config.has_client_controlled_names() && !engine.is_guarded(&name) => {
                Route::UnverifiedMethod(name.into())
            }
            Some(name) if is_already_counted(&name) => Route::Exempt,
            Some(name) => Route::Guarded(reserve_call(engine, &name, true)?),
            None if matches!(config.naming, ResourceNaming::Framework) => Route::Unmatched,
            None => Route::Exempt,
        };
        let is_unmatched = matches!(route, Route::Unmatched);
        let mut layer_record =
            is_unmatched.then(|| Box::new(OuterLayerRecord::from_request(request, origin.as_deref())));
        // Returns `true` unless an outer layer has counted the resource.
        let mut record_resource = |name: &str| {
            if let Some(record) = &mut layer_record {
                record.resources.push(name.to_owned());
            }
            !is_already_counted(name)
        };
        let mut groups = Vec::new();
        let mut reserve_group = |name: &str| {
            if record_resource(name) {
                groups.push(reserve_call(engine, name, groups.is_empty() && !matches!(route, Route::Guarded(_)))?);
            }
            Ok(())
        };
        if is_unmatched {
            for name in config.route_index.find_resources(engine, request.method_prefix(), path) {
                reserve_group(&name)?;
            }
        }
        engine.for_each_api_group(path, reserve_group)?;
        // The shadow engine has also received the calls above. Add the API groups that match `path` only there.
        let mut shadow_entries = Vec::new();
        if let Some(shadow) = engine.shadow() {
            let _ = shadow.for_each_api_group(path, |group| {
                let is_shadow_only = engine
                    .for_each_api_group(path, |enforced_group| if enforced_group == group { Err(()) } else { Ok(()) })
                    .is_ok();
                if is_shadow_only && record_resource(group) {
                    shadow_entries.push(reserve_call(shadow, group, false)?.start().cancel_on_drop());
                }
                Ok::<_, Blocked>(())
            });
        }
        if let Some(record) = &mut layer_record {
            record.has_counted_inbound |= !groups.is_empty();
        }
        Ok(Self {
            route,
            groups,
            shadow_entries,
            policy_guard: None,
            layer_record,
            scope: Scope { origin: origin.map(|origin| origin.into_owned().into()), entrance, remote: true },
        })
    }

    /// Waits for the leases and the queueing delay that `decision`, the result of `try_admit`, requires.
    pub(crate) async fn wait_for_admission(
        request: &InboundRequest<'_>,
        mut decision: Result<Self, Blocked>,
    ) -> Result<Self, Blocked> {
        let mut lease_wait = LeaseWait::default();
        while let Some(blocked) = decision.as_ref().err().filter(|blocked| blocked.awaits_lease()) {
            lease_wait.wait(blocked).await;
            decision = Self::try_admit(request, request.path(), &lease_wait);
        }
        let admitted = decision?;
        if !admitted.queueing_delay().is_zero() {
            tokio::time::sleep(admitted.queueing_delay()).await;
        }
        Ok(admitted)
    }

    fn with_policy_guard(mut self, policy_guard: PolicyGuard) -> Self {
        if let Some(record) = &mut self.layer_record {
            record.has_passed_policies = true;
        }
        Self { policy_guard: Some(Box::new(policy_guard)), ..self }
    }

    /// The longest queueing delay among the request's calls.
    #[inline]
    pub(crate) fn queueing_delay(&self) -> Duration {
        let route_delay =
            if let Route::Guarded(reservation) = &self.route { reservation.wait() } else { Duration::ZERO };
        self.groups.iter().map(Reservation::wait).fold(route_delay, Duration::max)
    }

    /// Starts the request's calls, and returns them with the scope that its handler runs in.
    #[inline]
    pub(crate) fn start_calls(self) -> (InFlightRequest, Scope) {
        let start_call = |reservation: Reservation| reservation.start().cancel_on_drop();
        let route = match self.route {
            Route::Guarded(reservation) => Route::Guarded(start_call(reservation)),
            Route::Unmatched => Route::Unmatched,
            Route::UnverifiedMethod(name) => Route::UnverifiedMethod(name),
            Route::Exempt => Route::Exempt,
        };
        let mut groups = self.shadow_entries;
        for reservation in self.groups {
            groups.push(start_call(reservation));
        }
        (InFlightRequest { route, groups, policy_guard: self.policy_guard }, self.scope)
    }
}

impl InFlightRequest {
    /// Passes the response's head to the policies, and infers from it whether an unknown route exists.
    #[inline]
    pub(crate) fn record_response(&mut self, status: StatusCode, headers: &HeaderMap, config: &Config) {
        if let Some(policy_guard) = &mut self.policy_guard {
            policy_guard.record_response(status, headers);
        }
        match &self.route {
            // An error does not show that the method exists: an interceptor can return one before the method lookup.
            Route::UnverifiedMethod(name)
                if status.is_success() && map_grpc_status(headers).is_none_or(|status| status == 200) =>
            {
                // This request can no longer be blocked, but the method is a resource for later requests.
                let entry = config.engine.call(name).inbound().try_enter();
                self.route = entry.map_or(Route::Exempt, |entry| Route::Guarded(entry.cancel_on_drop()));
            }
            Route::Unmatched
                if status.is_success()
                    && self.groups.is_empty()
                    && !config.logged_warnings.missing_route.swap(true, Relaxed) =>
            {
                tracing::warn!(
                    "a request was served without a route template, so it has no statistics and few rules can apply \
                     to it; unless a fallback handler served it, add the layer with `Router::layer` (also inside a \
                     `nest_service`), or set `ServerLayer::grpc` or `ServerLayer::routes`"
                );
            }
            _ => {}
        }
    }

    /// Completes the request's calls with `outcome`. Calling it again has no effect.
    #[inline]
    pub(crate) fn finish_calls(&mut self, outcome: RequestOutcome) {
        let finish_call = |entry: Entry| match outcome {
            RequestOutcome::Success => entry.succeed(),
            RequestOutcome::Failure => entry.fail(),
        };
        if let Route::Guarded(entry) = std::mem::take(&mut self.route) {
            finish_call(entry);
        }
        for entry in self.groups.drain(..) {
            finish_call(entry);
        }
        if let Some(policy_guard) = self.policy_guard.take() {
            policy_guard.finish();
        }
    }
}
