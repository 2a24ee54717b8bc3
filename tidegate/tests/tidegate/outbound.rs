//! Discovery and commands, configured by settings and tested against real servers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, Response, StatusCode};
use tidegate::middleware::ClientBody;
use tidegate::rules::Decoder;
use tidegate::{Builder, CommandError, Instance, Tidegate};
use tidegate_testkit::{PASSWORD, Server, Store, wait_until};
use tower::{Layer, ServiceExt};

use crate::fixture::{
    fetch_admin_page, for_each_store, get_data_path, get_state_directory, load_settings, parse_settings,
};

const TIMEOUT: Duration = Duration::from_secs(60);

for_each_store!(force_open_applies_to_existing_command_within_one_second);
for_each_store!(registration_is_discovered_and_survives_registry_reset: nacos Nacos, zookeeper ZooKeeper);

async fn start_gate(yaml: &str) -> Tidegate {
    let settings = parse_settings(&format!("state-dir: '{}'\n{yaml}", get_state_directory().display())).unwrap();
    Builder::from(settings).start().await.unwrap()
}

fn list_instance_addresses(gate: &Tidegate) -> Vec<String> {
    gate.engine().reporter().instances().iter().map(|report| report.address.to_string()).collect()
}

/// Sends 100 requests, and returns how many reach the instance at port 1, which responds with 503.
async fn count_failures(gate: &Tidegate, service: &str) -> usize {
    let upstream = tower::service_fn(async |request: Request<ClientBody<Body>>| {
        let status = if request.uri().port_u16() == Some(1) { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
        Response::builder().status(status).body(())
    });
    let client = gate.client(service).await.unwrap().layer(upstream);
    let mut failure_count = 0;
    for _ in 0..100 {
        let request = Request::get("/any").body(Body::empty()).unwrap();
        failure_count += usize::from(client.clone().oneshot(request).await.unwrap().status() != 200);
    }
    failure_count
}

/// Sends one POST request to an upstream that always responds with 503, and returns the number of attempts.
async fn count_post_attempts(gate: &Tidegate, service: &str) -> u32 {
    let attempt_count = Arc::new(AtomicU32::new(0));
    let upstream_attempt_count = Arc::clone(&attempt_count);
    let upstream = tower::service_fn(move |_: Request<ClientBody<Body>>| {
        upstream_attempt_count.fetch_add(1, Ordering::SeqCst);
        std::future::ready(Response::builder().status(503).body(()))
    });
    let client = gate.client(service).await.unwrap().layer(upstream);
    client.oneshot(Request::post("/").body(Body::empty()).unwrap()).await.unwrap();
    attempt_count.load(Ordering::SeqCst)
}

/// The expected effects of a file of isolation policies. The files spell the provider's name `privder`.
struct IsolationCase {
    file_name: &'static str,
    provider_failures: usize,
    other_failures: usize,
    warning_count: usize,
}

#[tokio::test]
async fn typical_isolation_files_work_unmodified() {
    for case in [
        IsolationCase { file_name: "isolation-all.yaml", provider_failures: 10, other_failures: 10, warning_count: 0 },
        IsolationCase {
            file_name: "isolation-one-service.yaml",
            provider_failures: 10,
            other_failures: 50,
            warning_count: 0,
        },
        IsolationCase {
            file_name: "isolation-defaults.yaml",
            provider_failures: 50,
            other_failures: 50,
            warning_count: 1,
        },
    ] {
        let path = get_data_path(case.file_name);
        let gate = start_gate(&format!(
            "datasource: {{governance: {{file: {{file: '{path}', rule-type: servicecomb}}}}}}\n\
             discovery.fixed: {{privder: {{instances: 'a:1, a:2'}}, other-one: {{instances: ['a:1', 'a:2']}}}}"
        ))
        .await;
        assert_eq!(count_failures(&gate, "privder").await, case.provider_failures, "{path}");
        assert_eq!(count_failures(&gate, "other-one").await, case.other_failures, "{path}");
        assert_eq!(gate.status().bindings[0].warnings.len(), case.warning_count);
        let metrics = fetch_admin_page(&gate, "/metrics").await;
        let is_isolated = metrics.contains(r#"tidegate_instance_isolated{service="privder",instance="a:1""#);
        assert_eq!(is_isolated, case.provider_failures == 10);
    }
}

#[tokio::test]
async fn invalid_discovery_settings_are_reported() {
    for (yaml, expected_text) in [
        ("discovery.fixed.orders.instances: 'a:1, b'", "`host:port`"),
        ("discovery.fixed.orders.instance: 'a:1'", "did you mean `instances`?"),
        ("discovery.fixed.orders: 'a:1'", "not a setting"),
        ("discovery.nacos.server-adr: a", "did you mean"),
        ("discovery: {nacos: {server-addr: a}, zk: {server-addr: b}}", "together"),
    ] {
        let error = parse_settings(yaml).unwrap_err().to_string();
        assert!(error.contains(expected_text), "{yaml}: {error}");
    }
    assert!(start_gate("").await.client("orders").await.unwrap_err().to_string().contains("no registry"));
    let gate = start_gate("spring.cloud.nacos.discovery.server-addr: ${NACOS}").await;
    assert!(gate.client("orders").await.unwrap_err().to_string().contains("NACOS"));
}

#[tokio::test]
async fn variables_override_the_discovery_keys_of_a_java_service() {
    // Each address is invalid, and the message shows which one was read.
    let text = "spring.cloud.nacos: {server-addr: '${GENERAL}', discovery.server-addr: '${SPECIFIC}'}";
    for (text, variable, expected_text) in [
        (text, "SPRING_CLOUD_NACOS_DISCOVERY_SERVER_ADDR", "without credentials"),
        (text, "SPRING_CLOUD_NACOS_SERVER_ADDR", "SPECIFIC"),
        ("", "SPRING_CLOUD_NACOS_SERVER_ADDR", "without credentials"),
    ] {
        let settings = load_settings(&[("application.yml", text)], &[(variable, "user@127.0.0.1")]).unwrap();
        let error = Builder::from(settings).start().await.unwrap().client("orders").await.unwrap_err().to_string();
        assert!(error.contains(expected_text), "{variable}: {error}");
    }
}

async fn force_open_applies_to_existing_command_within_one_second(store: Store) {
    let server = Server::start(store).await;
    let format_policy =
        |force_open| format!("servicecomb:\n  circuitBreaker:\n    sms: |\n      forceOpen: {force_open}\n");
    server.put("governance", &format_policy(false)).await;
    let source = server.format_settings("governance", "rule-type: servicecomb");
    let gate = start_gate(&format!("datasource:\n  rules:\n    {source}")).await;
    let command = gate.command("sms");
    let is_blocked = async || {
        command
            .call(async || Ok::<_, ()>(false))
            .fallback(async |cause| Ok(matches!(cause, CommandError::Blocked(_))))
            .await
    };
    for force_open in [true, false, true] {
        server.put("governance", &format_policy(force_open)).await;
        wait_until("`forceOpen` to apply", Duration::from_secs(1), async || {
            (is_blocked().await == Ok(force_open)).then_some(())
        })
        .await;
    }
}

async fn registration_is_discovered_and_survives_registry_reset(store: Store) {
    const INSTANCE_ADDRESS: &str = "10.0.0.7:1";
    let mut server = Server::start_secured(store).await;
    let registry_address = format!("127.0.0.1:{}", server.port);
    let credentials = store.format_credentials(PASSWORD);
    let store_kind = if store == Store::Nacos { "nacos" } else { "zk" };
    let tidegate_settings = format!("discovery.{store_kind}: {{server-addr: '{registry_address}', {credentials}}}");
    let spring_settings = match store {
        Store::Nacos => format!("spring.cloud.nacos: {{{credentials}, discovery.server-addr: '{registry_address}'}}"),
        _ => format!("spring.cloud.zookeeper.connect-string: '{registry_address}'"),
    };
    let provider = start_gate(&format!("app: orders\n{tidegate_settings}")).await;
    let consumer = start_gate(&spring_settings).await;
    let retry_policy = "servicecomb: {matchGroup: {all: {matches: [{serviceName: orders}]}}, retry: {all: {}}}";
    consumer.engine().load(Decoder::new().decode(retry_policy.as_bytes()).unwrap().rules);
    drop(consumer.client("orders").await.unwrap());
    assert!(list_instance_addresses(&consumer).is_empty());

    let instance = INSTANCE_ADDRESS.parse::<Instance>().unwrap().retryable();
    let registration = provider.register(instance).await.unwrap();
    wait_until("the instance to be discovered", TIMEOUT, async || {
        (list_instance_addresses(&consumer) == [INSTANCE_ADDRESS]).then_some(())
    })
    .await;
    assert_eq!(count_post_attempts(&consumer, "orders").await, 4, "the instance is registered as retryable");

    server.kill_and_delete_data();
    server.start_process().await;
    let new_consumer = start_gate(&tidegate_settings).await;
    drop(new_consumer.client("orders").await.unwrap());
    wait_until("the registration to be restored", TIMEOUT, async || {
        assert_eq!(list_instance_addresses(&consumer), [INSTANCE_ADDRESS]);
        (list_instance_addresses(&new_consumer) == [INSTANCE_ADDRESS]).then_some(())
    })
    .await;

    registration.deregister().await.unwrap();
    wait_until("the instance to be removed", TIMEOUT, async || {
        list_instance_addresses(&consumer).is_empty().then_some(())
    })
    .await;
}
