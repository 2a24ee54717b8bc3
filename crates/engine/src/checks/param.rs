//! Hot-parameter rules and gateway rules: a limit for each value of an argument or a request part.

use std::sync::Arc;

use foldhash::HashMap;
use tidegate_rules::Grade;

use crate::checks::check_context::CheckContext;
use crate::checks::compile_context::CompileContext;
use crate::checks::param_config::{Algorithm, ParamConfig, ValueSource};
use crate::checks::queue::QueueSlot;
use crate::held_permits::{HeldPermit, PermitList};
use crate::types::arg::Arg;
use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::clock::MILLISECOND;
use crate::types::rule_id::RuleId;
use crate::value_cache::{Evictable, ValueCache};

pub(crate) struct ParamCheck {
    rule_id: RuleId,
    value_source: ValueSource,
    default_limit: u64,
    /// The limits of the values that the rule lists, by fingerprint.
    limit_overrides: HashMap<u64, u64>,
    algorithm: Algorithm,
    value_states: Arc<ValueCache<ValueState>>,
}

#[derive(Default)]
struct ValueState {
    tokens: u64,
    /// For a token bucket, the time of the last refill in milliseconds. For a queue, the start time of
    /// the last call in nanoseconds. 0 for a new value.
    timestamp: u64,
    in_flight: u32,
    is_pinned: bool,
}

impl Evictable for ValueState {
    fn is_evictable(&self) -> bool {
        self.in_flight == 0 && !self.is_pinned
    }
}

/// A rule that is ready to be compiled.
struct ParamRule<'a> {
    rule_id: RuleId,
    config: ParamConfig<'a>,
    /// The check that an equal rule had before the swap.
    previous_check: Option<&'a ParamCheck>,
}

pub(super) fn compile_param_checks(context: &CompileContext<'_>, previous: &[ParamCheck]) -> Vec<ParamCheck> {
    let mut checks: Vec<ParamCheck> = Vec::new();
    for (check_index, ParamRule { rule_id, config, previous_check }) in (0..).zip(collect_rules(context, previous)) {
        let mut algorithm = config.select_algorithm(check_index);
        // The calls in flight are independent of any rule, so a new or changed concurrency limit must see them.
        let state_owner = if config.grade != Grade::Concurrency {
            previous_check
        } else if let Some(earlier_check) = find_concurrency_check(&checks, &config.value_source) {
            algorithm = earlier_check.algorithm;
            Some(earlier_check)
        } else {
            find_concurrency_check(previous, &config.value_source)
        };
        let value_states = match state_owner {
            Some(check) => Arc::clone(&check.value_states),
            None => context.create_value_cache(rule_id, config.period_seconds),
        };
        let limit_overrides = config
            .overrides
            .iter()
            .filter_map(|item| Some((context.engine.compute_fingerprint(item.value()?.as_bytes()), item.count.into())))
            .collect();
        checks.push(ParamCheck {
            rule_id,
            value_source: config.value_source,
            default_limit: config.limit as u64,
            limit_overrides,
            algorithm,
            value_states,
        });
    }
    checks
}

/// Returns the gateway rules, followed by the hot-parameter rules.
fn collect_rules<'a>(context: &CompileContext<'a>, previous: &'a [ParamCheck]) -> Vec<ParamRule<'a>> {
    let mut previous_checks = context.collect_previous_state(previous.iter().map(|check| (check.rule_id, check)));
    let mut rules = Vec::new();
    for (rule_id, rule) in context.distinct_rules() {
        if let Some(config) = ParamConfig::from_rule(rule, &context.index.rule_set) {
            rules.push(ParamRule { rule_id, config, previous_check: previous_checks.take_state(rule) });
        }
    }
    rules.sort_by_key(|rule| matches!(rule.config.value_source, ValueSource::Argument(_)));
    rules
}

fn find_concurrency_check<'a>(checks: &'a [ParamCheck], value_source: &ValueSource) -> Option<&'a ParamCheck> {
    checks.iter().find(|check| check.limits_concurrency() && check.value_source == *value_source)
}

/// Returns the argument at `index`, which counts from the end if it is negative.
#[inline]
fn select_argument<'a>(args: &'a [Arg<'a>], index: i32) -> Option<&'a Arg<'a>> {
    let index = usize::try_from(index).ok().or_else(|| args.len().checked_add_signed(index as isize))?;
    args.get(index)
}

/// Returns how many permits in `permits` are for the value `fingerprint` in the check at `owner_index`.
fn count_value_permits(permits: &impl PermitList, owner_index: u32, fingerprint: u64) -> u64 {
    let is_for_value = |permit: &&HeldPermit| {
        matches!(permit, HeldPermit::Value { check_index, fingerprint: held_fingerprint }
            if *check_index == owner_index && *held_fingerprint == fingerprint)
    };
    permits.iter().filter(is_for_value).count() as u64
}

impl ParamCheck {
    #[inline]
    fn limits_concurrency(&self) -> bool {
        matches!(self.algorithm, Algorithm::Concurrency { .. })
    }

    /// Checks each value of the call. `check_index` is the index of `self` among the resource's `ParamCheck`s.
    #[inline]
    pub(crate) fn check_call(
        &self,
        check_index: u32,
        context: &mut CheckContext<'_>,
        permits: &mut impl PermitList,
    ) -> Result<(), BlockCause> {
        let call = context.call;
        let engine = context.engine;
        match &self.value_source {
            ValueSource::Argument(index) => {
                let Some(argument) = select_argument(call.args, *index) else { return Ok(()) };
                for element in argument.elements() {
                    if let Some(fingerprint) = element.with_text(|text| engine.compute_fingerprint(text)) {
                        self.check_value(BlockKind::ParamFlow, check_index, fingerprint, context, permits)?;
                    }
                }
                Ok(())
            }
            ValueSource::RequestPart(selector) => {
                let Some(value) = call.request.and_then(|request| selector.select_value(request)) else {
                    return Ok(());
                };
                self.check_value(BlockKind::GwFlow, check_index, engine.compute_fingerprint(&value), context, permits)
            }
            ValueSource::Constant => self.check_value(BlockKind::GwFlow, check_index, 0, context, permits),
        }
    }

    #[inline]
    fn check_value(
        &self,
        kind: BlockKind,
        check_index: u32,
        fingerprint: u64,
        context: &mut CheckContext<'_>,
        permits: &mut impl PermitList,
    ) -> Result<(), BlockCause> {
        let cause = BlockCause::new(kind, self.rule_id);
        let limit_override = self.limit_overrides.get(&fingerprint).copied();
        let limit = limit_override.unwrap_or(self.default_limit);
        if limit == 0 {
            return Err(cause);
        }
        // A concurrency limit has no state for a value without calls in flight, so even a listed value is evictable.
        let create_state = || ValueState {
            is_pinned: limit_override.is_some() && !self.limits_concurrency(),
            ..ValueState::default()
        };
        self.value_states.update_or_insert(fingerprint, context.now, create_state, |state| match self.algorithm {
            Algorithm::TokenBucket { period_millis, burst } => {
                let bucket =
                    TokenBucket { tokens_per_period: limit, capacity: limit.saturating_add(burst), period_millis };
                let permit_count = context.call.count.into();
                if permit_count > bucket.capacity {
                    return Err(cause);
                }
                bucket
                    .consume_tokens(state, permit_count, context.now / MILLISECOND)
                    .map_err(|refill_millis| cause.with_retry_after(refill_millis.saturating_mul(MILLISECOND)))
            }
            Algorithm::Queue { period_seconds, max_wait_nanos } => {
                let slot = QueueSlot::new(context, limit as f64, period_seconds, max_wait_nanos);
                state.timestamp =
                    slot.schedule_after(state.timestamp).map_err(|excess| cause.with_retry_after(excess))?;
                context.delay_until(state.timestamp);
                Ok(())
            }
            Algorithm::Concurrency { owner_index } => {
                // `in_flight` may already include this call, through an earlier rule or a list that repeats the value.
                let in_flight = u64::from(state.in_flight);
                if in_flight >= limit && in_flight - count_value_permits(permits, owner_index, fingerprint) >= limit {
                    return Err(cause);
                }
                if owner_index == check_index {
                    state.in_flight += 1;
                    permits.push(HeldPermit::Value { check_index, fingerprint });
                }
                Ok(())
            }
        })
    }

    /// Releases a [`HeldPermit::Value`].
    pub(crate) fn release_permit(&self, fingerprint: u64) {
        self.value_states.update_if_present(fingerprint, |state| state.in_flight -= 1);
    }
}

/// The parameters of the token bucket for one value.
struct TokenBucket {
    tokens_per_period: u64,
    capacity: u64,
    period_millis: u64,
}

impl TokenBucket {
    /// Consumes `token_count` tokens of `state`. If there are too few, the error is the number of milliseconds
    /// until the next refill. As in Java, there is no refill until more than one whole period has elapsed.
    #[inline]
    fn consume_tokens(&self, state: &mut ValueState, token_count: u64, now_millis: u64) -> Result<(), u64> {
        let elapsed_millis = now_millis.saturating_sub(state.timestamp);
        let mut refilled_at = now_millis;
        let available_tokens = if state.timestamp == 0 {
            self.capacity
        } else if elapsed_millis > self.period_millis {
            let new_tokens =
                u128::from(elapsed_millis) * u128::from(self.tokens_per_period) / u128::from(self.period_millis);
            (u128::from(state.tokens) + new_tokens).min(self.capacity.into()) as u64
        } else {
            refilled_at = state.timestamp;
            state.tokens
        };
        if available_tokens < token_count {
            return Err(self.period_millis.saturating_sub(elapsed_millis) + 1);
        }
        state.tokens = available_tokens - token_count;
        state.timestamp = refilled_at;
        Ok(())
    }
}
