//! Generates random valid rules for the property tests.

use fastrand::Rng;
use tidegate_rules::{
    ApiGroup, AuthorityRule, AuthorityStrategy, ClusterConfig, ControlBehavior, DegradeGrade, DegradeRule, FlowRule,
    FlowStrategy, GatewayFlowRule, GatewayParam, Grade, ParamFlowItem, ParamFlowRule, PathMatch, PathPredicate,
    RequestPart, Rule, RuleType, SystemRule, ThresholdType, ValueMatch,
};

/// The rule types that a document stores as lists, which are all types except ServiceComb.
pub(crate) const LIST_TYPES: [RuleType; 7] = *RuleType::ALL.first_chunk().unwrap();

pub(crate) fn choose_item<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// Generates up to five rules, sorted by type.
pub(crate) fn generate_rules(rng: &mut Rng) -> Vec<Rule> {
    let rule_types: Vec<_> = (0..rng.usize(..6)).map(|_| choose_item(rng, &LIST_TYPES)).collect();
    let mut rules: Vec<_> = rule_types.into_iter().map(|rule_type| generate_rule(rng, rule_type)).collect();
    rules.sort_by_key(Rule::rule_type);
    rules
}

/// Generates a rule of `rule_type`, which must be one of [`LIST_TYPES`].
pub(crate) fn generate_rule(rng: &mut Rng, rule_type: RuleType) -> Rule {
    let common = CommonFields::generate(rng);
    match rule_type {
        RuleType::Flow => generate_flow_rule(rng, common).into(),
        RuleType::Degrade => generate_degrade_rule(rng, common).into(),
        RuleType::ParamFlow => generate_param_flow_rule(rng, common).into(),
        RuleType::System => {
            let qps = rng.bool().then_some(common.count);
            let max_thread = rng.bool().then(|| rng.u64(..99));
            let mut rule = SystemRule::default();
            rule.qps = qps;
            rule.max_thread = max_thread;
            rule.into()
        }
        RuleType::Authority => {
            let strategy = choose_item(rng, &[AuthorityStrategy::WhiteList, AuthorityStrategy::BlackList]);
            AuthorityRule::new(common.resource, strategy, generate_name(rng)).into()
        }
        RuleType::GwFlow => generate_gateway_rule(rng, common).into(),
        _ => {
            let predicate = PathPredicate { pattern: generate_path(rng), match_strategy: PathMatch::Prefix };
            ApiGroup { api_name: common.resource, predicate_items: vec![predicate] }.into()
        }
    }
}

/// Generates a name that starts with `r`, followed by characters that need escaping in some format.
fn generate_name(rng: &mut Rng) -> String {
    const FRAGMENTS: &[&str] =
        &["a", "/", "//", "/*", "#", "\"", "'", "\\", "下", "😀", "{id}", ": ", "\n", "0", "+", "%", "&", "<"];
    let mut name = "r".to_owned();
    for _ in 0..rng.usize(..4) {
        name += choose_item(rng, FRAGMENTS);
    }
    name
}

fn generate_path(rng: &mut Rng) -> String {
    format!("/{}/**", generate_name(rng).replace('\n', ""))
}

/// The fields that several rule types have.
struct CommonFields {
    resource: String,
    count: f64,
    grade: Grade,
    control_behavior: ControlBehavior,
    cluster_config: Option<ClusterConfig>,
}

impl CommonFields {
    fn generate(rng: &mut Rng) -> Self {
        use ControlBehavior::{Queue, Reject, WarmUp, WarmUpQueue};
        Self {
            resource: generate_name(rng),
            count: choose_item(rng, &[0.0, 1.0, 0.1 + 0.2, 1e21, 12.5, 1000.0]),
            grade: choose_item(rng, &[Grade::Qps, Grade::Concurrency]),
            control_behavior: choose_item(rng, &[Reject, WarmUp, Queue, WarmUpQueue]),
            cluster_config: (rng.u8(..4) == 0).then(|| generate_cluster_config(rng)),
        }
    }
}

fn generate_cluster_config(rng: &mut Rng) -> ClusterConfig {
    ClusterConfig {
        flow_id: rng.u64(1..=i64::MAX as u64),
        threshold_type: ThresholdType::Total,
        fallback_to_local_when_fail: rng.bool(),
        sample_count: 5,
        window_interval_ms: 2000,
    }
}

fn generate_flow_rule(rng: &mut Rng, common: CommonFields) -> FlowRule {
    let mut rule = FlowRule::qps(common.resource, common.count);
    rule.strategy = choose_item(rng, &[FlowStrategy::Direct, FlowStrategy::Relate, FlowStrategy::Chain]);
    rule.ref_resource = (rule.strategy != FlowStrategy::Direct).then(|| generate_name(rng));
    rule.limit_app = generate_name(rng);
    rule.warm_up_period_sec = rng.u32(1..99);
    rule.grade = common.grade;
    rule.control_behavior = common.control_behavior;
    rule.cluster_mode = common.cluster_config.is_some();
    rule.cluster_config = common.cluster_config;
    rule
}

fn generate_degrade_rule(rng: &mut Rng, common: CommonFields) -> DegradeRule {
    let grade = choose_item(rng, &[DegradeGrade::SlowRatio, DegradeGrade::ErrorCount]);
    let slow_ratio_threshold = rng.f64();
    let mut rule = DegradeRule::new(common.resource, grade, common.count, rng.u32(1..99));
    rule.slow_ratio_threshold = slow_ratio_threshold;
    rule
}

fn generate_param_flow_rule(rng: &mut Rng, common: CommonFields) -> ParamFlowRule {
    let items = (0..rng.usize(..3)).map(|_| generate_param_item(rng)).collect();
    let mut rule = ParamFlowRule::qps(common.resource, rng.i32(-3..3), rng.u32(..99));
    rule.param_flow_item_list = items;
    rule.grade = common.grade;
    rule.control_behavior = common.control_behavior;
    rule.cluster_mode = common.cluster_config.is_some();
    rule.cluster_config = common.cluster_config;
    rule
}

fn generate_param_item(rng: &mut Rng) -> ParamFlowItem {
    ParamFlowItem { object: generate_name(rng)[1..].to_owned(), class_type: "text".to_owned(), count: rng.u32(..99) }
}

fn generate_gateway_rule(rng: &mut Rng, common: CommonFields) -> GatewayFlowRule {
    let mut rule = GatewayFlowRule::default();
    rule.resource = common.resource;
    rule.count = common.count;
    rule.grade = common.grade;
    rule.param_item = rng.bool().then(|| generate_gateway_param(rng));
    rule.interval_sec = rng.u32(1..99);
    rule
}

fn generate_gateway_param(rng: &mut Rng) -> GatewayParam {
    let mut param = GatewayParam::default();
    param.parse_strategy = RequestPart::Query;
    param.field_name = Some(choose_item(rng, &["key", "a[\"b\"]", "下 #"]).to_owned());
    param.pattern = rng.bool().then(|| generate_name(rng));
    param.match_strategy = ValueMatch::Contains;
    param
}
