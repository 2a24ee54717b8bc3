//! ServiceComb policies. The JSON Schema defines the defaults, and durations are in milliseconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::float::serialize_float;

/// One entry `servicecomb.<kind>.<name>` of Spring Cloud Huawei's governance configuration.
///
/// ```
/// use tidegate_rules::{Decoder, Policy, Rule};
///
/// let rules = Decoder::new().decode(b"servicecomb: {retry: {sms: 'maxAttempts: 2'}}")?.rules;
/// let Some(Rule::Servicecomb(sms)) = rules.iter().next().map(|rule| &**rule) else { panic!() };
/// std::assert_matches!(&sms.policy, Policy::Retry(retry) if retry.max_attempts == 2);
/// # Ok::<(), tidegate_rules::ValidationError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GovernanceRule {
    /// The name of the match group or command that the entry applies to.
    pub name: String,
    /// The priority. If several policies of one kind match a request, the policy with the lowest `order` applies.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub order: i32,
    /// The services that load the entry, as comma-separated `name` or `name:version` items. `None` means all services.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub services: Option<String>,
    /// The policy kind and its fields.
    #[serde(flatten)]
    pub policy: Policy,
}

fn is_zero(order: &i32) -> bool {
    *order == 0
}

impl GovernanceRule {
    /// Returns whether the service `app`, given as `name` or `name:version`, loads this entry.
    pub fn is_loaded_by(&self, app: &str) -> bool {
        let Some(services) = &self.services else { return true };
        let app_name = app.split_once(':').map_or(app, |(name, _)| name);
        services.split(',').map(str::trim).any(|service| service == app || service == app_name)
    }
}

/// Defines `Policy` and its kind names from one list.
macro_rules! define_policy_kinds {
    ($($(#[$doc:meta])* $variant:ident($fields:ty) = $name:literal),* $(,)?) => {
        /// The kind of a [`GovernanceRule`], with the fields of that kind.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind")]
        #[non_exhaustive]
        pub enum Policy {
            $($(#[$doc])* #[serde(rename = $name)] $variant($fields)),*
        }

        impl Policy {
            /// The names of all policy kinds.
            pub const KINDS: &[&str] = &[$($name),*];

            /// Returns the name of the policy kind, such as `instanceIsolation`.
            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name),*
                }
            }
        }
    };
}

define_policy_kinds! {
    /// Selects the requests that the policies of the same name apply to.
    MatchGroup(MatchGroup) = "matchGroup",
    /// Limits the rate of inbound requests.
    RateLimiting(RateLimit) = "rateLimiting",
    /// Limits the rate of inbound requests for each value of a header.
    IdentifierRateLimiting(RateLimit) = "identifierRateLimiting",
    /// A circuit breaker for inbound requests or a command.
    CircuitBreaker(BreakerPolicy) = "circuitBreaker",
    /// Limits the concurrent inbound requests, or the concurrent executions of a command.
    Bulkhead(Bulkhead) = "bulkhead",
    /// A circuit breaker for each upstream instance.
    InstanceIsolation(BreakerPolicy) = "instanceIsolation",
    /// Limits the concurrent requests to each upstream instance.
    InstanceBulkhead(Bulkhead) = "instanceBulkhead",
    /// Retries an outbound request or a command.
    Retry(Retry) = "retry",
    /// Selects the upstream instance for a request.
    Loadbalance(LoadBalance) = "loadbalance",
    /// Sets a timeout for each attempt.
    TimeLimiter(TimeLimit) = "timeLimiter",
    /// Caches the results of a command.
    Cache(CachePolicy) = "cache",
}

/// A named set of requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MatchGroup {
    /// A request belongs to the group if it satisfies any of these items.
    pub matches: Vec<Match>,
}

/// Conditions on a request, all of which must be satisfied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Match {
    /// The conditions on the path, excluding the query string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_path: Option<Operators>,
    /// The HTTP methods. An empty list matches any method.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub method: Vec<String>,
    /// The conditions on headers, keyed by header name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Operators>,
    /// The conditions on query parameters, keyed by parameter name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub queries: BTreeMap<String, Operators>,
    /// The upstream service of an outbound request, or the origin of an inbound request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_name: Option<String>,
    /// A Java class and its parameters. If it is set, the item matches no request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom_matcher: Option<BTreeMap<String, String>>,
}

/// Conditions on one value, all of which must be satisfied. They are case-sensitive and have no wildcards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Operators {
    /// The value must equal this string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact: Option<String>,
    /// The value must start with this string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The value must end with this string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suffix: Option<String>,
    /// The value must contain this string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contains: Option<String>,
    /// The value must satisfy this numeric comparison, such as `>=18`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compare: Option<String>,
}

/// A limit on the number of calls in each fixed period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    /// For `identifierRateLimiting`, the header whose values are limited separately.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identifier: Option<String>,
    /// The maximum number of calls in each period.
    pub rate: u32,
    /// The length of a period, in milliseconds.
    pub limit_refresh_period: u64,
    /// The maximum time that a call waits for a later period, in milliseconds.
    pub timeout_duration: u64,
}

/// A limit on concurrent calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bulkhead {
    /// The maximum number of concurrent calls.
    pub max_concurrent_calls: u32,
    /// The maximum time that a call waits for a permit, in milliseconds.
    pub max_wait_duration: u64,
}

/// A circuit breaker with the semantics of Resilience4j.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BreakerPolicy {
    /// The percentage of failed calls at which the circuit breaker opens.
    #[serde(serialize_with = "serialize_float")]
    pub failure_rate_threshold: f64,
    /// The percentage of slow calls at which the circuit breaker opens.
    #[serde(serialize_with = "serialize_float")]
    pub slow_call_rate_threshold: f64,
    /// The duration above which a call counts as slow, in milliseconds.
    pub slow_call_duration_threshold: u64,
    /// The time that the circuit breaker stays open, in milliseconds.
    pub wait_duration_in_open_state: u64,
    /// The number of probes that are admitted in the half-open state.
    pub permitted_number_of_calls_in_half_open_state: u32,
    /// The number of calls that the sliding window must contain before the circuit breaker can open.
    pub minimum_number_of_calls: u32,
    /// The unit of `sliding_window_size`.
    pub sliding_window_type: WindowType,
    /// The size of the sliding window, in seconds or calls.
    pub sliding_window_size: u32,
    /// The HTTP statuses that count as failures.
    pub record_failure_status: Statuses,
    /// Whether to block every call. It takes precedence over `force_closed`.
    pub force_open: bool,
    /// Whether to admit every call and record no outcomes.
    pub force_closed: bool,
}

/// The unit of the size of a circuit breaker's sliding window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum WindowType {
    /// The size is a number of seconds.
    TimeBased,
    /// The size is a number of calls.
    CountBased,
}

/// HTTP status patterns, in which `x` matches any digit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Statuses(pub Vec<String>);

impl Statuses {
    /// Returns whether any of the patterns matches `status`.
    #[inline]
    pub fn contains(&self, status: u16) -> bool {
        let digits = [status / 100, status / 10 % 10, status % 10].map(|digit| b'0'.wrapping_add(digit as u8));
        self.0
            .iter()
            .any(|pattern| pattern.bytes().zip(digits).all(|(expected, digit)| expected == digit || expected == b'x'))
    }
}

/// The conditions, limit and delays for retries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retry {
    /// The maximum number of retries after the first attempt.
    pub max_attempts: u32,
    /// The HTTP statuses that cause a retry.
    pub retry_on_response_status: Statuses,
    /// The number of retries that go to the same instance.
    pub retry_on_same: u32,
    /// The algorithm for the delay before a retry.
    pub retry_strategy: RetryStrategy,
    /// The delay for [`RetryStrategy::FixedInterval`], in milliseconds.
    pub wait_duration: u64,
    /// The first delay for [`RetryStrategy::RandomBackoff`], in milliseconds.
    pub initial_interval: u64,
    /// The factor by which each backoff delay increases.
    #[serde(serialize_with = "serialize_float")]
    pub multiplier: f64,
    /// The jitter: the fraction by which a backoff delay may be longer or shorter.
    #[serde(serialize_with = "serialize_float")]
    pub randomization_factor: f64,
    /// Whether to convert the last response to an error if its status is retryable.
    pub fail_after_max_attempts: bool,
}

/// The algorithm for the delay before a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RetryStrategy {
    /// A constant delay.
    FixedInterval,
    /// Exponential backoff with jitter.
    RandomBackoff,
}

/// The load balancing settings for an upstream service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalance {
    /// The load balancing algorithm.
    pub rule: Balancer,
    /// The header that contains the hash key for [`Balancer::ConsistentHash`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash_header: Option<String>,
}

/// An algorithm that selects an upstream instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Balancer {
    /// Selects the instances in cyclic order.
    RoundRobin,
    /// Selects a random instance.
    Random,
    /// Selects the instance by the hash of a key. A request without a key uses round robin.
    ConsistentHash,
    /// Not enforced: it behaves as `RoundRobin`.
    WeightedResponse,
}

/// A timeout for one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimeLimit {
    /// The timeout, in milliseconds.
    pub timeout_duration: u64,
    /// Not enforced: the future is always cancelled at the timeout.
    pub cancel_running_future: bool,
}

/// The settings of the cache for a command's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CachePolicy {
    /// The time to live of each result, in milliseconds.
    pub ttl: u64,
    /// The maximum number of cached results.
    pub maximum_size: u32,
}
