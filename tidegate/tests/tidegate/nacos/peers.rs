//! Tidegate beside two independent clients: what either publishes or registers, the other sees.

use std::assert_matches;
use std::path::Path;
use std::sync::Arc;

use nacos_sdk::api::config::{ConfigService, ConfigServiceBuilder};
use nacos_sdk::api::naming::{NamingServiceBuilder, ServiceInstance};
use nacos_sdk::api::props::ClientProps;
use tidegate::rules::{Change, FlowRule};
use tidegate::source::suite::{SyncProbe, document};
use tidegate::source::{Discovery, Nacos, NacosSdkSource, WriteError};
use tidegate::{Binding, Instance, State};
use tidegate_testkit::{JavaNacosClient, Server, Store, wait_until};

use super::fixture::{TIMEOUT, start_push_only_probe};
use crate::fixture::parse_binding;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Nacos, and a network namespace for the other clients: run scripts/test"]
async fn other_clients_interoperate() {
    let server = Server::start(Store::Nacos).await;
    let registry = Nacos::new([format!("127.0.0.1:{}", server.port)], "").unwrap().discovery("DEFAULT_GROUP").unwrap();
    let mut java_client = JavaNacosClient::start(server.port);
    java_client_shares_documents(&server, &mut java_client).await;
    java_client_shares_instances(&registry, &mut java_client).await;

    let cache_directory = tempfile::tempdir().unwrap();
    let properties = build_sdk_properties(&server, cache_directory.path());
    let service = ConfigServiceBuilder::new(properties.clone()).build().await.unwrap();
    sdk_source_shares_documents(&server, service).await;
    sdk_shares_instances(&registry, properties).await;
}

fn build_sdk_properties(server: &Server, cache_directory: &Path) -> ClientProps {
    let properties = ClientProps::new().server_addr(format!("127.0.0.1:{}", server.port));
    properties.env_first(false).cache_dir(cache_directory.display().to_string())
}

async fn wait_for_instances(registry: &impl Discovery, service: &str, expected: &[Instance]) {
    let is_listed = async || {
        let mut instances = registry.instances(service).await.ok()?;
        instances.sort();
        (instances == expected).then_some(())
    };
    wait_until("the instances", TIMEOUT, is_listed).await;
}

async fn java_client_shares_documents(server: &Server, java_client: &mut JavaNacosClient) {
    let binding = parse_binding(&server.format_settings("java", ""));
    let probe = start_push_only_probe(binding.clone()).await;
    assert_eq!(java_client.run_command(&["publish", "java", &document(1)]).await, "true");
    probe.wait_for_rules(State::Applied, 1).await;

    assert_eq!(java_client.run_command(&["listen", "java"]).await, document(1));
    let (_, revision) = binding.fetch().await.unwrap().unwrap();
    binding.store(document(2).into(), Some(&revision)).await.unwrap();
    assert_eq!(java_client.wait_for_line("config ").await.1, document(2));

    assert_eq!(java_client.run_command(&["remove", "java"]).await, "true");
    probe.wait_for_rules(State::Missing, 2).await;
}

async fn java_client_shares_instances(registry: &impl Discovery, java_client: &mut JavaNacosClient) {
    let own_instance = "127.0.0.1:8001".parse::<Instance>().unwrap().retryable();
    let mut notifications = registry.watch("java").await.unwrap();
    registry.register("java", &own_instance).await.unwrap();
    java_client.run_command(&["register", "java", "127.0.0.1", "8002"]).await;
    assert_eq!(tokio::time::timeout(TIMEOUT, futures_util::StreamExt::next(&mut notifications)).await, Ok(Some(())));
    wait_for_instances(registry, "java", &[own_instance.clone(), "https://127.0.0.1:8002".parse().unwrap()]).await;
    let listed = java_client.run_command(&["instances", "java"]).await;
    assert_eq!(listed, "[127.0.0.1:8001 retryable=true, 127.0.0.1:8002 retryable=null]");

    registry.deregister("java", &own_instance).await.unwrap();
    let is_removed = async || (!java_client.run_command(&["instances", "java"]).await.contains("8001")).then_some(());
    wait_until("the deregistration", TIMEOUT, is_removed).await;
}

async fn sdk_source_shares_documents(server: &Server, service: ConfigService) {
    let sdk_binding = Binding::new("sdk", NacosSdkSource::new(service, "test", "G", "sdk"));
    let sdk_probe = SyncProbe::start(sdk_binding.clone()).await;
    let own_probe = start_push_only_probe(parse_binding(&server.format_settings("sdk", ""))).await;
    let first_revision = sdk_binding.store(document(1).into(), None).await.unwrap();
    own_probe.wait_for_rules(State::Applied, 1).await;

    let [old, new] = [1.0, 2.0].map(|count| FlowRule::qps("下单", count).into());
    own_probe.sync.change(&Change::Replace { old, new }).await.unwrap();
    sdk_probe.wait_for_rules(State::Applied, 2).await;
    assert_matches!(sdk_binding.store(document(3).into(), Some(&first_revision)).await, Err(WriteError::Conflict));
    server.delete("sdk").await;
    sdk_probe.wait_for_rules(State::Missing, 2).await;
}

async fn sdk_shares_instances(registry: &impl Discovery, properties: ClientProps) {
    let service = Arc::new(NamingServiceBuilder::new(properties).build().await.unwrap());
    let own_instance: Instance = "127.0.0.1:8001".parse().unwrap();
    let _notifications = registry.watch("sdk").await.unwrap();
    registry.register("sdk", &own_instance).await.unwrap();
    let sdk_instance = ServiceInstance { ip: "127.0.0.1".to_owned(), port: 8002, ..ServiceInstance::default() };
    service.register_instance("sdk".to_owned(), None, sdk_instance).await.unwrap();
    wait_for_instances(registry, "sdk", &[own_instance, "127.0.0.1:8002".parse().unwrap()]).await;
    let listed = service.get_all_instances("sdk".to_owned(), None, Vec::new(), false).await.unwrap();
    assert!(listed.iter().any(|instance| instance.port == 8001), "{listed:?}");
}
