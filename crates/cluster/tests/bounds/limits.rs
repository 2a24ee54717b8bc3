//! The accuracy of cluster-wide limits, the load on Redis, and the behaviour during an outage.

use std::time::Duration;

use fastrand::Rng;
use tidegate_rules::{Decoder, RuleSet};
use tidegate_testkit::Server;

use crate::redis_client::start_redis_server;
use crate::simulation::CallMode::{self, Nonblocking, Waiting};
use crate::simulation::ClusterSimulation;
use crate::simulation::Distribution::{self, Skewed, Uniform};

const GLOBAL_THRESHOLD: &str = "thresholdType: 1";
const PER_INSTANCE_THRESHOLD: &str = "thresholdType: 0";

fn parse_rules(text: &str) -> RuleSet {
    Decoder::new().decode(text.as_bytes()).unwrap().rules
}

/// Returns one rule for the resource `api`. `config` holds the fields of `clusterConfig` other than `flowId`.
fn build_cluster_rule(count: u32, config: &str) -> RuleSet {
    parse_rules(&format!(
        "- {{resource: api, count: {count}, clusterMode: true, clusterConfig: {{flowId: 7, {config}}}}}"
    ))
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn fivefold_overload_admits_limit_also_after_instance_joins_or_crashes() {
    let server = start_redis_server();
    for limit in [5, 100, 1000] {
        for mode in [Waiting, Nonblocking] {
            for distribution in [Uniform, Skewed] {
                assert_overload_admits_limit(&server, limit, mode, distribution).await;
            }
        }
    }
}

async fn assert_overload_admits_limit(server: &Server, limit: u32, mode: CallMode, distribution: Distribution) {
    let case = format!("limit {limit}, {mode:?}, {distribution:?}");
    let rules = build_cluster_rule(limit, GLOBAL_THRESHOLD);
    let mut simulation = ClusterSimulation::start(server, 4, &rules).await;
    let admitted = simulation.run_random_load(11, mode, 5 * limit, distribution).await;
    simulation.assert_within_bounds(&admitted[1..], limit, &case);
    assert!(admitted[0] <= limit + 4, "{case}: {admitted:?}");

    simulation.add_instance(&rules);
    let admitted = simulation.run_random_load(12, mode, 5 * limit, distribution).await;
    simulation.assert_within_bounds(&admitted[2..], limit, ("instance added", &case));

    simulation.instances.remove(0);
    let admitted = simulation.run_random_load(12, mode, 5 * limit, distribution).await;
    simulation.assert_within_bounds(&admitted[2..], limit, ("instance removed", &case));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn small_limit_is_fully_used_over_ninety_seconds() {
    let server = start_redis_server();
    let mut simulation = ClusterSimulation::start(&server, 5, &build_cluster_rule(5, GLOBAL_THRESHOLD)).await;
    let admitted = simulation.run_random_load(91, Waiting, 25, Uniform).await;
    let admitted_total: u32 = admitted[1..].iter().sum();
    assert!(admitted_total.abs_diff(450) <= 6, "{admitted_total}");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn evenly_spaced_calls_below_limit_are_not_blocked() {
    let server = start_redis_server();
    for (limit, interval_millis) in [(1, 2000), (5, 400), (100, 20), (1000, 2), (100, 13), (1200, 1)] {
        for called_instance_count in [1, 4] {
            let case = format!("limit {limit}, a call every {interval_millis} ms, {called_instance_count} instances");
            let mut simulation =
                ClusterSimulation::start(&server, 4, &build_cluster_rule(limit, GLOBAL_THRESHOLD)).await;
            let schedule_round_robin = |millis: u64, _: &mut Rng| {
                let instance_index = (millis / interval_millis % called_instance_count) as usize;
                if millis.is_multiple_of(interval_millis) { vec![instance_index] } else { Vec::new() }
            };
            let admitted_total: u32 = simulation.run_schedule(10, Waiting, schedule_round_robin).await.iter().sum();
            assert!(admitted_total.abs_diff(10_000 / interval_millis as u32) < 3, "{case}: {admitted_total}");
            assert_eq!(simulation.take_blocked_count(), 0, "{case}");

            // Nonblocking calls are blocked only until their instance has detected that it has such callers.
            simulation.run_schedule(10, Nonblocking, schedule_round_robin).await;
            simulation.take_blocked_count();
            simulation.run_schedule(10, Nonblocking, schedule_round_robin).await;
            assert_eq!(simulation.take_blocked_count(), 0, "nonblocking calls, {case}");
        }
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn burst_after_idle_period_is_admitted_up_to_window_limit() {
    let server = start_redis_server();
    for (config, window_limit) in [(GLOBAL_THRESHOLD, 200), ("thresholdType: 1, windowIntervalMs: 2000", 400)] {
        let mut simulation = ClusterSimulation::start(&server, 4, &build_cluster_rule(200, config)).await;
        let schedule_burst = |millis, _: &mut Rng| match millis {
            1030 => (0..500).map(|call_index| call_index % 4).collect(),
            _ => Vec::new(),
        };
        let admitted_count = simulation.run_schedule(1, Waiting, schedule_burst).await[0];
        assert!((window_limit * 9 / 10..=window_limit + 4).contains(&admitted_count), "{admitted_count}");
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn per_instance_limit_follows_instance_count_and_rule_changes() {
    let server = start_redis_server();
    let initial_rules = build_cluster_rule(100, PER_INSTANCE_THRESHOLD);
    let mut simulation = ClusterSimulation::start(&server, 3, &initial_rules).await;
    let steps =
        [("start", 300), ("add instance", 400), ("remove instance", 300), ("lower count", 60), ("raise count", 600)];
    for (step, total_limit) in steps {
        match step {
            "add instance" => simulation.add_instance(&initial_rules),
            "remove instance" => drop(simulation.instances.remove(1)),
            _ => {
                for instance in &simulation.instances {
                    instance.engine.load(build_cluster_rule(total_limit / 3, PER_INSTANCE_THRESHOLD));
                }
            }
        }
        let admitted = simulation.run_random_load(12, Waiting, 5 * total_limit, Skewed).await;
        simulation.assert_within_bounds(&admitted[2..], total_limit, step);
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn redis_request_rate_is_bounded_under_high_load_and_when_idle() {
    let server = start_redis_server();
    for limit in [10, 1_000_000] {
        let mut simulation = ClusterSimulation::start(&server, 1, &build_cluster_rule(limit, GLOBAL_THRESHOLD)).await;
        simulation.run_random_load(3, Waiting, 20_000, Uniform).await;
        let request_count = simulation.first_instance_status().requests;
        assert!(request_count < 3 * 25, "{request_count}");

        simulation.run_idle(3).await;
        let initial_request_count = simulation.first_instance_status().requests;
        simulation.run_idle(10).await;
        assert!(simulation.first_instance_status().requests - initial_request_count <= 25);
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn redis_outage_applies_fallback_and_no_call_waits_past_timeout() {
    let server = start_redis_server();
    for (falls_back_to_local, expected_range) in [(true, 380..=400), (false, 900..=1100)] {
        let config = format!("{GLOBAL_THRESHOLD}, fallbackToLocalWhenFail: {falls_back_to_local}");
        let mut simulation = ClusterSimulation::start(&server, 4, &build_cluster_rule(100, &config)).await;
        simulation.redis.start_outage();
        let admitted = simulation.run_random_load(3, Waiting, 1000, Uniform).await;
        assert!(admitted.iter().all(|count| expected_range.contains(count)), "{admitted:?}");
        assert!(simulation.first_instance_status().error.unwrap().contains("timed out"));
        assert!((45..=51).contains(&simulation.max_wait().as_millis()));

        simulation.redis.end_outage();
        let admitted = simulation.run_random_load(14, Waiting, 1000, Uniform).await;
        simulation.assert_within_bounds(&admitted[4..], 100, "after the outage");
        let status = simulation.first_instance_status();
        assert_eq!(status.error, None);
        assert_eq!(status.instances, 4);
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn call_that_waits_for_lease_consumes_permits_and_is_counted_once() {
    let server = start_redis_server();
    let mut rules = build_cluster_rule(100, GLOBAL_THRESHOLD);
    rules.append(&parse_rules("gw-flow: [{resource: api, count: 1}]"));
    let mut simulation = ClusterSimulation::start(&server, 1, &rules).await;
    let schedule_one_call = |millis, _: &mut Rng| if millis == 1500 { vec![0] } else { Vec::new() };
    assert_eq!(simulation.run_schedule(1, Waiting, schedule_one_call).await, [1]);
    let stats = simulation.instances[0].engine.resource("api").stats();
    assert_eq!(stats.passed, 1);
    assert_eq!(stats.blocked(), 0);
    assert!(simulation.max_wait() > Duration::ZERO);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn multi_permit_calls_neither_starve_nor_starve_other_calls() {
    let server = start_redis_server();
    let rules = build_cluster_rule(100, GLOBAL_THRESHOLD);
    for permit_count in [5, 10, 50] {
        for mode in [Waiting, Nonblocking] {
            let mut simulation = ClusterSimulation::start(&server, 4, &rules).await;
            for instance in &mut simulation.instances {
                instance.permits_per_call = permit_count;
            }
            let admitted = simulation.run_random_load(22, mode, 500 / permit_count, Uniform).await;
            simulation.assert_within_bounds(&admitted[2..], 100 / permit_count, (permit_count, mode));
        }
    }

    // Calls that exceed the whole limit take no tokens from the other instance.
    let mut simulation = ClusterSimulation::start(&server, 2, &rules).await;
    simulation.instances[0].permits_per_call = 5000;
    let schedule_both_instances =
        |millis: u64, _: &mut Rng| if millis.is_multiple_of(50) { vec![0, 1] } else { Vec::new() };
    assert_eq!(simulation.run_schedule(5, Waiting, schedule_both_instances).await, [20; 5]);

    simulation.instances[0].permits_per_call = 5;
    let schedule_once_per_second = |millis: u64, _: &mut Rng| if millis % 1000 == 500 { vec![0] } else { Vec::new() };
    assert_eq!(simulation.run_schedule(20, Nonblocking, schedule_once_per_second).await[1..], [1; 19]);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn high_redis_latency_does_not_let_burst_exceed_limit() {
    let server = start_redis_server();
    let rules = build_cluster_rule(100, &format!("{GLOBAL_THRESHOLD}, fallbackToLocalWhenFail: false"));
    let mut simulation = ClusterSimulation::start(&server, 1, &rules).await;
    simulation.redis.set_one_way_latency(17);
    let schedule_burst = |millis, _: &mut Rng| match millis {
        1510 => vec![0],
        1513 => vec![0; 999],
        _ => Vec::new(),
    };
    let admitted_count = simulation.run_schedule(1, Waiting, schedule_burst).await[0];
    assert!((1..=101).contains(&admitted_count), "{admitted_count}");
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server: run scripts/test"]
async fn rule_with_duplicate_flow_id_does_not_raise_original_limit() {
    let server = start_redis_server();
    let mut rules = build_cluster_rule(10, GLOBAL_THRESHOLD);
    rules.append(&build_cluster_rule(200, GLOBAL_THRESHOLD));
    let cluster_fields = format!("clusterMode: true, clusterConfig: {{flowId: 7, {GLOBAL_THRESHOLD}}}");
    rules.append(&parse_rules(&format!("- {{resource: api, limitApp: vip, count: 1000, {cluster_fields}}}")));
    let mut simulation = ClusterSimulation::start(&server, 2, &rules).await;
    let admitted = simulation.run_random_load(11, Waiting, 50, Uniform).await;
    simulation.assert_within_bounds(&admitted[1..], 10, "duplicate flowId");
    let warnings = Decoder::new().with_cluster(true).decode(rules.to_json().as_bytes()).unwrap().warnings;
    assert_eq!(warnings.iter().filter(|warning| warning.message.contains("`flowId`")).count(), 2);
}
