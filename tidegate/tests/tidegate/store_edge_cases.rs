//! Edge cases of specific stores. A test "without polling" has a long poll interval, so only the watch delivers updates.

use std::assert_matches;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tidegate::State::{Applied, Empty, Missing};
use tidegate::source::suite::{SyncProbe, document};
use tidegate::source::{Consul, ReadableDataSource, Redis, SourceError, WriteError, ZooKeeper};
use tidegate_testkit::{PASSWORD, Proxy, RedisRole, Server, Store, wait_until};
use tokio::time::timeout;

use crate::fixture::{for_each_store, parse_binding, spawn_server};

for_each_store!(watch_survives_disconnect_and_data_loss_without_polling: etcd Etcd, consul Consul, zookeeper ZooKeeper, redis Redis);
for_each_store!(watch_ends_in_black_hole: consul Consul, zookeeper ZooKeeper, redis Redis);
for_each_store!(max_document_size_is_accepted_and_one_more_byte_is_rejected: consul Consul, zookeeper ZooKeeper);

async fn max_document_size_is_accepted_and_one_more_byte_is_rejected(store: Store) {
    let server = Server::start(store).await;
    let max_size = if store == Store::Consul { 512 << 10 } else { 1_000_000 };
    let binding = parse_binding(&server.format_settings("a", ""));
    let result = binding.store(" ".repeat(max_size + 1).into(), None).await;
    assert_matches!(result, Err(WriteError::TooLarge(_)));
    binding.store(" ".repeat(max_size).into(), None).await.unwrap();
    assert_eq!(binding.fetch().await.unwrap().unwrap().0.len(), max_size);
}

/// This test uses a mock, because a real server's index decreases only after a restart, which also ends the watch.
#[tokio::test]
async fn consul_watch_is_throttled_skips_repeated_index_and_ends_when_index_decreases() {
    let indexes = Arc::new(Mutex::new(vec![3, 11, 10, 10, 10, 10, 10]));
    let handle_request = async move || {
        let index = indexes.lock().unwrap().pop().unwrap();
        (axum::http::StatusCode::NOT_FOUND, [("x-consul-index", index.to_string())])
    };
    let port = spawn_server(axum::Router::new().fallback(handle_request)).await;
    let start_time = Instant::now();
    assert_eq!(Consul::new("127.0.0.1", port).source("a").watch().await.unwrap().count().await, 1);
    assert!(start_time.elapsed() >= Duration::from_millis(150), "each repeated index is followed by a delay");
}

async fn watch_survives_disconnect_and_data_loss_without_polling(store: Store) {
    let mut server = Server::start(store).await;
    let proxy = Proxy::start(server.port).await;
    let probe = SyncProbe::start(parse_binding(&store.format_settings(proxy.port, "a", "poll-interval: 60m"))).await;
    for count in 1..20 {
        server.put("a", &document(count)).await;
    }
    probe.wait_for_rules(Applied, 19).await;
    proxy.close_connections();
    server.put("a", &document(20)).await;
    probe.wait_for_rules(Applied, 20).await;
    server.kill_and_delete_data();
    server.start_process().await;
    probe.wait_for_rules(Missing, 20).await;
    server.put("a", "").await;
    probe.wait_for_rules(Empty, 20).await;
}

async fn watch_ends_in_black_hole(store: Store) {
    let server = Server::start(store).await;
    let proxy = Proxy::start(server.port).await;
    let source: Box<dyn ReadableDataSource> = match store {
        Store::Consul => Box::new(Consul::new("127.0.0.1", proxy.port).source("a")),
        Store::Redis => Box::new(Redis::new("127.0.0.1", proxy.port).source("a", "a")),
        _ => Box::new(ZooKeeper::new([format!("127.0.0.1:{}", proxy.port)]).source("/a")),
    };
    let notifications = source.watch().await.unwrap();
    proxy.set_black_hole(true);
    timeout(Duration::from_secs(60), notifications.count()).await.expect("the watch ends");
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn redis_reads_from_key_and_publishes_full_document_for_java() {
    let server = Server::start(Store::Redis).await;
    let client = redis::Client::open(format!("redis://127.0.0.1:{}", server.port)).unwrap();
    let mut connection = client.get_multiplexed_async_connection().await.unwrap();
    let binding = parse_binding(&server.format_settings("a", "poll-interval: 200ms"));
    let probe = SyncProbe::start(binding.clone()).await;
    redis::pipe().publish("a", document(9)).set("a", document(1)).exec_async(&mut connection).await.unwrap();
    probe.wait_for_rules(Applied, 1).await;
    assert_eq!(probe.sync.status().bindings[0].reloads, 1);

    let mut java_subscriber = client.get_async_pubsub().await.unwrap();
    java_subscriber.subscribe("a").await.unwrap();
    let (_, revision) = binding.fetch().await.unwrap().unwrap();
    binding.store(document(2).into(), Some(&revision)).await.unwrap();
    assert_eq!(java_subscriber.on_message().next().await.unwrap().get_payload::<String>().unwrap(), document(2));
}

#[tokio::test]
#[ignore = "needs ZooKeeper: run scripts/test"]
async fn zookeeper_creates_parent_nodes_and_applies_configured_acl() {
    let server = Server::start(Store::ZooKeeper).await;
    // The empty `acl` selects the default, which is `world-read` with a login.
    for (acl, is_readable, is_writable) in [("open", true, true), ("", true, false), ("private", false, false)] {
        let create_binding = |node_name: &str, extra_settings: &str| {
            let address = format!("127.0.0.1:{}", server.port);
            parse_binding(&format!(
                "zk: {{server-addr: '{address}', path: /deep{acl}/er/{node_name}, {extra_settings}}}"
            ))
        };
        let owner_binding =
            create_binding("rules", &format!("{}, acl: '{acl}'", Store::ZooKeeper.format_credentials(PASSWORD)));
        let revision = owner_binding.store(document(1).into(), None).await.unwrap();
        assert_eq!(create_binding("rules", "").fetch().await.is_ok(), is_readable, "{acl}");
        create_binding("other", "").store(document(1).into(), None).await.unwrap();
        let result = create_binding("rules", "").store(document(2).into(), Some(&revision)).await;
        let is_denied = matches!(result, Err(WriteError::Source(SourceError::Denied(_))));
        assert_eq!(!is_denied, is_writable, "{acl}: {result:?}");
    }
}

async fn run_redis_command<T: redis::FromRedisValue>(server: &Server, command_line: &str) -> redis::RedisResult<T> {
    let client = redis::Client::open(format!("redis://127.0.0.1:{}", server.port))?;
    redis::Cmd::new()
        .arg(command_line.split(' ').collect::<Vec<_>>())
        .query_async(&mut client.get_multiplexed_async_connection().await?)
        .await
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn wrong_redis_database_or_key_type_is_denied_not_unreachable() {
    let server = Server::start(Store::Redis).await;
    run_redis_command::<()>(&server, "RPUSH list 1").await.unwrap();
    server.put("a", &document(1)).await;
    for (key, extra_settings, expected_text) in [("list", "", "`rule-key`"), ("a", "database: 99", "`database`")] {
        let result = parse_binding(&server.format_settings(key, extra_settings)).fetch().await;
        assert_matches!(&result, Err(SourceError::Denied(cause)) if cause.contains(expected_text));
    }
    assert_eq!(parse_binding(&server.format_settings("a", "database: 1")).fetch().await, Ok(None));
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn redis_user_without_channel_permission_gets_watch_error_and_cannot_write() {
    let server = Server::start(Store::Redis).await;
    server.put("a", &document(1)).await;
    run_redis_command::<()>(&server, "ACL SETUSER app on >p ~* resetchannels +@all").await.unwrap();
    let binding = parse_binding(&server.format_settings("a", "username: app, password: p"));
    let probe = SyncProbe::start(binding.clone()).await;
    probe.wait_for_status("the watch's error", |status| status.state == Applied && status.watch_error.is_some()).await;
    let (_, revision) = binding.fetch().await.unwrap().unwrap();
    let result = binding.store(document(2).into(), Some(&revision)).await;
    assert_matches!(result, Err(WriteError::Source(SourceError::Denied(_))));
    assert_eq!(server.get("a").await, Some(document(1)));
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn write_after_failover_skips_reachable_old_master() {
    let old_master = Server::start(Store::Redis).await;
    let new_master = Server::start_redis(RedisRole::ReplicaOf(old_master.port)).await;
    let sentinel = Server::start_redis(RedisRole::SentinelOf(old_master.port)).await;
    let binding =
        parse_binding(&format!("redis: {{nodes: '127.0.0.1:{}', master-id: rules, rule-key: a}}", sentinel.port));
    assert_eq!(binding.fetch().await, Ok(None));
    run_redis_command::<()>(&sentinel, "SENTINEL REMOVE rules").await.unwrap();
    run_redis_command::<()>(&new_master, "REPLICAOF NO ONE").await.unwrap();
    run_redis_command::<()>(&sentinel, &format!("SENTINEL MONITOR rules 127.0.0.1 {} 1", new_master.port))
        .await
        .unwrap();
    binding.store(document(1).into(), None).await.unwrap();
    assert_eq!((old_master.get("a").await, new_master.get("a").await), (None, Some(document(1))));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs etcd: run scripts/test"]
async fn etcd_recovers_from_black_hole_with_backlog_above_message_limit_without_polling() {
    let server = Server::start(Store::Etcd).await;
    let proxy = Proxy::start(server.port).await;
    let probe =
        SyncProbe::start(parse_binding(&Store::Etcd.format_settings(proxy.port, "a", "poll-interval: 60m"))).await;
    proxy.set_black_hole(true);
    for count in 1..=6 {
        server.put("a", &format!("{}{}", document(count), " ".repeat(1 << 20))).await;
    }
    proxy.set_black_hole(false);
    // Only the keepalive detects that the previous connection is broken, which takes 13 seconds.
    wait_until("the rules to be loaded", Duration::from_secs(40), async || (!probe.rules().is_empty()).then_some(()))
        .await;
    probe.wait_for_rules(Applied, 6).await;
}

#[test]
fn nacos_names_are_validated_as_in_java_although_r_nacos_accepts_any() {
    let nacos = tidegate::source::Nacos::new(["127.0.0.1"], "unused").unwrap();
    assert!(nacos.source("G", &"a".repeat(256)).is_ok());
    for (group, data_id) in [("G", "a/b c"), ("G", ""), ("G", &"a".repeat(257)), (&"G".repeat(129), "a")] {
        assert!(nacos.source(group, data_id).is_err(), "{group} {data_id}");
    }
}
