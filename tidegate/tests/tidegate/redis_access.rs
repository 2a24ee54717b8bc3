//! How a Redis binding finds its master through Redis Sentinel, and what its ACL user needs.

use std::assert_matches;
use std::time::Duration;

use redis::{FromRedisValue, RedisResult};
use tidegate::Binding;
use tidegate::State::Applied;
use tidegate::source::suite::{SyncProbe, document};
use tidegate_testkit::{Proxy, RedisRole, Server, Store, wait_until};

use crate::fixture::{parse_binding, parse_settings};

const TIMEOUT: Duration = Duration::from_secs(30);

async fn run_command<T: FromRedisValue>(server: &Server, command_line: &str) -> RedisResult<T> {
    let client = redis::Client::open(format!("redis://127.0.0.1:{}", server.port))?;
    let mut connection = client.get_multiplexed_async_connection().await?;
    redis::Cmd::new().arg(command_line.split(' ').collect::<Vec<_>>()).query_async(&mut connection).await
}

/// A master, its replica and one sentinel.
struct Deployment {
    master: Server,
    replica: Server,
    sentinel: Server,
}

impl Deployment {
    async fn start() -> Self {
        let master = Server::start(Store::Redis).await;
        let replica = Server::start_redis(RedisRole::ReplicaOf(master.port)).await;
        let sentinel = Server::start_redis(RedisRole::SentinelOf(master.port)).await;
        Self { master, replica, sentinel }
    }

    /// Starts the two sides of a network partition. The first has the old master with `document(1)`, and a sentinel
    /// with a stale view. The second has had a failover, and its master has `document(2)`.
    async fn start_partition() -> (Self, Self) {
        let (stale, Self { master, replica, sentinel }) = tokio::join!(Self::start(), Self::start());
        let start_failover = async || run_command::<()>(&sentinel, "SENTINEL FAILOVER rules").await.ok();
        wait_until("the failover to start", TIMEOUT, start_failover).await;
        wait_until("the promotion", TIMEOUT, async || {
            let address = run_command(&sentinel, "SENTINEL GET-MASTER-ADDR-BY-NAME rules").await;
            address.ok().filter(|(_, port): &(String, u16)| *port == replica.port)
        })
        .await;
        stale.master.put("a", &document(1)).await;
        replica.put("a", &document(2)).await;
        (stale, Self { master: replica, replica: master, sentinel })
    }
}

fn create_sentinel_binding(sentinel_ports: &[u16], extra_keys: &str) -> Binding {
    let nodes: Vec<_> = sentinel_ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
    parse_binding(&format!("redis: {{nodes: '{}', master-id: rules, rule-key: a, {extra_keys}}}", nodes.join(",")))
}

#[test]
fn database_with_nodes_is_rejected_for_binding_but_not_for_cluster() {
    let keys = "nodes: '127.0.0.1:26379', master-id: rules";
    let error = parse_settings(&format!("datasource.a.redis: {{{keys}, rule-key: a, database: 2}}")).unwrap_err();
    assert!(error.to_string().contains("Java then ignores it and reads database 0"), "{error}");
    parse_settings(&format!("datasource.a.redis: {{{keys}, rule-key: a, database: 0}}")).unwrap();
    parse_settings(&format!("cluster.redis: {{{keys}, database: 2}}")).unwrap();
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn sentinel_with_stale_view_is_overruled_by_later_failover() {
    let (stale, current) = Deployment::start_partition().await;
    let (stale_port, current_port) = (stale.sentinel.port, current.sentinel.port);
    for (count, sentinel_ports) in (2..).zip([
        &[stale_port, current_port][..],
        &[current_port, stale_port],
        &[stale_port, stale_port, current_port],
    ]) {
        let binding = create_sentinel_binding(sentinel_ports, "");
        let (body, revision) = binding.fetch().await.unwrap().unwrap();
        assert_eq!(body, document(count));
        binding.store(document(count + 1).into(), Some(&revision)).await.unwrap();
        assert_eq!(current.master.get("a").await, Some(document(count + 1)));
    }
    assert_eq!(stale.master.get("a").await, Some(document(1)));
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn minority_of_sentinels_neither_redirects_reads_nor_permits_writes() {
    let (stale, current) = Deployment::start_partition().await;
    let proxies = [Proxy::start(current.sentinel.port).await, Proxy::start(current.sentinel.port).await];
    let sentinel_ports = [stale.sentinel.port, proxies[0].port, proxies[1].port];
    let binding = create_sentinel_binding(&sentinel_ports, "");

    proxies[0].set_black_hole(true);
    let (_, revision) = binding.fetch().await.unwrap().unwrap();
    let revision = binding.store(document(3).into(), Some(&revision)).await.unwrap();

    proxies[1].set_black_hole(true);
    assert_eq!(binding.fetch().await.unwrap().unwrap().0, document(3));
    let error = binding.store(document(4).into(), Some(&revision)).await.unwrap_err();
    assert!(error.to_string().contains("fewer than half of the sentinels"), "{error}");

    // A new client can only read the old master, and must not write to it.
    let new_binding = create_sentinel_binding(&sentinel_ports, "");
    let (_, stale_revision) = new_binding.fetch().await.unwrap().unwrap();
    new_binding.store(document(4).into(), Some(&stale_revision)).await.unwrap_err();
    assert_eq!((stale.master.get("a").await, current.master.get("a").await), (Some(document(1)), Some(document(3))));
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn demoted_master_is_not_read_although_sentinel_reports_it() {
    let Deployment { master, replica, sentinel } = Deployment::start().await;
    run_command::<()>(&master, "ACL SETUSER app on >p ~* &* +@all -@dangerous").await.unwrap();
    let create_bindings =
        || ["", "username: app, password: p"].map(|keys| create_sentinel_binding(&[sentinel.port], keys));
    let connected_bindings = create_bindings();
    for binding in &connected_bindings {
        assert_eq!(binding.fetch().await, Ok(None));
    }
    run_command::<()>(&master, &format!("REPLICAOF 127.0.0.1 {}", replica.port)).await.unwrap();
    for binding in connected_bindings.into_iter().chain(create_bindings()) {
        assert_matches!(binding.fetch().await, Err(error) if error.message().contains("not a master"));
    }
}

/// Creates the user `app` with the manual's `ACL SETUSER` command followed by `extra_rules`, and returns the settings
/// keys of that user.
async fn create_documented_user(server: &Server, extra_rules: &str) -> &'static str {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/stores.md")).unwrap();
    let command = manual.lines().find(|line| line.starts_with("ACL SETUSER app ")).unwrap();
    let command = command.replace("KEY", "a").replace("CHANNEL", "a") + extra_rules;
    run_command::<()>(server, &command).await.unwrap();
    "username: app, password: PASSWORD"
}

/// Returns the counter `field` of `command` in `INFO commandstats`.
async fn read_command_counter(server: &Server, command: &str, field: &str) -> u32 {
    let info: String = run_command(server, "INFO commandstats").await.unwrap();
    let fields = info.lines().find_map(|line| line.strip_prefix(&format!("cmdstat_{command}:"))).unwrap_or_default();
    fields.split(',').find_map(|pair| pair.strip_prefix(field)?.strip_prefix('=')?.parse().ok()).unwrap_or_default()
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn documented_acl_user_is_never_denied() {
    let Deployment { master, replica: _replica, sentinel } = Deployment::start().await;
    let credentials = create_documented_user(&master, "").await;
    let sentinel_binding = create_sentinel_binding(&[sentinel.port], credentials);
    let revision = sentinel_binding.store(document(1).into(), None).await.unwrap();
    sentinel_binding.store(document(2).into(), Some(&revision)).await.unwrap();

    let binding = parse_binding(&master.format_settings("a", &format!("{credentials}, database: 1")));
    let probe = SyncProbe::start(binding.clone()).await;
    binding.store(document(3).into(), None).await.unwrap();
    probe.wait_for_rules(Applied, 3).await;
    // The timed read precedes the watch's first ping.
    wait_until("the watch's ping", TIMEOUT, async || {
        let clients: String = run_command(&master, "CLIENT LIST").await.unwrap();
        clients.lines().any(|client| client.contains(" cmd=ping ") && client.contains(" user=app ")).then_some(())
    })
    .await;
    assert_eq!(run_command::<Vec<redis::Value>>(&master, "ACL LOG").await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs Redis: run scripts/test"]
async fn user_without_ping_keeps_its_subscription() {
    let server = Server::start(Store::Redis).await;
    let credentials = create_documented_user(&server, " -ping").await;
    let probe =
        SyncProbe::start(parse_binding(&server.format_settings("a", &format!("{credentials}, poll-interval: 60m"))))
            .await;
    let check_denial = async || (read_command_counter(&server, "ping", "rejected_calls").await > 0).then_some(());
    wait_until("a denied ping", TIMEOUT, check_denial).await;
    server.put("a", &document(1)).await;
    probe.wait_for_rules(Applied, 1).await;
    assert_eq!(read_command_counter(&server, "subscribe", "calls").await, 1);
}
