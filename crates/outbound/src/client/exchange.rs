//! Runs one request through these steps: Sentinel's rules, the retry loop, the balancer, instance isolation, the
//! instance bulkhead, the timeout and the transport.

use http::{Method, StatusCode};
use tidegate_engine::Call;
use tidegate_engine::policies::{Policies, Target};

use super::attempt::AttemptResult;
use super::config::Config;
use super::error::ClientError;
use super::request_head::RequestHead;
use super::transport::{FailureKind, Idempotency, SendMode, Transport, TransportError};
use crate::balancer::selection::{InstanceAffinity, SelectError};
use crate::balancer::state::BalancerState;
use crate::retry::{Retries, RetryCost};
use crate::timeout::run_with_optional_timeout;

/// The state of one request. It is read from the request's head before the transport takes ownership of the request.
pub(super) struct Exchange {
    policies: Policies,
    balancer_state: BalancerState,
    pub(super) idempotency: Idempotency,
    /// With `None`, the resource name is the service name.
    resource_name: Option<String>,
    /// `None` if the layer has no fallback.
    fallback_arguments: Option<FallbackArguments>,
}

struct FallbackArguments {
    method: Method,
    path: String,
}

impl Exchange {
    /// Returns `None` if `host` is not the layer's service.
    #[inline]
    pub(super) fn from_request(config: &Config, host: Option<&str>, head: &RequestHead<'_>) -> Option<Self> {
        let service = config.service_name();
        if host.is_some_and(|host| !host.eq_ignore_ascii_case(service)) {
            return None;
        }
        let target = Target { method: head.method.as_str(), path: head.path, service: Some(service), request: head };
        let policies = config.engine.outbound_policies(target);
        let is_idempotent = head.method.is_idempotent() || policies.retries_by_method();
        Some(Self {
            balancer_state: BalancerState::new(&policies, head, || config.extract_hash_key(head)),
            idempotency: if is_idempotent { Idempotency::Idempotent } else { Idempotency::NotIdempotent },
            resource_name: config.extract_resource_name(head),
            fallback_arguments: config
                .fallback
                .as_ref()
                .map(|_| FallbackArguments { method: head.method.clone(), path: head.path.to_owned() }),
            policies,
        })
    }

    /// Sends the request as one Sentinel call, regardless of the number of attempts.
    #[inline]
    pub(super) async fn send_request<T: Transport>(
        &mut self,
        config: &Config,
        transport: &mut T,
    ) -> Result<T::Response, ClientError> {
        let mut entry = match self.create_call(config).enter().await {
            Ok(entry) => entry.cancel_on_drop(),
            Err(blocked) => return self.apply_fallback::<T>(config, blocked.into()),
        };
        let result = self.run_attempts(config, transport).await;
        entry.record(result.verdict());
        self.convert_result::<T>(config, result)
    }

    /// Sends attempts until one is not retried, and returns the result to report.
    #[inline]
    async fn run_attempts<T: Transport>(&mut self, config: &Config, transport: &mut T) -> AttemptResult<T::Response> {
        let mut retries = Retries::start_call(&self.policies, config.upstream.retry_budget());
        let mut last_sent_result = None;
        loop {
            let mode = match &retries {
                Some(retries) if retries.has_remaining() => SendMode::Replayable,
                _ => SendMode::Final,
            };
            let affinity = match &retries {
                Some(retries) if retries.is_on_same_instance() => InstanceAffinity::Previous,
                _ => InstanceAffinity::Unattempted,
            };
            let mut idempotency = self.idempotency;
            let result = match config.upstream.select_instance(&self.policies, &mut self.balancer_state, affinity).await
            {
                Err(error) => AttemptResult::NotSelected(error),
                Ok(mut selected) => {
                    idempotency = idempotency.for_endpoint(selected.endpoint());
                    let timeout = self.policies.timeout();
                    let send_result =
                        run_with_optional_timeout(timeout, transport.send_attempt(selected.endpoint(), mode)).await;
                    let permit = &mut selected.permit;
                    match send_result {
                        Some(Ok(response)) => AttemptResult::record_response::<T>(response, &self.policies, permit),
                        Some(Err(TransportError { error, kind })) => {
                            AttemptResult::record_error(ClientError::Transport(error), kind, permit)
                        }
                        None => {
                            let error = ClientError::TimedOut(timeout.unwrap_or_default());
                            AttemptResult::record_error(error, FailureKind::Instance, permit)
                        }
                    }
                }
            };

            let was_sent = result.was_sent();
            let delay = match &mut retries {
                Some(retries) if mode == SendMode::Replayable && result.is_retryable(idempotency) => {
                    let is_free = !was_sent && config.upstream.has_unattempted_instance(&self.balancer_state);
                    retries.consume_retry(if is_free { RetryCost::Free } else { RetryCost::Budgeted })
                }
                _ => None,
            };
            match delay {
                Some(delay) if transport.rewind_request() => {
                    if was_sent {
                        last_sent_result = Some(result);
                    }
                    Box::pin(tokio::time::sleep(delay)).await;
                }
                _ if was_sent => return result,
                // If an earlier attempt reached an instance, the result must not imply that the request was never sent.
                _ => return last_sent_result.unwrap_or(result),
            }
        }
    }

    /// Converts the final attempt's result to the caller's result, and applies the fallback to a failure.
    #[inline]
    fn convert_result<T: Transport>(
        &self,
        config: &Config,
        result: AttemptResult<T::Response>,
    ) -> Result<T::Response, ClientError> {
        let error = match result {
            AttemptResult::Response { response, status: ..500, is_retry_status: false } => return Ok(response),
            AttemptResult::Response { response, status, is_retry_status } => {
                let is_error =
                    is_retry_status && self.policies.retry().is_some_and(|policy| policy.fail_after_max_attempts);
                let error = ClientError::Status(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY));
                return match self.apply_fallback::<T>(config, error) {
                    Err(_) if !is_error => Ok(response),
                    fallback_result => fallback_result,
                };
            }
            AttemptResult::NotSelected(SelectError::Blocked(policy_block)) => {
                self.create_call(config).record_block(policy_block).into()
            }
            AttemptResult::NotSelected(SelectError::NoInstance) => {
                ClientError::NoInstance(config.service_name().to_owned())
            }
            AttemptResult::Failed { error, .. } => error,
        };
        self.apply_fallback::<T>(config, error)
    }

    #[inline]
    fn create_call<'a>(&'a self, config: &'a Config) -> Call<'a> {
        match &self.resource_name {
            Some(name) => config.engine.call(name),
            None => config.resource.call(),
        }
    }

    /// Returns the fallback's response to `error`, or `error` itself if there is no such response.
    fn apply_fallback<T: Transport>(&self, config: &Config, error: ClientError) -> Result<T::Response, ClientError> {
        if let Some(build_response) = &config.fallback
            && let Some(FallbackArguments { method, path }) = &self.fallback_arguments
            && let Some(response) = build_response(&error, method, path)
        {
            return Ok(T::convert_fallback(response));
        }
        Err(error)
    }
}
