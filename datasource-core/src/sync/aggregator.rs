//! Merges the rules of all bindings, and publishes their status.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use tidegate_rules::RuleSet;
use tokio::sync::watch;

use crate::sync::binding::{Binding, Mode};
use crate::sync::status::{BindingStatus, Overlap, Status};

const MAX_OVERLAPS: usize = 100;

/// Receives the merged rules of all bindings that have one mode.
pub(super) type RuleSink = Box<dyn Fn(Mode, RuleSet) + Send + Sync>;

pub(super) struct RuleAggregator {
    pub(super) bindings: Vec<Binding>,
    /// The active rules of each binding, in the order of `bindings`. The lock also serializes the calls of `sink`.
    rule_sets: Mutex<Vec<RuleSet>>,
    /// False during startup, when `sink` is not called: otherwise the first read of each binding would recompile the
    /// rules of all bindings.
    is_delivering: AtomicBool,
    sink: RuleSink,
    pub(super) status: watch::Sender<Status>,
}

impl RuleAggregator {
    pub(super) fn new(bindings: Vec<Binding>, sink: RuleSink) -> Self {
        let status =
            Status { bindings: bindings.iter().map(BindingStatus::from_binding).collect(), overlaps: Vec::new() };
        Self {
            rule_sets: Mutex::new(vec![RuleSet::default(); bindings.len()]),
            bindings,
            is_delivering: AtomicBool::new(false),
            sink,
            status: watch::Sender::new(status),
        }
    }

    /// Locks the active rules of each binding, which are in the order of `bindings`.
    pub(super) fn lock_rule_sets(&self) -> MutexGuard<'_, Vec<RuleSet>> {
        self.rule_sets.lock()
    }

    /// Activates `rules` for the binding at `binding_index`, and returns its previous rules.
    pub(super) fn swap_rules(&self, binding_index: usize, rules: RuleSet) -> RuleSet {
        let mut rule_sets = self.rule_sets.lock();
        let previous_rules = std::mem::replace(&mut rule_sets[binding_index], rules);
        if self.is_delivering.load(SeqCst) {
            self.deliver_rules(self.bindings[binding_index].mode, &rule_sets);
        }
        previous_rules
    }

    /// Delivers the rules that were read during startup to the sink, and makes every later swap deliver its rules.
    pub(super) fn start_delivery(&self) {
        let rule_sets = self.rule_sets.lock();
        self.is_delivering.store(true, SeqCst);
        for mode in [Mode::Enforce, Mode::Shadow] {
            if self.select_rule_sets(mode, &rule_sets).next().is_some() {
                self.deliver_rules(mode, &rule_sets);
            }
        }
    }

    fn deliver_rules(&self, mode: Mode, rule_sets: &[RuleSet]) {
        let mut merged_rules = RuleSet::default();
        for (_, rules) in self.select_rule_sets(mode, rule_sets) {
            merged_rules.append(rules);
        }
        (self.sink)(mode, merged_rules);
        self.publish_overlaps(self.find_overlaps(rule_sets));
    }

    /// Returns the bindings that have `mode` and at least one rule, each with its rules.
    fn select_rule_sets<'a>(
        &'a self,
        mode: Mode,
        rule_sets: &'a [RuleSet],
    ) -> impl Iterator<Item = (&'a Binding, &'a RuleSet)> {
        self.bindings.iter().zip(rule_sets).filter(move |(binding, rules)| binding.mode == mode && !rules.is_empty())
    }

    fn find_overlaps(&self, rule_sets: &[RuleSet]) -> Vec<Overlap> {
        let mut overlaps = Vec::new();
        if self.select_rule_sets(Mode::Enforce, rule_sets).count() < 2 {
            return overlaps;
        }
        let mut binding_names = HashMap::new();
        for (binding, rules) in self.select_rule_sets(Mode::Enforce, rule_sets) {
            for rule in rules {
                if let Some(previous_name) = binding_names.insert((rule.kind(), rule.resource()), binding.name())
                    && previous_name != binding.name()
                    && overlaps.len() < MAX_OVERLAPS
                {
                    overlaps.push(Overlap {
                        rule_type: rule.rule_type(),
                        resource: rule.resource().map(str::to_owned),
                        bindings: [previous_name.to_owned(), binding.name().to_owned()],
                    });
                }
            }
        }
        overlaps
    }

    /// Stores `overlaps` in the status, and logs those that are new.
    fn publish_overlaps(&self, overlaps: Vec<Overlap>) {
        self.status.send_if_modified(|status| {
            let new_overlaps = overlaps.iter().filter(|overlap| !status.overlaps.contains(overlap));
            for Overlap { rule_type, resource, bindings } in new_overlaps {
                tracing::warn!(%rule_type, resource, ?bindings, "two bindings limit one resource; the rules of both apply");
            }
            status.overlaps = overlaps;
            // Subscribers are woken only once, when the binding publishes its own status.
            false
        });
    }

    /// Publishes the status of the binding at `binding_index`. It wakes the subscribers unless `last_success` is the
    /// only change.
    pub(super) fn publish_status(&self, binding_index: usize, new_status: &BindingStatus) {
        self.status.send_if_modified(|status| {
            let published_status = &mut status.bindings[binding_index];
            published_status.last_success = new_status.last_success;
            let is_modified = published_status != new_status;
            *published_status = new_status.clone();
            is_modified
        });
    }
}
