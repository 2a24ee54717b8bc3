//! The arguments and the response of `lease.lua`. The header of the script documents the same layout.

pub(crate) const LEASE_SCRIPT: &str = include_str!("lease.lua");

/// The script counts in millitokens, so that it can charge a fraction of a token and still exchange integers.
pub(crate) const MILLITOKENS_PER_TOKEN: i64 = 1000;

/// The integers at the start of a response: Redis's time and the instance count.
const HEADER_VALUE_COUNT: usize = 2;
/// The integers of one [`Grant`].
const GRANT_VALUE_COUNT: usize = 3;

/// The limit of one rule.
#[derive(Clone, Copy, Default)]
pub(crate) struct QuotaConfig {
    /// The number of tokens in one window.
    pub(crate) limit: i64,
    /// Whether `limit` is multiplied by the number of live instances.
    pub(crate) is_per_instance: bool,
    pub(crate) window_seconds: u32,
}

impl QuotaConfig {
    /// Returns the number of tokens in one window for a cluster of `instance_count` instances.
    pub(crate) fn compute_total_limit(self, instance_count: u64) -> u64 {
        let multiplier = if self.is_per_instance { instance_count.max(1) } else { 1 };
        (self.limit as u64).saturating_mul(multiplier)
    }
}

/// One operation of a round, on one slot of one rule.
pub(crate) struct ScriptEntry {
    pub(crate) config: QuotaConfig,
    pub(crate) slot: u64,
    /// The permits of one call. A lease is a multiple of it, because tokens for part of a call admit nothing.
    pub(crate) call_size: u64,
    pub(crate) operation: Operation,
}

pub(crate) enum Operation {
    /// Corrects the charge of an earlier lease.
    Settle {
        /// The use minus the charge. A negative value requests a refund.
        excess_millitokens: i64,
    },
    /// Requests tokens.
    Lease {
        /// The number of tokens that calls are expected to use. It may be a fraction.
        expected_tokens: f64,
        /// The number of tokens to grant if the window has enough free capacity.
        max_tokens: f64,
    },
}

impl ScriptEntry {
    /// Returns the entry's part of `ARGV`.
    pub(crate) fn to_args(&self) -> [i64; 8] {
        let mut excess = 0;
        let mut expected = 0;
        let mut requested = 0;
        match self.operation {
            Operation::Settle { excess_millitokens } => excess = excess_millitokens,
            Operation::Lease { expected_tokens, max_tokens } => {
                expected = (expected_tokens * MILLITOKENS_PER_TOKEN as f64) as i64;
                requested = max_tokens.ceil() as i64;
            }
        }
        [
            self.config.limit * MILLITOKENS_PER_TOKEN,
            self.config.is_per_instance.into(),
            self.config.window_seconds.into(),
            self.slot as i64,
            excess,
            expected,
            requested,
            self.call_size as i64,
        ]
    }
}

/// The result of one [`ScriptEntry`]. A settlement grants nothing.
pub(crate) struct Grant {
    pub(crate) token_count: u64,
    pub(crate) charged_millitokens: i64,
    /// Whether the cluster has no more tokens for the slot.
    pub(crate) is_exhausted: bool,
}

pub(crate) struct ScriptResponse<'a> {
    /// Redis's clock, in microseconds since the Unix epoch.
    pub(crate) redis_micros: i64,
    /// The number of live instances in the namespace, including this instance.
    pub(crate) instance_count: u64,
    grant_values: &'a [[i64; GRANT_VALUE_COUNT]],
}

impl<'a> ScriptResponse<'a> {
    /// Decodes the response to a request of `entry_count` entries. Fails if `values` has the wrong length.
    pub(crate) fn decode(values: &'a [i64], entry_count: usize) -> Result<Self, String> {
        let value_count = values.len();
        let expected_count = HEADER_VALUE_COUNT + GRANT_VALUE_COUNT * entry_count;
        match values {
            [redis_micros, instance_count, grant_values @ ..] if value_count == expected_count => Ok(Self {
                redis_micros: *redis_micros,
                instance_count: *instance_count as u64,
                grant_values: grant_values.as_chunks().0,
            }),
            _ => Err(format!("lease script returned {value_count} integers, expected {expected_count}")),
        }
    }

    /// One grant for each entry, in the order of the request.
    pub(crate) fn grants(&self) -> impl Iterator<Item = Grant> {
        self.grant_values.iter().map(|&[token_count, charged_millitokens, exhausted_flag]| Grant {
            token_count: token_count as u64,
            charged_millitokens,
            is_exhausted: exhausted_flag > 0,
        })
    }
}
