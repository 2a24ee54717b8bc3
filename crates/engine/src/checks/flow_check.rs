//! The decision of one flow rule.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tidegate_rules::{ControlBehavior, FlowRule, FlowStrategy, Grade};

use crate::checks::check_context::CheckContext;
use crate::checks::compile_context::CompileContext;
use crate::checks::queue::QueueSlot;
use crate::checks::warm_up::{WarmUpCurve, WarmUpState};
use crate::stats::counter::Counter;
use crate::stats::counter_limits::{CounterLimit, CounterLimits};
use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::clock::MILLISECOND;
use crate::types::quota::{AcquireResult, CallMode, LeaseMissAction, Quota};
use crate::types::rule_id::RuleId;
use crate::value_cache::ValueCache;

/// The `limitApp` of a rule that applies to all calls.
pub(super) const ALL_ORIGINS: &str = "default";
/// The `limitApp` of a rule that applies to each origin that no other rule names.
pub(super) const OTHER_ORIGINS: &str = "other";

pub(super) struct FlowCheck {
    pub(super) rule_id: RuleId,
    pub(super) counter_source: CounterSource,
    grade: Grade,
    limit: f64,
    warm_up_curve: Option<WarmUpCurve>,
    /// The maximum wait, if the rule queues calls.
    max_wait_nanos: Option<u64>,
    pub(super) shapers: Option<Shapers>,
    pub(super) quota: Option<Arc<dyn Quota>>,
    applies_locally: bool,
}

/// The counter that a flow rule compares with its limit.
pub(super) enum CounterSource {
    Resource,
    Origin,
    Related(Arc<Counter>),
    Entrance(Box<str>),
}

/// The state of a rule that warms up or queues calls.
#[derive(Clone)]
pub(super) enum Shapers {
    Shared(Arc<Shaper>),
    PerOrigin(Arc<ValueCache<Arc<Shaper>>>),
}

/// The traffic shaping state for one stream of calls.
#[derive(Default)]
pub(super) struct Shaper {
    warm_up: WarmUpState,
    /// The start time of the last call that the queue admitted.
    last_start: AtomicU64,
}

/// Returns the effective control behavior of `rule`: only QPS rules can warm up or queue.
pub(super) fn resolve_behavior(rule: &FlowRule) -> ControlBehavior {
    if rule.grade == Grade::Qps { rule.control_behavior } else { ControlBehavior::Reject }
}

/// Whether `rule` applies while its limit is not shared with the cluster.
pub(super) fn applies_locally(rule: &FlowRule) -> bool {
    rule.grade != Grade::Qps || rule.cluster_config.as_ref().is_none_or(|cluster| cluster.fallback_to_local_when_fail)
}

pub(super) fn select_limit(limits: &mut CounterLimits, grade: Grade) -> &mut CounterLimit {
    if grade == Grade::Qps { &mut limits.passes } else { &mut limits.in_flight }
}

/// Returns the state that `cache` has for the origin of the call.
pub(super) fn get_or_create_origin_state<T>(
    cache: &ValueCache<Arc<T>>,
    context: &CheckContext<'_>,
    create_state: impl FnOnce() -> Arc<T>,
) -> Arc<T> {
    let fingerprint = context.engine.compute_fingerprint(context.call.origin.unwrap_or_default().as_bytes());
    cache.update_or_insert(fingerprint, context.now, create_state, |state| Arc::clone(state))
}

impl CounterSource {
    /// Returns `None` if the rule has no `refResource` although it needs one, or that resource has no counter.
    pub(super) fn from_rule(rule: &FlowRule, context: &CompileContext<'_>) -> Option<Self> {
        Some(match rule.strategy {
            FlowStrategy::Direct if rule.limit_app == ALL_ORIGINS => Self::Resource,
            FlowStrategy::Direct => Self::Origin,
            FlowStrategy::Relate => Self::Related((context.find_related_counter)(rule.ref_resource.as_deref()?)?),
            FlowStrategy::Chain => Self::Entrance(rule.ref_resource.as_deref()?.into()),
        })
    }
}

impl FlowCheck {
    pub(super) fn new(
        rule_id: RuleId,
        rule: &FlowRule,
        counter_source: CounterSource,
        previous_shapers: Option<Shapers>,
        context: &CompileContext<'_>,
    ) -> Self {
        let behavior = resolve_behavior(rule);
        let warms_up = matches!(behavior, ControlBehavior::WarmUp | ControlBehavior::WarmUpQueue);
        let queues_calls = matches!(behavior, ControlBehavior::Queue | ControlBehavior::WarmUpQueue);
        let create_shapers = || match rule.limit_app.as_str() {
            OTHER_ORIGINS => Shapers::PerOrigin(context.create_value_cache(rule_id, 1)),
            _ => Shapers::Shared(Arc::default()),
        };
        Self {
            rule_id,
            counter_source,
            grade: rule.grade,
            limit: rule.count,
            warm_up_curve: warms_up
                .then(|| WarmUpCurve::new(rule.count, rule.warm_up_period_sec, context.engine.config.cold_factor)),
            max_wait_nanos: queues_calls.then(|| u64::from(rule.max_queueing_time_ms) * MILLISECOND),
            shapers: (warms_up || queues_calls).then(|| previous_shapers.unwrap_or_else(create_shapers)),
            quota: context.index.quotas.get(&rule_id).cloned(),
            applies_locally: applies_locally(rule),
        }
    }

    /// Checks a call against the rule. A limit on `counter` is also added to `limits`, to be enforced
    /// when the call is counted.
    pub(super) fn check_call(
        &self,
        counter: &Counter,
        limits: &mut CounterLimits,
        context: &mut CheckContext<'_>,
    ) -> Result<(), BlockCause> {
        if let Some(result) = self.check_quota(context) {
            return result;
        }
        if !self.applies_locally {
            return Ok(());
        }
        let now = context.now;
        let origin_shaper;
        let shaper = match &self.shapers {
            None => None,
            Some(Shapers::Shared(shaper)) => Some(shaper),
            Some(Shapers::PerOrigin(cache)) => {
                origin_shaper = get_or_create_origin_state(cache, context, Arc::default);
                Some(&origin_shaper)
            }
        };
        let rate = match (&self.warm_up_curve, shaper) {
            (Some(curve), Some(shaper)) => {
                curve.update_rate(&shaper.warm_up, now, || counter.count_previous_second_passes(now))
            }
            _ => self.limit,
        };
        if let Some(max_wait_nanos) = self.max_wait_nanos
            && let Some(shaper) = shaper
        {
            return self.enqueue_call(&shaper.last_start, rate, max_wait_nanos, context);
        }
        select_limit(limits, self.grade).lower_to(rate as u64, self.rule_id);
        counter.check_limits(context.call.count, limits, now).map_err(|exceeded| exceeded.into_cause(BlockKind::Flow))
    }

    /// Returns the decision of the cluster quota, or `None` if there is no quota or the local fallback decides.
    #[inline]
    fn check_quota(&self, context: &CheckContext<'_>) -> Option<Result<(), BlockCause>> {
        let quota = self.quota.as_ref()?;
        let action = context.call.lease_miss_action;
        let cause = BlockCause::new(BlockKind::Flow, self.rule_id);
        let mode = if action == LeaseMissAction::Block { CallMode::Nonblocking } else { CallMode::Waiting };
        match quota.try_acquire(context.call.count, context.now, mode) {
            AcquireResult::Granted => Some(Ok(())),
            AcquireResult::Exhausted(retry_after_nanos) => Some(Err(BlockCause { retry_after_nanos, ..cause })),
            AcquireResult::NeedsLease => match action {
                LeaseMissAction::Block | LeaseMissAction::BlockAfterTimeout => Some(Err(cause)),
                LeaseMissAction::Wait => Some(Err(BlockCause::for_lease_wait(self.rule_id))),
                LeaseMissAction::FallBack => None,
            },
            AcquireResult::Unavailable => None,
        }
    }

    fn enqueue_call(
        &self,
        last_start: &AtomicU64,
        rate: f64,
        max_wait_nanos: u64,
        context: &mut CheckContext<'_>,
    ) -> Result<(), BlockCause> {
        let cause = BlockCause::new(BlockKind::Flow, self.rule_id);
        if context.call.count == 0 {
            return Ok(());
        }
        if rate <= 0.0 {
            return Err(cause);
        }
        let slot = QueueSlot::new(context, rate, 1, max_wait_nanos);
        let (Ok(previous_start) | Err(previous_start)) =
            last_start.try_update(SeqCst, SeqCst, |previous_start| slot.schedule_after(previous_start).ok());
        let start_at = slot.schedule_after(previous_start).map_err(|excess| cause.with_retry_after(excess))?;
        context.delay_until(start_at);
        Ok(())
    }
}
