//! Tracks which list of rules each dashboard has cached. An edit is inferred from the difference to that list.

use std::net::IpAddr;

use tidegate_rules::{Rule, RuleType};
use tokio::sync::{Mutex, MutexGuard};

/// The maximum number of peers with a baseline, for each rule type. A peer whose baseline was evicted is assumed to
/// have the stored rules.
const MAX_PEERS: usize = 64;

/// The rules of one type that one dashboard has cached: the list last served to it, or last accepted from it. The
/// rules include the fields that the dashboard drops.
#[derive(Clone)]
pub(super) struct Baseline {
    pub(super) rules: Vec<Rule>,
    pub(super) certainty: Certainty,
}

/// How well a baseline is known to match the dashboard's cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Certainty {
    /// The dashboard has this list, unless it has emptied its cache.
    Confirmed,
    /// The dashboard has this list, with an edit that was rejected.
    AfterRejection,
    /// The list is the active rules. The dashboard has not fetched them since this instance started.
    Assumed,
}

/// The baselines of all rule types and peers.
#[derive(Default)]
pub(super) struct BaselineTable([Mutex<PeerBaselines>; RuleType::ALL.len()]);

impl BaselineTable {
    /// Locks the baselines of `rule_type`. The lock must be held for a whole fetch or edit, because all users of one
    /// dashboard share its cache.
    pub(super) async fn lock_rule_type(&self, rule_type: RuleType) -> MutexGuard<'_, PeerBaselines> {
        self.0[rule_type as usize].lock().await
    }
}

/// The baselines of one rule type by peer address, from the least to the most recently set.
#[derive(Default)]
pub(super) struct PeerBaselines(Vec<(IpAddr, Baseline)>);

impl PeerBaselines {
    /// Returns a copy of the baseline of `peer`, and treats the edit as rejected until it is accepted.
    pub(super) fn begin_edit(&mut self, peer: IpAddr) -> Option<Baseline> {
        let (_, baseline) = self.0.iter_mut().find(|(address, _)| *address == peer)?;
        let baseline_before_edit = baseline.clone();
        baseline.certainty = Certainty::AfterRejection;
        Some(baseline_before_edit)
    }

    /// Records that `peer` has cached `rules`.
    pub(super) fn confirm_baseline(&mut self, peer: IpAddr, rules: Vec<Rule>) {
        self.0.retain(|(address, _)| *address != peer);
        if self.0.len() == MAX_PEERS {
            self.0.remove(0);
        }
        self.0.push((peer, Baseline { rules, certainty: Certainty::Confirmed }));
    }
}
