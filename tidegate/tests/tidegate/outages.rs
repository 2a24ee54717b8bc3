//! During any outage of a store or of the network, the last valid rules stay enforced and the status reports the cause.
//! The latest document arrives within ten seconds after the store responds again.

use std::time::Duration;

use tidegate::State::{Applied, Missing, Unreachable};
use tidegate::source::suite::{SyncProbe, document};
use tidegate_testkit::{Proxy, RedisRole, Server, Store, wait_until};

use crate::fixture::{for_each_store, parse_binding};

for_each_store!(recovers_from_late_start_crash_and_data_loss, recovers_from_disconnect_and_black_hole);

async fn recovers_from_late_start_crash_and_data_loss(store: Store) {
    let mut server = Server::new(store);
    let probe = SyncProbe::start(parse_binding(&server.format_settings("a", ""))).await;
    assert_eq!(probe.sync.status().bindings[0].state, Unreachable);
    server.start_process().await;
    server.put("a", &document(1)).await;
    probe.wait_for_rules(Applied, 1).await;

    server.kill();
    probe.wait_for_rules(Unreachable, 1).await;
    server.start_process().await;
    server.put("a", &document(2)).await;
    probe.wait_for_rules(Applied, 2).await;

    server.kill_and_delete_data();
    server.start_process().await;
    probe.wait_for_rules(Missing, 2).await;
    server.put("a", &document(3)).await;
    probe.wait_for_rules(Applied, 3).await;
}

async fn recovers_from_disconnect_and_black_hole(store: Store) {
    let server = Server::start(store).await;
    let proxy = Proxy::start(server.port).await;
    server.put("a", &document(1)).await;
    let source = server.format_settings("a", "").replace(&server.port.to_string(), &proxy.port.to_string());
    let probe = SyncProbe::start(parse_binding(&source)).await;
    proxy.close_connections();
    server.put("a", &document(2)).await;
    probe.wait_for_rules(Applied, 2).await;

    proxy.set_black_hole(true);
    server.put("a", &document(3)).await;
    if store == Store::Etcd {
        server.compact_history().await;
    }
    probe.wait_for_rules(Unreachable, 2).await;
    proxy.set_black_hole(false);
    probe.wait_for_rules(Applied, 3).await;
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn etcd_recovers_from_loss_of_connected_node_and_of_quorum() {
    let mut nodes = Server::start_etcd_cluster().await;
    let endpoints = nodes.each_ref().map(|node| format!("127.0.0.1:{}", node.port)).join(",");
    nodes[0].put("a", &document(1)).await;
    let probe = SyncProbe::start(parse_binding(&format!("etcd: {{endpoints: '{endpoints}', rule-key: a}}"))).await;
    nodes[0].kill();
    nodes[1].put("a", &document(2)).await;
    probe.wait_for_rules(Applied, 2).await;

    nodes[1].kill();
    probe.wait_for_rules(Unreachable, 2).await;
    nodes[1].start_process().await;
    nodes[2].put("a", &document(3)).await;
    probe.wait_for_rules(Applied, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Redis: run scripts/test"]
async fn redis_switches_to_new_master_after_sentinel_failover() {
    let mut master = Server::start(Store::Redis).await;
    master.put("a", &document(1)).await;
    let replica = Server::start_redis(RedisRole::ReplicaOf(master.port)).await;
    wait_until("replication", Duration::from_secs(20), async || replica.get("a").await).await;
    let sentinel = Server::start_redis(RedisRole::SentinelOf(master.port)).await;
    let binding =
        parse_binding(&format!("redis: {{nodes: '127.0.0.1:{}', master-id: rules, rule-key: a}}", sentinel.port));
    let probe = SyncProbe::start(binding).await;
    probe.wait_for_rules(Applied, 1).await;
    master.kill();
    // The replica accepts the write after it has been promoted.
    replica.put("a", &document(2)).await;
    probe.wait_for_rules(Applied, 2).await;
}
