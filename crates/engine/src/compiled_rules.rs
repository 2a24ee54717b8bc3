//! One version of all rules and policies.

use std::sync::Arc;

use crate::checks::system::SystemCheck;
use crate::context::EngineContext;
use crate::policy_state::compiled_policies::CompiledPolicies;
use crate::rule_index::RuleIndex;

/// Everything that plans are compiled from. Each swap publishes a new value.
#[derive(Clone)]
pub(crate) struct CompiledRules {
    pub(crate) version: u64,
    pub(crate) engine: Arc<EngineContext>,
    pub(crate) index: Arc<RuleIndex>,
    pub(crate) system_check: SystemCheck,
    pub(crate) policies: Arc<CompiledPolicies>,
    /// The number of live reporters. History is recorded while there is at least one.
    pub(crate) reporter_count: usize,
}

impl CompiledRules {
    /// Creates a version without rules.
    pub(crate) fn new(version: u64, engine: &Arc<EngineContext>) -> Self {
        Self {
            version,
            engine: Arc::clone(engine),
            index: Arc::default(),
            system_check: SystemCheck::default(),
            policies: Arc::default(),
            reporter_count: 0,
        }
    }
}
