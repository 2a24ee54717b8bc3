//! What an operator does in the dashboard, with the rules that must then be stored. The browser test runs these steps
//! on the real dashboard, and `recordings.rs` runs them on what that dashboard sent.

use serde_json::{Value, json};
use tidegate::rules::RuleType::{self, Authority, Degrade, Flow, GwApiGroup, GwFlow, ParamFlow, System};
use tidegate::rules::{Decoder, Rule};

/// The origin of the calls that test enforcement.
pub(super) const PROBE_ORIGIN: &str = "probe";
/// The path that tests whether an API group is in force.
pub(super) const PROBE_PATH: &str = "/probe";
/// The level of a rule that blocks the probe. The rules of the other levels admit it.
const BLOCKING: u32 = 0;
/// The lowest `flowId` that Tidegate assigns. In an expected rule, it stands for any assigned id.
const ASSIGNED_FLOW_ID: u64 = 1 << 32;

pub(super) enum Step {
    /// Loads the page of a rule type, and selects the instance with this index.
    OpenRulePage(RuleType, usize),
    /// Loads the resource page, and selects the instance with this index.
    OpenResourcePage(RuleType, usize),
    /// Views the rules of the second instance in another tab, which empties the cache of the first.
    ViewOtherInstance(RuleType),
    RestartFirstInstance,
    RestartDashboard,
    /// Replaces the stored rules of a type, as another writer would.
    WriteStore(RuleType, Value),
    /// Makes an edit on the open page.
    Edit(Edit, Expectation),
}

#[derive(Debug)]
pub(super) enum Edit {
    /// Holds the values to enter in the form.
    Add(Value),
    /// Holds the index of a rule, and the values to enter in the form.
    Change(usize, Value),
    Delete(usize),
}

pub(super) struct Expectation {
    pub(super) rule_type: RuleType,
    pub(super) is_accepted: bool,
    pub(super) rules: Value,
}

impl Expectation {
    /// Asserts that the stored `document` has exactly the expected rules, in their order.
    #[track_caller]
    pub(super) fn assert_stored(&self, document: &str, edit: &Edit) {
        let mut stored_rules = decode_rules(self.rule_type, document);
        for rule in &mut stored_rules {
            if let Rule::Flow(rule) = rule
                && let Some(config) = &mut rule.cluster_config
            {
                config.flow_id = config.flow_id.min(ASSIGNED_FLOW_ID);
            }
        }
        assert_eq!(stored_rules, decode_rules(self.rule_type, &self.rules.to_string()), "after {edit:?}");
        assert!(!document.contains("tidegate") && !document.contains("2001,"), "a marker is stored: {document}");
    }
}

pub(super) fn decode_rules(rule_type: RuleType, document: &str) -> Vec<Rule> {
    let decoded = Decoder::new().rule_type(rule_type).decode(document.as_bytes()).unwrap();
    decoded.rules.iter().map(|rule| Rule::clone(rule)).collect()
}

/// Whether one of `rules` blocks the probe or, if they are API groups, has its path.
pub(super) fn has_blocking_rule(rule_type: RuleType, rules: &[Rule]) -> bool {
    rules.contains(&decode_rules(rule_type, &json!([create_rule(rule_type, BLOCKING)]).to_string())[0])
}

/// The rule types for which the dashboard has pages.
pub(super) fn list_rule_types(is_gateway: bool) -> &'static [RuleType] {
    if is_gateway { &[GwFlow, GwApiGroup, Degrade, System] } else { &[Flow, Degrade, ParamFlow, System, Authority] }
}

/// Returns the one field in which the rules of different levels differ.
fn create_limit(rule_type: RuleType, level: u32) -> Value {
    match (rule_type, level) {
        (System, _) => json!({"qps": level * 1000}),
        (Authority, BLOCKING) => json!({"limitApp": PROBE_ORIGIN}),
        (Authority, _) => json!({"limitApp": format!("origin{level}")}),
        (GwApiGroup, BLOCKING) => create_predicates(&[PROBE_PATH]),
        (GwApiGroup, _) => create_predicates(&[&format!("/path{level}")]),
        _ => json!({"count": level * 1000}),
    }
}

fn create_predicates(paths: &[&str]) -> Value {
    let items: Value = paths.iter().map(|path| json!({"pattern": path, "matchStrategy": 0})).collect();
    json!({"predicateItems": items})
}

/// Returns a rule for the resource that has the name of `rule_type`. The rules of all levels have one key.
fn create_rule(rule_type: RuleType, level: u32) -> Value {
    let resource = rule_type.name();
    let fields = match rule_type {
        Degrade => {
            json!({"resource": resource, "grade": 2, "timeWindow": 600, "minRequestAmount": 1, "statIntervalMs": 1000})
        }
        ParamFlow => json!({"resource": resource, "paramIdx": 0}),
        System => json!({}),
        Authority => json!({"resource": resource, "strategy": 1}),
        GwApiGroup => json!({"apiName": resource}),
        _ => json!({"resource": resource}),
    };
    merge_fields(&fields, &create_limit(rule_type, level))
}

/// Like [`create_rule`], but an API group gets another name, because its page rejects a name that it displays.
fn create_sibling(rule_type: RuleType, level: u32) -> Value {
    let rule = create_rule(rule_type, level);
    if rule_type == GwApiGroup { merge_fields(&rule, &json!({"apiName": "sibling"})) } else { rule }
}

/// Returns a rule that does not survive a round trip through the dashboard, and a change to it.
fn create_lossy_rule(rule_type: RuleType) -> (Value, Value) {
    let fields = match rule_type {
        System => return (json!({"highestCpuUsage": 1}), json!({"highestCpuUsage": 1})),
        GwApiGroup => {
            let paths = ["/users/**", "/items/**", "/a", "/z"];
            let group = merge_fields(&json!({"apiName": "shop"}), &create_predicates(&paths));
            return (group, create_predicates(&["/users/**", "/orders/**", "/a", "/z"]));
        }
        GwFlow => {
            let param_item =
                json!({"parseStrategy": 2, "fieldName": "X-Tenant", "pattern": "a+b%", "matchStrategy": 3});
            json!({"resource": "other", "controlBehavior": 2, "intervalSec": 60, "paramItem": param_item})
        }
        _ => json!({"resource": "/订单/.+", "regex": true}),
    };
    (merge_fields(&create_rule(rule_type, 1), &fields), create_limit(rule_type, 2))
}

pub(super) fn merge_fields(rule: &Value, fields: &Value) -> Value {
    let mut merged = rule.clone();
    merged.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    merged
}

fn has_resource_page_button(rule_type: RuleType) -> bool {
    !matches!(rule_type, System | GwApiGroup)
}

/// Returns all steps for an application. The store initially has an empty list for each rule type.
pub(super) fn list_steps(is_gateway: bool) -> Vec<Step> {
    let mut steps = Vec::new();
    for &rule_type in list_rule_types(is_gateway) {
        let mut builder = StepBuilder { rule_type, steps: &mut steps };
        builder.edit_on_rule_page();
        builder.edit_across_instance_restart();
        builder.edit_beside_lossy_rule();
    }
    steps.push(Step::RestartDashboard);
    for &rule_type in list_rule_types(is_gateway) {
        let mut builder = StepBuilder { rule_type, steps: &mut steps };
        if rule_type == Flow {
            builder.edit_cluster_rules();
        }
        builder.edit_after_dashboard_restart();
    }
    steps
}

struct StepBuilder<'a> {
    rule_type: RuleType,
    steps: &'a mut Vec<Step>,
}

impl StepBuilder<'_> {
    fn expect_accepted(&mut self, edit: Edit, rules: Value) {
        self.steps.push(Step::Edit(edit, Expectation { rule_type: self.rule_type, is_accepted: true, rules }));
    }

    fn edit_on_rule_page(&mut self) {
        let rule_type = self.rule_type;
        let [blocking_rule, rule] = [BLOCKING, 1].map(|level| create_rule(rule_type, level));
        let sibling = create_sibling(rule_type, 2);
        self.steps.push(Step::OpenRulePage(rule_type, 0));
        self.expect_accepted(Edit::Add(rule.clone()), json!([rule]));
        self.expect_accepted(Edit::Change(0, create_limit(rule_type, BLOCKING)), json!([blocking_rule]));
        // This list looks like a change of the only rule.
        self.steps.push(Step::ViewOtherInstance(rule_type));
        self.expect_accepted(Edit::Add(sibling.clone()), json!([blocking_rule, sibling]));
        if rule_type != GwApiGroup {
            // This list looks like the removal of the other rule.
            self.steps.push(Step::ViewOtherInstance(rule_type));
            self.expect_accepted(Edit::Add(blocking_rule.clone()), json!([blocking_rule, sibling]));
        }
        self.expect_accepted(Edit::Delete(0), json!([sibling]));
    }

    fn edit_across_instance_restart(&mut self) {
        let rule_type = self.rule_type;
        let rules = json!([create_sibling(rule_type, 3)]);
        self.steps.extend([Step::WriteStore(rule_type, rules.clone()), Step::RestartFirstInstance]);
        // Saving the outdated page unchanged looks like the undoing of the other writer's edit.
        let expectation = Expectation { rule_type, is_accepted: false, rules };
        self.steps.push(Step::Edit(Edit::Change(0, json!({})), expectation));
        self.steps.push(Step::OpenRulePage(rule_type, 0));
        self.expect_accepted(Edit::Change(0, create_limit(rule_type, 4)), json!([create_sibling(rule_type, 4)]));
    }

    fn edit_beside_lossy_rule(&mut self) {
        let rule_type = self.rule_type;
        let (lossy_rule, new_fields) = create_lossy_rule(rule_type);
        let changed_rule = merge_fields(&lossy_rule, &new_fields);
        let blocking_rule = create_rule(rule_type, BLOCKING);
        self.steps.extend([Step::WriteStore(rule_type, json!([lossy_rule])), Step::OpenRulePage(rule_type, 0)]);
        self.expect_accepted(Edit::Change(0, new_fields), json!([changed_rule]));
        if has_resource_page_button(rule_type) {
            self.steps.push(Step::OpenResourcePage(rule_type, 0));
        }
        self.expect_accepted(Edit::Add(blocking_rule.clone()), json!([changed_rule, blocking_rule]));
        self.steps.push(Step::OpenRulePage(rule_type, 0));
        self.expect_accepted(Edit::Delete(1), json!([changed_rule]));
    }

    /// The first rule that a restarted dashboard creates has the `flowId` 1.
    fn edit_cluster_rules(&mut self) {
        let set_flow_id = |rule, flow_id| merge_fields(rule, &json!({"clusterConfig": {"flowId": flow_id}}));
        let form_values = merge_fields(&create_rule(Flow, 1), &json!({"clusterMode": true}));
        let stored_rule = merge_fields(&set_flow_id(&form_values, 1), &json!({"resource": "other"}));
        let added_rule = set_flow_id(&form_values, ASSIGNED_FLOW_ID);
        self.steps.extend([Step::WriteStore(Flow, json!([stored_rule])), Step::OpenResourcePage(Flow, 1)]);
        self.expect_accepted(Edit::Add(form_values.clone()), json!([stored_rule, added_rule]));
        self.steps.push(Step::OpenRulePage(Flow, 1));
        // The dashboard ignores a change of `clusterMode` in a flow rule.
        let rules = json!([merge_fields(&stored_rule, &create_limit(Flow, 2)), added_rule]);
        self.expect_accepted(Edit::Change(0, json!({"clusterMode": false, "count": 2000})), rules);
        self.steps.push(Step::OpenRulePage(Flow, 0));
    }

    fn edit_after_dashboard_restart(&mut self) {
        let rule_type = self.rule_type;
        let [blocking_rule, rule] = [BLOCKING, 1].map(|level| create_rule(rule_type, level));
        let sibling = create_sibling(rule_type, 2);
        let open_page = if has_resource_page_button(rule_type) { Step::OpenResourcePage } else { Step::OpenRulePage };
        self.steps.extend([Step::WriteStore(rule_type, json!([rule])), open_page(rule_type, 1)]);
        self.expect_accepted(Edit::Add(sibling.clone()), json!([rule, sibling]));
        self.steps.push(Step::OpenRulePage(rule_type, 1));
        self.expect_accepted(Edit::Change(0, create_limit(rule_type, BLOCKING)), json!([blocking_rule, sibling]));
        self.expect_accepted(Edit::Delete(1), json!([blocking_rule]));
        self.expect_accepted(Edit::Delete(0), json!([]));
    }
}
