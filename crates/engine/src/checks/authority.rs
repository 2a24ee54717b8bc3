//! Authority rules: allowlists and denylists of origins.

use foldhash::HashSet;
use tidegate_rules::{AuthorityStrategy, Rule};

use crate::checks::compile_context::CompileContext;
use crate::types::block_cause::BlockCause;
use crate::types::block_kind::BlockKind;
use crate::types::call_info::CallInfo;
use crate::types::rule_id::RuleId;

/// The origin of a remote call that has none.
const ANONYMOUS_ORIGIN: &str = "anonymous";

pub(crate) struct AuthorityCheck {
    rule_id: RuleId,
    origins: HashSet<Box<str>>,
    is_allowlist: bool,
}

pub(super) fn compile_authority_checks(context: &CompileContext<'_>) -> Vec<AuthorityCheck> {
    let mut checks = Vec::new();
    for (rule_id, rule) in context.rules() {
        let Rule::Authority(rule) = rule else { continue };
        checks.push(AuthorityCheck {
            rule_id,
            origins: rule.origins().map(Into::into).collect(),
            is_allowlist: rule.strategy == AuthorityStrategy::WhiteList,
        });
    }
    checks
}

impl AuthorityCheck {
    /// A local call without an origin passes even an allowlist, as in Java.
    pub(crate) fn check_call(&self, call: &CallInfo<'_>) -> Result<(), BlockCause> {
        let origin = call.origin.or(call.remote.then_some(ANONYMOUS_ORIGIN));
        let is_admitted = origin.is_none_or(|origin| self.origins.contains(origin) == self.is_allowlist);
        if is_admitted { Ok(()) } else { Err(BlockCause::new(BlockKind::Authority, self.rule_id)) }
    }
}
