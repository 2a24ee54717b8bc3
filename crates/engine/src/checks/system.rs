//! System rules: limits on all inbound calls together.

use tidegate_rules::{Rule, RuleSet, SystemRule};

use crate::checks::check_context::CheckContext;
use crate::stats::counter_limits::CounterLimits;
use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::rule_id::RuleId;

/// The lowest limit that any system rule sets for one metric, and that rule.
#[derive(Clone, Copy)]
struct Threshold {
    limit: f64,
    rule_id: RuleId,
}

impl Threshold {
    #[inline]
    fn to_block_cause(self) -> BlockCause {
        BlockCause::new(BlockKind::System, self.rule_id)
    }
}

/// Replaces `threshold` if the rule `rule_id` sets a lower `limit`.
fn lower_threshold(threshold: &mut Option<Threshold>, limit: Option<f64>, rule_id: RuleId) {
    if let Some(limit) = limit
        && threshold.is_none_or(|current| limit < current.limit)
    {
        *threshold = Some(Threshold { limit, rule_id });
    }
}

/// All system rules, merged.
#[derive(Clone, Default)]
pub(crate) struct SystemCheck {
    pub(crate) counter_limits: CounterLimits,
    mean_response_millis: Option<Threshold>,
    load_average: Option<Threshold>,
    cpu_usage: Option<Threshold>,
    pub(crate) has_rules: bool,
}

impl SystemCheck {
    pub(crate) fn compile(rule_set: &RuleSet) -> Self {
        let mut check = Self::default();
        for (rule_id, rule) in (0..).zip(rule_set) {
            if let Rule::System(rule) = &**rule {
                check.add_rule(rule_id, rule);
            }
        }
        check
    }

    fn add_rule(&mut self, rule_id: RuleId, rule: &SystemRule) {
        self.has_rules = true;
        self.counter_limits.passes.lower_to(rule.qps.map_or(u64::MAX, |qps| qps as u64), rule_id);
        self.counter_limits.others_in_flight.lower_to(rule.max_thread.unwrap_or(u64::MAX), rule_id);
        lower_threshold(&mut self.mean_response_millis, rule.avg_rt.map(|millis| millis as f64), rule_id);
        lower_threshold(&mut self.load_average, rule.highest_system_load, rule_id);
        lower_threshold(&mut self.cpu_usage, rule.highest_cpu_usage, rule_id);
    }

    pub(crate) fn needs_host_readings(&self) -> bool {
        self.load_average.is_some() || self.cpu_usage.is_some()
    }

    #[inline]
    pub(crate) fn check_call(&self, context: &CheckContext<'_>) -> Result<(), BlockCause> {
        let inbound = &context.engine.inbound_stats;
        let host = &context.engine.host_metrics;
        let now = context.now;
        if self.counter_limits.has_any_limit() {
            inbound
                .counter
                .check_limits(context.call.count, &self.counter_limits, now)
                .map_err(|exceeded| exceeded.into_cause(BlockKind::System))?;
        }
        if let Some(threshold) = self.mean_response_millis
            && inbound.compute_mean_millis(now) > threshold.limit
        {
            return Err(threshold.to_block_cause());
        }
        if let Some(threshold) = self.load_average
            && host.load_average() > threshold.limit
            && inbound.counter.count_in_flight() as f64 > inbound.estimate_capacity(now).max(1.0)
        {
            return Err(threshold.to_block_cause());
        }
        if let Some(threshold) = self.cpu_usage
            && host.cpu_usage() > threshold.limit
        {
            return Err(threshold.to_block_cause());
        }
        Ok(())
    }
}
