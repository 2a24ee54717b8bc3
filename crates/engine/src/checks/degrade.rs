//! Degrade rules: the circuit breakers of a resource.

use std::sync::Arc;

use tidegate_rules::Rule;

use crate::checks::compile_context::CompileContext;
use crate::circuit_breaker::breaker::CircuitBreaker;
use crate::held_permits::{HeldPermit, PermitList};
use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::rule_id::RuleId;

pub(crate) struct DegradeCheck {
    pub(crate) rule_id: RuleId,
    pub(crate) breaker: Arc<CircuitBreaker>,
}

impl DegradeCheck {
    fn create_block_cause(&self, retry_at: u64, now: u64) -> BlockCause {
        BlockCause::new(BlockKind::Degrade, self.rule_id).with_retry_after(retry_at - now)
    }
}

pub(super) fn compile_degrade_checks(context: &CompileContext<'_>, previous: &[DegradeCheck]) -> Vec<DegradeCheck> {
    let mut previous_breakers =
        context.collect_previous_state(previous.iter().map(|check| (check.rule_id, &check.breaker)));
    let mut checks = Vec::new();
    for (rule_id, rule) in context.rules() {
        let Rule::Degrade(degrade_rule) = rule else { continue };
        let breaker = match previous_breakers.take_state(rule) {
            Some(existing_breaker) => Arc::clone(existing_breaker),
            None => CircuitBreaker::new(
                degrade_rule,
                Arc::clone(context.resource),
                context.index.rule(rule_id),
                &context.engine.clock,
                &context.engine.breaker_change_sender,
            ),
        };
        checks.push(DegradeCheck { rule_id, breaker });
    }
    checks
}

/// Returns an error if any circuit breaker would block a call at `now`. Changes no state.
#[inline]
pub(crate) fn check_breakers(checks: &[DegradeCheck], now: u64) -> Result<(), BlockCause> {
    for check in checks {
        let retry_at = check.breaker.retry_at();
        if now < retry_at {
            return Err(check.create_block_cause(retry_at, now));
        }
    }
    Ok(())
}

/// Admits a call through all circuit breakers of a resource, as a probe of each one that is ready for a probe.
pub(crate) fn pass_breakers(
    checks: &[DegradeCheck],
    now: u64,
    permits: &mut impl PermitList,
) -> Result<(), BlockCause> {
    // Checking all first keeps a circuit breaker from becoming half-open for a call that the next one blocks.
    check_breakers(checks, now)?;
    for (check_index, check) in (0..).zip(checks) {
        match check.breaker.try_admit(now) {
            Ok(None) => {}
            Ok(Some(probe_round)) => permits.push(HeldPermit::Probe { check_index, probe_round }),
            Err(retry_at) => return Err(check.create_block_cause(retry_at, now)),
        }
    }
    Ok(())
}
