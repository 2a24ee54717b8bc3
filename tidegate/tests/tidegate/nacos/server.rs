//! Behaviour on a real server, beyond the shared suites. Java's Nacos starts slowly, so checks share a server.

use std::assert_matches;
use std::time::Duration;

use tidegate::rules::{Change, FlowRule};
use tidegate::source::suite::document;
use tidegate::source::{Discovery, Nacos, WriteError};
use tidegate::{Builder, Instance, Settings, State, Tidegate};
use tidegate_testkit::{NacosKind, PASSWORD, Proxy, Server, Store, require_java_nacos, wait_until};

use super::fixture::{TIMEOUT, start_push_only_probe};
use crate::fixture::parse_binding;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Nacos: run scripts/test"]
async fn server_without_authentication() {
    let server = Server::start(Store::Nacos).await;
    unknown_credentials_do_no_harm(&server).await;
    creation_and_deletion_arrive_by_push(&server).await;
    bindings_share_one_connection_that_closes_with_the_last_handle(&server).await;
    tokio::join!(
        brief_black_hole_is_detected_without_a_timed_read(&server),
        timed_read_does_not_transfer_the_document(&server),
        disabled_instance_stays_offline(&server),
    );
}

async fn unknown_credentials_do_no_harm(server: &Server) {
    let binding = parse_binding(&server.format_settings("stock", "username: nacos, password: nacos"));
    let revision = binding.store(document(1).into(), None).await.unwrap();
    binding.store(document(2).into(), Some(&revision)).await.unwrap();
    start_push_only_probe(binding).await.wait_for_rules(State::Applied, 2).await;
}

async fn creation_and_deletion_arrive_by_push(server: &Server) {
    let probe = start_push_only_probe(parse_binding(&server.format_settings("pushed", "namespace: prod"))).await;
    for count in [10, 20, 30] {
        server.put("pushed@prod", &document(count)).await;
        probe.wait_for_rules(State::Applied, count).await;
        // The client may never see the document absent, and must still stay subscribed.
        server.delete("pushed@prod").await;
        server.put("pushed@prod", &document(count + 1)).await;
        probe.wait_for_rules(State::Applied, count + 1).await;
        server.delete("pushed@prod").await;
        probe.wait_for_rules(State::Missing, count + 1).await;
    }
}

async fn bindings_share_one_connection_that_closes_with_the_last_handle(server: &Server) {
    let proxy = Proxy::start(server.port).await;
    let directory = tempfile::tempdir().unwrap();
    let mut text = "state-dir: state\ndatasource:\n".to_owned();
    for index in 0..100 {
        text += &format!(
            "  b{index}:\n    {}\n",
            Store::Nacos.format_settings(proxy.port, &format!("many{index}"), "rule-type: flow")
        );
    }
    std::fs::write(directory.path().join("tidegate.yaml"), text).unwrap();
    let mut builder = Builder::from(Settings::from_file(directory.path().join("tidegate.yaml")).unwrap());
    for index in 100..200 {
        builder = builder
            .source(format!("b{index}"), format!("nacos://127.0.0.1:{}/G/many{index}?rule-type=flow", proxy.port));
    }
    let gate: Tidegate = builder.start().await.unwrap();
    let has_read_all = || gate.status().bindings.iter().all(|binding| binding.state == State::Missing).then_some(());
    wait_until("200 reads", TIMEOUT, async || has_read_all()).await;
    wait_until("one connection", TIMEOUT, async || (proxy.connection_count() == 1).then_some(())).await;

    let resource = gate.resource("下单");
    drop(gate);
    server.put("many199", &document(0)).await;
    wait_until("the rule to reach the handle", TIMEOUT, async || resource.try_enter().err()).await;
    drop(resource);
    wait_until("no connection", TIMEOUT, async || (proxy.connection_count() == 0).then_some(())).await;
}

async fn brief_black_hole_is_detected_without_a_timed_read(server: &Server) {
    let proxy = Proxy::start(server.port).await;
    server.put("hole", &document(1)).await;
    let probe = start_push_only_probe(parse_binding(&Store::Nacos.format_settings(proxy.port, "hole", ""))).await;
    proxy.set_black_hole(true);
    server.put("hole", &document(2)).await;
    proxy.set_black_hole(false);
    probe.wait_for_rules(State::Applied, 2).await;
    wait_until("the dead connection to close", TIMEOUT, async || (proxy.connection_count() == 1).then_some(())).await;
}

async fn timed_read_does_not_transfer_the_document(server: &Server) {
    let proxy = Proxy::start(server.port).await;
    let large_document = format!("{}\n// {}", document(1), "x".repeat(100_000));
    server.put("large", &large_document).await;
    let binding = parse_binding(&Store::Nacos.format_settings(proxy.port, "large", ""));
    let probe = tidegate::source::suite::SyncProbe::start(binding.poll_interval(Duration::from_millis(20))).await;
    let mut read_times = std::collections::HashSet::new();
    let has_read_often = async || {
        read_times.insert(probe.sync.status().bindings[0].last_success);
        (read_times.len() >= 20).then_some(())
    };
    wait_until("20 timed reads", TIMEOUT, has_read_often).await;
    let byte_count = proxy.byte_count() as usize;
    assert!((large_document.len()..3 * large_document.len()).contains(&byte_count), "{byte_count}");
}

async fn disabled_instance_stays_offline(server: &Server) {
    let registry = Nacos::new([format!("127.0.0.1:{}", server.port)], "").unwrap().discovery("DEFAULT_GROUP").unwrap();
    let instance: Instance = "127.0.0.1:8001".parse().unwrap();
    let wait_for_count = async |count: usize| {
        let has_count = async || (registry.instances("orders").await.ok()?.len() == count).then_some(());
        wait_until(&format!("{count} instances"), TIMEOUT, has_count).await;
    };
    let _notifications = registry.watch("orders").await.unwrap();
    registry.register("orders", &instance).await.unwrap();
    wait_for_count(1).await;
    wait_until("the update", TIMEOUT, async || server.nacos_api().disable_instance("orders", "127.0.0.1", 8001).await)
        .await;
    wait_for_count(0).await;
    registry.register("orders", &instance).await.unwrap();
    assert_eq!(registry.instances("orders").await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Alibaba's Nacos: run scripts/test with NACOS_HOME"]
async fn java_server_with_authentication() {
    if !require_java_nacos("java_server_with_authentication") {
        return;
    }
    let server = Server::start_secured(Store::Nacos).await;
    let credentials = Store::Nacos.format_credentials(PASSWORD);
    write_keeps_the_description_and_names_its_author(&server, &credentials).await;
    beta_release_is_reported_and_rejects_edits(&server, &credentials).await;
    simultaneous_creations_have_one_winner(&server, &credentials).await;
    let invalid_name = parse_binding(&server.format_settings("a", &format!("namespace: shop.prod, {credentials}")));
    let error = invalid_name.fetch().await.unwrap_err().to_string();
    assert!(error.contains("Param check invalid"), "{error}");
}

async fn write_keeps_the_description_and_names_its_author(server: &Server, credentials: &str) {
    let api = server.nacos_api();
    let notes = [("desc", "Owner: 支付"), ("schema", "flow"), ("appName", "shop")];
    api.publish("described", &document(1), &notes).await.unwrap();
    let binding = parse_binding(&server.format_settings("described", credentials));
    let (_, revision) = binding.fetch().await.unwrap().unwrap();
    binding.store(document(2).into(), Some(&revision)).await.unwrap();

    let details = api.read_details("described").await.unwrap();
    assert_eq!(details["content"], document(2));
    for (name, value) in notes {
        assert_eq!(details[name], value, "{:?}", NacosKind::detect());
    }
    let record = api.read_last_history_record("described").await.unwrap();
    assert_eq!((record["opType"].as_str().map(str::trim), record["srcUser"].as_str()), (Some("U"), Some("nacos")));
}

async fn beta_release_is_reported_and_rejects_edits(server: &Server, credentials: &str) {
    server.put("gray", &document(1)).await;
    let binding = parse_binding(&server.format_settings("gray", credentials));
    let probe = start_push_only_probe(binding.clone()).await;
    server.nacos_api().start_beta("gray", &document(2)).await.unwrap();
    probe.wait_for_rules(State::Applied, 2).await;
    let status = probe.sync.status().bindings.remove(0);
    assert_eq!(status.gray_release.as_deref(), Some("beta"));
    let result = binding.store(document(3).into(), status.revision.as_ref()).await;
    assert_matches!(result, Err(WriteError::GrayRelease(_)));

    server.nacos_api().stop_beta("gray").await.unwrap();
    probe.wait_for_rules(State::Applied, 1).await;
    assert_eq!(probe.sync.status().bindings[0].gray_release, None);
    probe.sync.change(&Change::Add(FlowRule::qps("b", 3.0).into())).await.unwrap();
}

async fn simultaneous_creations_have_one_winner(server: &Server, credentials: &str) {
    for round in 0..5 {
        let binding = parse_binding(&server.format_settings(&format!("created{round}"), credentials));
        assert_eq!(binding.fetch().await.unwrap(), None);
        let results =
            futures_util::future::join_all((0..8).map(|count| binding.store(document(count).into(), None))).await;
        let conflict_count = results.iter().filter(|result| **result == Err(WriteError::Conflict)).count();
        let (_, stored_revision) = binding.fetch().await.unwrap().unwrap();
        assert!(conflict_count == 7 && results.contains(&Ok(stored_revision)), "{results:?}");
    }
}
