//! A property test: interleaved edits through every front end lose nothing, and change no other rule.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fastrand::Rng;
use futures_util::future::join_all;
use tidegate_rules::{Change, FlowRule, Grade, Rule, RuleSet};
use tidegate_testkit::{Server, Store, allocate_port};

use crate::fixture::CliFixture;
use crate::front_ends::{Editor, View, decode_flow_rules};

const ROUND_COUNT: usize = 60;
const INITIAL_RULE_COUNT: usize = 12;

/// Generates siblings, many of which share a key. Every rule has a different `count`, which identifies it.
struct RuleGenerator {
    rng: Rng,
    last_count: f64,
}

impl RuleGenerator {
    fn assign_count(&mut self, mut rule: FlowRule) -> Rule {
        self.last_count += 1.0;
        rule.count = self.last_count;
        rule.into()
    }

    fn generate_rule(&mut self) -> Rule {
        let mut rule = FlowRule::qps(self.rng.choice(["a", "b"]).unwrap(), 0.0);
        rule.grade = self.rng.choice([Grade::Qps, Grade::Concurrency]).unwrap();
        rule.limit_app = self.rng.choice(["default", "other", "billing"]).unwrap().to_owned();
        self.assign_count(rule)
    }

    /// Changes and removals select one of the first few rules, so that editors often select the same one.
    fn generate_change(&mut self, view: &View) -> Change {
        let selected_rule = self.rng.choice(view.rules.iter().take(4)).cloned();
        match (self.rng.u8(..4), selected_rule) {
            (0, Some(rule)) => Change::Remove(rule),
            (1 | 2, Some(Rule::Flow(rule))) => {
                Change::Replace { old: rule.clone().into(), new: self.assign_count(rule) }
            }
            _ => Change::Add(self.generate_rule()),
        }
    }
}

/// Returns the rules that result from `acknowledged_changes`, in whichever order they were stored.
fn compute_expected_rules(initial_rules: &[Rule], acknowledged_changes: &[Change]) -> HashSet<Rule> {
    let mut rules: HashSet<_> =
        initial_rules.iter().chain(acknowledged_changes.iter().filter_map(Change::after)).cloned().collect();
    let mut successors = HashMap::new();
    for change in acknowledged_changes {
        if let Change::Replace { old, new } = change {
            assert_eq!(successors.insert(old, new), None, "two replacements of {old} were acknowledged");
            rules.remove(old);
        }
    }
    for change in acknowledged_changes {
        // An acknowledged removal leaves no version of its rule.
        if let Change::Remove(rule) = change {
            rules.remove(std::iter::successors(Some(rule), |rule| successors.get(rule).copied()).last().unwrap());
        }
    }
    rules
}

/// Runs the edits of `seed` on the binding that `binding_settings` describes.
async fn verify_interleaved_edits(seed: u64, binding_settings: &str) {
    let mut generator = RuleGenerator { rng: Rng::with_seed(seed), last_count: 0.0 };
    let initial_rules: Vec<_> = (0..INITIAL_RULE_COUNT).map(|_| generator.generate_rule()).collect();
    // Nothing listens on the dashboard's port: the editor calls the command port directly.
    let settings = format!(
        "app: shop\nstate-dir: state\ndatasource.rules: {{{binding_settings}}}\n\
         transport: {{dashboard: '127.0.0.1:{}', port: {}}}",
        allocate_port(),
        allocate_port()
    );
    let initial_document = RuleSet::new(initial_rules.clone()).unwrap().to_json();
    let cli = Arc::new(CliFixture::with_files(&[("tidegate.yaml", &settings), ("initial.json", &initial_document)]));
    assert_eq!(cli.run_command("push --config tidegate.yaml rules initial.json").exit_code, 0);
    let editors = Editor::start_all(&cli).await;

    let mut views: [Option<View>; 4] = Default::default();
    let mut acknowledged_changes = Vec::new();
    let mut acknowledged_counts = [0; 4];
    let mut rejected_count = 0;
    for _ in 0..ROUND_COUNT {
        // Each editor reads, waits for some rounds, and submits at the same time as the others that submit.
        let mut submissions = Vec::new();
        for (index, editor) in editors.iter().enumerate() {
            if views[index].is_none() {
                views[index] = Some(editor.read_view().await);
            }
            if let Some(view) = views[index].take_if(|_| generator.rng.u8(..3) == 0) {
                let change = generator.generate_change(&view);
                submissions.push(async move { (index, editor.submit_change(&view, change).await) });
            }
        }
        for (index, acknowledged_change) in join_all(submissions).await {
            match acknowledged_change {
                Some(change) => {
                    acknowledged_counts[index] += 1;
                    acknowledged_changes.push(change);
                }
                None => rejected_count += 1,
            }
        }
    }
    // An edit without competition is acknowledged, whatever the earlier ones did.
    for editor in &editors {
        let view = editor.read_view().await;
        let addition = Change::Add(generator.generate_rule());
        acknowledged_changes.push(editor.submit_change(&view, addition).await.unwrap());
    }

    let stored_rules = decode_flow_rules(&cli.run_command("get --config tidegate.yaml rules").stdout);
    let expected_rules = compute_expected_rules(&initial_rules, &acknowledged_changes);
    let differences = RuleSet::new(expected_rules).unwrap().diff(&RuleSet::new(stored_rules).unwrap());
    assert_eq!(differences, [], "seed {seed} on {binding_settings}");
    assert!(rejected_count > 0 && acknowledged_counts[..3].iter().all(|count| *count > 0), "{acknowledged_counts:?}");
}

#[tokio::test]
async fn interleaved_edits_of_a_file_lose_nothing() {
    for seed in 0..3 {
        verify_interleaved_edits(seed, "file: {file: rules.json}").await;
    }
}

#[tokio::test]
#[ignore = "needs Nacos: run scripts/test"]
async fn interleaved_edits_on_nacos_lose_nothing() {
    let server = Server::start(Store::Nacos).await;
    verify_interleaved_edits(3, &server.format_settings("rules", "")).await;
}

#[tokio::test]
#[ignore = "needs etcd, Consul, ZooKeeper, Redis and the feature etcd: run scripts/test"]
async fn interleaved_edits_on_etcd_consul_zookeeper_and_redis_lose_nothing() {
    for (seed, store) in (4..).zip([Store::Etcd, Store::Consul, Store::ZooKeeper, Store::Redis]) {
        let server = Server::start(store).await;
        verify_interleaved_edits(seed, &server.format_settings("rules", "")).await;
    }
}
