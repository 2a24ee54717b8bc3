//! The balancer, on a manual clock and without a transport.

use std::borrow::Cow;

use futures_util::FutureExt;
use tidegate_engine::policies::Target;
use tidegate_engine::{Engine, GatewayRequest, Verdict};
use tidegate_outbound::balancer::{BalancerState, InstanceAffinity, Upstream};
use tidegate_rules::RequestPart;

use crate::fixture::{create_engine, load_rules};

const ISOLATION: &str = "instanceIsolation: {all: {minimumNumberOfCalls: 1}}";

/// A request in which every header and parameter has the same value.
struct MockRequest<'a> {
    value: Option<&'a str>,
}

impl GatewayRequest for MockRequest<'_> {
    fn part(&self, _: RequestPart, _: &str) -> Option<Cow<'_, [u8]>> {
        self.value.map(|value| value.as_bytes().into())
    }
}

/// Formats a document in which `policies` may refer to the match group `all`.
fn format_rules(policies: &str) -> String {
    format!("servicecomb: {{matchGroup: {{all: {{matches: [{{apiPath: {{prefix: /}}}}]}}}}, {policies}}}")
}

/// Creates an upstream whose endpoints are the `instance_ids`.
fn create_upstream(engine: &Engine, instance_ids: impl IntoIterator<Item = usize>) -> Upstream<usize> {
    let upstream = Upstream::new(engine, "orders");
    set_instance_ids(&upstream, instance_ids);
    upstream
}

fn set_instance_ids(upstream: &Upstream<usize>, instance_ids: impl IntoIterator<Item = usize>) {
    upstream.set_instances(instance_ids.into_iter().map(|id| (format!("10.0.0.{id}:80"), id)));
}

/// Selects an instance, records a success if `is_healthy` accepts its id and a failure otherwise, and returns the id.
fn simulate_request(
    engine: &Engine,
    upstream: &Upstream<usize>,
    hash_key: Option<&str>,
    is_healthy: impl Fn(usize) -> bool,
) -> usize {
    let request = MockRequest { value: hash_key };
    let target = Target { method: "GET", path: "/", service: Some("orders"), request: &request };
    let policies = engine.outbound_policies(target);
    let mut state = BalancerState::new(&policies, &request, || None);
    let selection = upstream.select_instance(&policies, &mut state, InstanceAffinity::Unattempted);
    let mut selected = selection.now_or_never().expect("the selection must not wait").unwrap();
    let id = *selected.endpoint();
    selected.permit.record(if is_healthy(id) { Verdict::Success } else { Verdict::Failure });
    id
}

#[test]
fn removing_one_of_ten_instances_reassigns_only_its_keys() {
    let policies = format!("loadbalance: {{all: {{rule: ConsistentHash, hashHeader: user}}}}, {ISOLATION}");
    let engine = create_engine(&format_rules(&policies));
    let assign_keys = |upstream: &Upstream<usize>| -> Vec<usize> {
        (0..5000).map(|key| simulate_request(&engine, upstream, Some(&key.to_string()), |_| true)).collect()
    };
    let old_assignments = assign_keys(&create_upstream(&engine, 0..10));
    assert_eq!(old_assignments, assign_keys(&create_upstream(&engine, (0..10).rev())));
    for removed_id in 0..10 {
        assert!((350..650).contains(&old_assignments.iter().filter(|id| **id == removed_id).count()));
        let new_assignments = assign_keys(&create_upstream(&engine, (0..10).filter(|id| *id != removed_id)));
        for (old_id, new_id) in old_assignments.iter().zip(&new_assignments) {
            assert_eq!(old_id == new_id, *old_id != removed_id);
        }

        // Isolating an instance reassigns its keys in the same way as removing it.
        let full_upstream = create_upstream(&engine, 0..10);
        let failing_key = old_assignments.iter().position(|id| *id == removed_id).unwrap().to_string();
        simulate_request(&engine, &full_upstream, Some(&failing_key), |_| false);
        assert_eq!(assign_keys(&full_upstream), new_assignments);
    }
}

#[test]
fn load_of_isolated_instances_is_distributed_evenly() {
    for (rule, tolerance) in [("RoundRobin", 1), ("Random", 200)] {
        let engine = create_engine(&format_rules(&format!("loadbalance: {{all: {{rule: {rule}}}}}, {ISOLATION}")));
        let upstream = create_upstream(&engine, 0..5);
        let mut request_counts = [0_u32; 5];
        for _ in 0..3002 {
            request_counts[simulate_request(&engine, &upstream, None, |id| id > 1)] += 1;
        }
        assert_eq!(request_counts[..2], [1, 1], "{request_counts:?}");
        assert!(request_counts[2..].iter().all(|count| count.abs_diff(1000) <= tolerance), "{request_counts:?}");
    }
}

#[test]
fn instance_state_is_retained_only_while_instance_is_listed() {
    let rules = format_rules(ISOLATION);
    let engine = create_engine(&rules);
    let upstream = create_upstream(&engine, [1]);
    let reporter = engine.reporter();
    let count_open_breakers =
        || reporter.instances().iter().map(|report| report.isolated_by().count()).collect::<Vec<_>>();
    simulate_request(&engine, &upstream, None, |_| false);
    set_instance_ids(&upstream, [2, 1]);
    load_rules(&engine, &format!("{rules}\nflow: [{{resource: a, count: 1}}]"));
    assert_eq!(count_open_breakers(), [1, 0]);
    set_instance_ids(&upstream, [2]);
    assert_eq!(count_open_breakers(), [0]);
    set_instance_ids(&upstream, [1, 2]);
    assert_eq!(count_open_breakers(), [0, 0]);
}
