//! The policies that apply to one call.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::Guard;
use tidegate_rules::{BreakerPolicy, CachePolicy, LoadBalance, Policy, RequestPart, Retry};

use crate::compiled_rules::CompiledRules;
use crate::policies::isolation::Isolation;
use crate::policies::permit::Permit;
use crate::policy_state::compiled_policies::{PolicyRef, PolicyState};
use crate::policy_state::instances::InstanceState;
use crate::policy_state::policy_block::PolicyBlock;
use crate::policy_state::retry_budget::RetryBudget;
use crate::policy_state::selection::{PolicyKind, PolicySelection};
use crate::types::block_kind::BlockKind;
use crate::types::gateway_request::GatewayRequest;
use crate::types::outcome::Verdict;

/// The policies of a request or a command: at most one of each kind, all from one version of the rules.
pub struct Policies {
    pub(crate) rules: Guard<Arc<CompiledRules>>,
    pub(crate) selection: PolicySelection,
}

impl Policies {
    #[inline]
    pub(crate) fn get(&self, kind: PolicyKind) -> Option<PolicyRef<'_>> {
        self.rules.policies.get(&self.selection, kind)
    }

    /// The `circuitBreaker` policy or, for an outbound request, the `instanceIsolation` policy.
    #[inline]
    pub fn breaker(&self) -> Option<&BreakerPolicy> {
        match self.get(PolicyKind::CircuitBreaker).or_else(|| self.get(PolicyKind::InstanceIsolation))?.policy {
            Policy::CircuitBreaker(policy) | Policy::InstanceIsolation(policy) => Some(policy),
            _ => None,
        }
    }

    /// Checks `forceOpen` of the `circuitBreaker` and `instanceIsolation` policies.
    ///
    /// # Errors
    ///
    /// Returns a [`PolicyBlock`] if either policy has `forceOpen`.
    #[inline]
    pub fn check_force_open(&self) -> Result<(), PolicyBlock> {
        for kind in [PolicyKind::CircuitBreaker, PolicyKind::InstanceIsolation] {
            if let Some(policy) = self.get(kind) {
                policy.check_force_open()?;
            }
        }
        Ok(())
    }

    /// The timeout of one attempt.
    #[inline]
    pub fn timeout(&self) -> Option<Duration> {
        let Policy::TimeLimiter(limit) = self.get(PolicyKind::TimeLimit)?.policy else { return None };
        Some(Duration::from_millis(limit.timeout_duration))
    }

    /// The policy for caching the results of a command.
    pub fn cache(&self) -> Option<CachePolicy> {
        let Policy::Cache(cache) = self.get(PolicyKind::Cache)?.policy else { return None };
        Some(*cache)
    }

    /// The retry policy.
    #[inline]
    pub fn retry(&self) -> Option<&Retry> {
        let Policy::Retry(retry) = self.get(PolicyKind::Retry)?.policy else { return None };
        Some(retry)
    }

    /// The retry budget that all commands under the retry policy share.
    #[inline]
    pub fn retry_budget(&self) -> Option<&RetryBudget> {
        let PolicyState::RetryBudget(budget) = self.get(PolicyKind::Retry)?.state else { return None };
        Some(budget)
    }

    /// The load balancing policy.
    #[inline]
    pub fn load_balance(&self) -> Option<&LoadBalance> {
        let Policy::Loadbalance(policy) = self.get(PolicyKind::LoadBalance)?.policy else { return None };
        Some(policy)
    }

    /// The `instanceIsolation` policy, unless it has `forceClosed`.
    #[inline]
    pub fn isolation(&self) -> Option<Isolation<'_>> {
        let PolicyRef { policy: Policy::InstanceIsolation(policy), rule, state: PolicyState::PerInstance(token) } =
            self.get(PolicyKind::InstanceIsolation)?
        else {
            return None;
        };
        let engine = &self.rules.engine;
        (!policy.force_closed).then(|| Isolation { policy, rule, token, engine, now: engine.clock.now() })
    }

    /// The engine's time, in nanoseconds since the Unix epoch.
    #[inline]
    pub fn now(&self) -> u64 {
        self.rules.engine.clock.now()
    }

    /// Whether the match group of the retry policy lists the request's method, which declares the request
    /// safe to repeat.
    pub fn retries_by_method(&self) -> bool {
        self.retry().is_some() && self.selection.retries_by_method()
    }

    /// Admits the call through the rate limits, the circuit breaker and the bulkhead, in that order, and
    /// waits where a policy allows it.
    ///
    /// For a command, `request` is `None`. A command's time limit includes the wait for the bulkhead and,
    /// as in Hystrix, its circuit breaker counts a full bulkhead as a failure.
    ///
    /// Dropping the future during the wait for the bulkhead leaves its queue, and records a cancellation
    /// in the circuit breaker. Rate limit permits that are already reserved stay consumed.
    ///
    /// # Errors
    ///
    /// Returns a [`PolicyBlock`] for the first policy that blocks the call.
    ///
    /// # Panics
    ///
    /// Panics if the call must wait outside a tokio runtime that has its timer enabled.
    #[inline]
    pub async fn admit(&self, request: Option<&dyn GatewayRequest>) -> Result<Permit, PolicyBlock> {
        if let Some(request) = request {
            for kind in [PolicyKind::IdentifierRateLimit, PolicyKind::RateLimit] {
                if let wait_nanos @ 1.. = self.reserve_rate_permit(kind, request)? {
                    Box::pin(tokio::time::sleep(Duration::from_nanos(wait_nanos))).await;
                }
            }
        }
        self.check_force_open()?;
        let mut permit = match self.get(PolicyKind::CircuitBreaker) {
            Some(PolicyRef {
                policy: Policy::CircuitBreaker(policy),
                rule,
                state: PolicyState::CircuitBreaker(breaker),
            }) if !policy.force_closed => Permit::from_breaker(breaker, breaker.clock.now())
                .map_err(|retry_after_nanos| PolicyBlock::new(BlockKind::CircuitBreaker, rule, retry_after_nanos))?,
            _ => Permit::default(),
        };
        let Some(PolicyRef { policy: Policy::Bulkhead(bulkhead), rule, state: PolicyState::Semaphore(semaphore) }) =
            self.get(PolicyKind::Bulkhead)
        else {
            return Ok(permit);
        };
        if !permit.acquire_permit(semaphore, bulkhead, self.timeout()).await {
            permit.record(if request.is_none() { Verdict::Failure } else { Verdict::Ignored });
            return Err(PolicyBlock::new(BlockKind::Bulkhead, rule, 0));
        }
        Ok(permit)
    }

    /// Adds a permit of the `instanceBulkhead` of `instance` to `permit`, and waits for it if the policy allows.
    ///
    /// Dropping the future leaves the bulkhead's queue.
    ///
    /// # Errors
    ///
    /// Returns a [`PolicyBlock`] if the bulkhead stays full. The call is then recorded as ignored in `permit`.
    ///
    /// # Panics
    ///
    /// Panics if the call must wait outside a tokio runtime that has its timer enabled.
    #[inline]
    pub async fn acquire_instance_bulkhead(
        &self,
        instance: &InstanceState,
        permit: &mut Permit,
    ) -> Result<(), PolicyBlock> {
        let Some(PolicyRef {
            policy: Policy::InstanceBulkhead(bulkhead),
            rule,
            state: PolicyState::PerInstance(token),
        }) = self.get(PolicyKind::InstanceBulkhead)
        else {
            return Ok(());
        };
        let semaphore = instance.semaphores.with_state(token, Arc::default, Arc::clone);
        if !permit.acquire_permit(&semaphore, bulkhead, None).await {
            permit.record(Verdict::Ignored);
            return Err(PolicyBlock::new(BlockKind::Bulkhead, rule, 0));
        }
        Ok(())
    }

    /// Reserves a permit of the rate limit of `kind`, and returns the nanoseconds to wait for it.
    fn reserve_rate_permit(&self, kind: PolicyKind, request: &dyn GatewayRequest) -> Result<u64, PolicyBlock> {
        let Some(PolicyRef {
            policy: Policy::RateLimiting(limit) | Policy::IdentifierRateLimiting(limit),
            rule,
            state: PolicyState::RateLimiter(limiter),
        }) = self.get(kind)
        else {
            return Ok(0);
        };
        let engine = &self.rules.engine;
        let fingerprint = match &limit.identifier {
            None => 0,
            Some(header) => match request.part(RequestPart::Header, header) {
                Some(value) => engine.compute_fingerprint(&value),
                None => return Ok(0),
            },
        };
        limiter
            .reserve_permit(limit, fingerprint, engine.clock.now())
            .map_err(|retry_after_nanos| PolicyBlock::new(BlockKind::RateLimiting, rule, retry_after_nanos))
    }
}

impl fmt::Debug for Policies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policies").finish_non_exhaustive()
    }
}
