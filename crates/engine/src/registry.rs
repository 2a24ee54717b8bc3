//! The bounded table of resources, and the swap of rules.
//!
//! A swap publishes new compiled rules and a new version. From that instant every plan of an older version
//! is stale. The first thread to load a stale plan, for a call or for the swap's own pass over the table,
//! compiles its replacement. So all resources change at once, and no call waits for the swap.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

use arc_swap::{ArcSwap, Guard};
use parking_lot::Mutex;
use tidegate_rules::RuleSet;

use crate::checks::system::SystemCheck;
use crate::compiled_rules::CompiledRules;
use crate::context::EngineContext;
use crate::node::{Node, NodeKind};
use crate::plan::{Plan, PlanTarget, STALE_VERSION};
use crate::policy_state::compiled_policies::CompiledPolicies;
use crate::policy_state::instances::InstanceTable;
use crate::rule_index::RuleIndex;
use crate::types::rule_id::RuleIds;

const INITIAL_VERSION: u64 = 1;
/// A longer name gets its own state only if a rule names it.
const MAX_NAME_BYTES: usize = 1024;
/// The name under which reports show the names beyond `max_resources`.
const OVERFLOW_NAME: &str = "(other)";
/// The key of the overflow node that all names beyond `max_resources` share.
const NO_PATTERN: &str = "";

type NodeTable = papaya::HashMap<Arc<str>, Arc<Node>, foldhash::fast::RandomState>;

pub(crate) struct Registry {
    pub(crate) engine: Arc<EngineContext>,
    /// The registry of the shadow engine.
    pub(crate) shadow: Option<Arc<Registry>>,
    pub(crate) instances: InstanceTable,
    version: AtomicU64,
    rules: ArcSwap<CompiledRules>,
    resources: NodeTable,
    /// The number of resources that count towards `max_resources`.
    used_slots: AtomicUsize,
    /// The nodes that the names beyond `max_resources` share: one for all names, under `NO_PATTERN`, and one
    /// for each pattern, under its text.
    overflow_nodes: NodeTable,
    /// The stale plan that a node holds until its first use.
    placeholder_plan: Arc<Plan>,
    /// Serializes swaps. Calls never acquire it.
    swap_lock: Mutex<()>,
}

impl Registry {
    pub(crate) fn new(engine: EngineContext, shadow: Option<Arc<Self>>) -> Self {
        let engine = Arc::new(engine);
        let placeholder_rules = Arc::new(CompiledRules::new(STALE_VERSION, &engine));
        Self {
            shadow,
            instances: InstanceTable::default(),
            version: AtomicU64::new(INITIAL_VERSION),
            rules: ArcSwap::from_pointee(CompiledRules::new(INITIAL_VERSION, &engine)),
            resources: NodeTable::default(),
            used_slots: AtomicUsize::new(0),
            overflow_nodes: NodeTable::default(),
            placeholder_plan: Arc::new(Plan::create_placeholder(placeholder_rules)),
            swap_lock: Mutex::new(()),
            engine,
        }
    }

    pub(crate) fn rules(&self) -> Guard<Arc<CompiledRules>> {
        self.rules.load()
    }

    pub(crate) fn load_rules(&self, rule_set: RuleSet) {
        let system_check = SystemCheck::compile(&rule_set);
        let index = Arc::new(RuleIndex::new(rule_set, self.engine.quota_provider.as_deref()));
        self.swap_rules(|rules| {
            rules.policies = Arc::new(CompiledPolicies::compile(&index.rule_set, &rules.policies, &rules.engine));
            rules.index = index;
            rules.system_check = system_check;
        });
    }

    /// Publishes a copy of the current rules that `update_rules` has modified, and recompiles all plans.
    pub(crate) fn swap_rules(&self, update_rules: impl FnOnce(&mut CompiledRules)) {
        let _swap_guard = self.swap_lock.lock();
        let previous_rules = self.rules.load_full();
        let mut rules = CompiledRules::clone(&previous_rules);
        rules.version += 1;
        update_rules(&mut rules);
        let rules = Arc::new(rules);
        // The version is stored first, so that no thread sees the new rules while old plans appear current.
        self.version.store(rules.version, SeqCst);
        self.rules.store(Arc::clone(&rules));

        self.overflow_nodes.pin().retain(|pattern, _| &**pattern == NO_PATTERN || rules.index.has_pattern(pattern));
        for node in &self.list_nodes() {
            if self.retain_or_evict(node, &rules.index) {
                self.refresh_plan(node);
            }
        }
    }

    /// Evicts a node without a slot, if no rule applies to it any more and no slot is free.
    /// Returns whether the node is retained.
    fn retain_or_evict(&self, node: &Node, index: &RuleIndex) -> bool {
        let NodeKind::Resource { has_slot, is_evicted, .. } = &node.kind else { return true };
        if has_slot.load(SeqCst) || index.has_rules_for(&node.name) {
            return true;
        }
        if self.try_reserve_slot() {
            has_slot.store(true, SeqCst);
            return true;
        }
        // The removal comes first: an evicted node looks up its name in the table, and must not find itself.
        self.resources.pin().remove(&node.name);
        is_evicted.store(true, SeqCst);
        node.plan.store(Arc::clone(&self.placeholder_plan));
        false
    }

    fn try_reserve_slot(&self) -> bool {
        let max_slots = self.engine.config.max_resources;
        self.used_slots.try_update(SeqCst, SeqCst, |used| (used < max_slots).then_some(used + 1)).is_ok()
    }

    /// Returns every node that has state, sorted by address. Iterating in the order of the hash table
    /// would cause a cache miss for each node.
    pub(crate) fn list_nodes(&self) -> Vec<Arc<Node>> {
        let resources = self.resources.pin();
        let overflow_nodes = self.overflow_nodes.pin();
        let mut nodes: Vec<_> = resources.values().chain(overflow_nodes.values()).collect();
        nodes.sort_unstable_by_key(|node| Arc::as_ptr(node));
        nodes.into_iter().cloned().collect()
    }

    pub(crate) fn is_guarded(&self, name: &str) -> bool {
        let is_full = || self.used_slots.load(SeqCst) >= self.engine.config.max_resources;
        self.resources.pin().contains_key(name)
            || !self.engine.custom_checks.is_empty()
            || is_full()
            || self.rules().index.has_rules_for(name)
    }

    /// Returns the node for a handle to the resource `name`.
    pub(crate) fn resolve_node(&self, name: &str) -> Arc<Node> {
        self.get_or_create_resource(name, &self.rules().index)
            .unwrap_or_else(|| self.create_node(name, NodeKind::OverflowHandle))
    }

    #[inline]
    pub(crate) fn load_plan(&self, node: &Node) -> Guard<Arc<Plan>> {
        let plan = node.plan.load();
        if plan.version() == self.version.load(SeqCst) { plan } else { self.refresh_plan(node) }
    }

    #[inline]
    pub(crate) fn load_plan_by_name(&self, name: &str) -> Guard<Arc<Plan>> {
        match self.resources.pin().get(name) {
            Some(node) => self.load_plan(node),
            None => self.resolve_plan(name),
        }
    }

    /// Replaces the plan of `node` if it is stale, and returns the current plan.
    #[cold]
    fn refresh_plan(&self, node: &Node) -> Guard<Arc<Plan>> {
        loop {
            let plan = node.plan.load();
            let rules = self.rules();
            if plan.version() >= rules.version {
                return plan;
            }
            let new_plan = self.create_plan(node, &rules, &plan);
            // If another thread replaced the plan first, its plan holds the state that calls now use.
            node.plan.compare_and_swap(&plan, new_plan);
        }
    }

    /// Returns the plan of `node` for `rules`, which replaces `previous_plan`.
    fn create_plan(&self, node: &Node, rules: &Arc<CompiledRules>, previous_plan: &Plan) -> Arc<Plan> {
        let name = &node.name;
        let target = match &node.kind {
            NodeKind::Resource { counter, is_evicted, .. } if !is_evicted.load(SeqCst) => PlanTarget {
                name,
                counter,
                rule_ids: rules.index.select_resource_rules(name),
                is_regex_overflow: false,
            },
            NodeKind::Overflow { counter, pattern: Some(pattern) } => PlanTarget {
                name,
                counter,
                rule_ids: rules.index.select_pattern_rules(pattern),
                is_regex_overflow: true,
            },
            NodeKind::Overflow { counter, pattern: None } => {
                PlanTarget { name, counter, rule_ids: RuleIds::new(), is_regex_overflow: false }
            }
            NodeKind::Resource { .. } | NodeKind::OverflowHandle => return Guard::into_inner(self.resolve_plan(name)),
        };
        let find_related_counter = |name: &str| self.get_or_create_resource(name, &rules.index)?.counter().cloned();
        Arc::new(Plan::compile(target, rules, previous_plan, &find_related_counter))
    }

    /// Replaces the `plan` of an idle resource with a copy that has no history, to free that memory.
    pub(crate) fn discard_history(&self, node: &Node, plan: &Guard<Arc<Plan>>) {
        // The plans of overflow handles share the history of an overflow node, and cannot be invalidated from here.
        if matches!(node.kind, NodeKind::Resource { .. }) {
            node.plan.compare_and_swap(plan, Arc::new(plan.without_history()));
            plan.mark_stale();
        }
    }

    /// Returns the plan for a `name` that was not in the table.
    #[cold]
    fn resolve_plan(&self, name: &str) -> Guard<Arc<Plan>> {
        loop {
            let rules = self.rules();
            let mut overflow_plans = Vec::new();
            let node = match self.get_or_create_resource(name, &rules.index) {
                Some(node) => node,
                None => {
                    for pattern in rules.index.find_patterns(name) {
                        overflow_plans.push(Guard::into_inner(self.load_plan(&self.get_or_create_overflow(pattern))));
                    }
                    self.get_or_create_overflow(NO_PATTERN)
                }
            };
            let plan = self.load_plan(&node);
            // A concurrent swap may have given the name its own node.
            if plan.rules.version != rules.version {
                continue;
            }
            if overflow_plans.is_empty() {
                return plan;
            }
            return Guard::from_inner(Arc::new(plan.with_overflow_plans(overflow_plans)));
        }
    }

    fn get_or_create_overflow(&self, pattern: &str) -> Arc<Node> {
        let table = self.overflow_nodes.pin();
        if let Some(node) = table.get(pattern) {
            return Arc::clone(node);
        }
        let create_node = || {
            let kind = NodeKind::Overflow {
                counter: self.engine.create_counter(),
                pattern: (pattern != NO_PATTERN).then(|| pattern.into()),
            };
            self.create_node(format!("{OVERFLOW_NAME} {pattern}").trim_end(), kind)
        };
        Arc::clone(table.get_or_insert_with(pattern.into(), create_node))
    }

    /// Returns the node of the resource `name`, or `None` if the name cannot get its own state.
    fn get_or_create_resource(&self, name: &str, index: &RuleIndex) -> Option<Arc<Node>> {
        let table = self.resources.pin();
        if let Some(node) = table.get(name) {
            return Some(Arc::clone(node));
        }
        let needs_slot = !index.has_exact_name(name);
        if needs_slot && (name.len() > MAX_NAME_BYTES || !self.try_reserve_slot()) {
            return None;
        }
        let kind = NodeKind::Resource {
            counter: self.engine.create_counter(),
            has_slot: AtomicBool::new(needs_slot),
            is_evicted: AtomicBool::new(false),
        };
        let node = self.create_node(name, kind);
        match table.try_insert(Arc::clone(&node.name), node) {
            Ok(inserted_node) => Some(Arc::clone(inserted_node)),
            Err(occupied) => {
                // Another thread inserted the name first, so any reserved slot is released.
                self.used_slots.fetch_sub(needs_slot.into(), SeqCst);
                Some(Arc::clone(occupied.current))
            }
        }
    }

    fn create_node(&self, name: &str, kind: NodeKind) -> Arc<Node> {
        Arc::new(Node { name: name.into(), plan: ArcSwap::new(Arc::clone(&self.placeholder_plan)), kind })
    }
}
