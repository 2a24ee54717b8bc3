//! Mutual TLS on each of the two ports.

use std::path::Path;

use tidegate::State;
use tidegate::source::suite::document;
use tidegate_testkit::{PASSWORD, Server, Store, TlsProxy, require_java_nacos, write_certificates};

use super::fixture::start_push_only_probe;
use super::mock_server::MockNacos;
use crate::fixture::{parse_binding, parse_settings};

fn format_ca_key(directory: &Path) -> String {
    format!("ca-file: '{}/ca.pem'", directory.display())
}

fn format_identity_keys(directory: &Path) -> String {
    format!("cert-file: '{0}/client.pem', key-file: '{0}/client.key'", directory.display())
}

/// Checks a login, a read, a write and a push.
async fn assert_round_trip(settings: &str) {
    let binding = parse_binding(settings);
    let probe = start_push_only_probe(binding.clone()).await;
    for count in [1, 2] {
        let revision = binding.fetch().await.unwrap().map(|(_, revision)| revision);
        binding.store(document(count).into(), revision.as_ref()).await.unwrap();
        probe.wait_for_rules(State::Applied, count).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Nacos: run scripts/test"]
async fn each_port_uses_tls_as_configured_and_never_falls_back() {
    let server = Server::start_secured(Store::Nacos).await;
    let other_authority = tempfile::tempdir().unwrap();
    write_certificates(server.directory());
    write_certificates(other_authority.path());
    let proxy = TlsProxy::start(server.port, server.directory()).await;
    let ca = format_ca_key(server.directory());
    let identity = format_identity_keys(server.directory());
    let format_settings = |data_id: &str, scheme: &str, http_port: u16, grpc_port: u16, tls_keys: &str| {
        let offset = i32::from(grpc_port) + 1000 - i32::from(http_port);
        let keys =
            format!("{}, grpc-port-offset: {offset}, tls: {{{tls_keys}}}", Store::Nacos.format_credentials(PASSWORD));
        Store::Nacos.format_settings(http_port, data_id, &keys).replace("'127.0.0.1", &format!("'{scheme}127.0.0.1"))
    };
    let valid_keys = format!("{ca}, {identity}");
    assert_round_trip(&format_settings("both", "https://", proxy.port, proxy.port, &valid_keys)).await;
    assert_round_trip(&format_settings("grpc", "", server.port, proxy.port, &format!("{valid_keys}, http: false")))
        .await;
    assert_round_trip(&format_settings("http", "", proxy.port, server.port, &format!("{valid_keys}, grpc: false")))
        .await;

    for settings in [
        // A port that speaks clear text.
        format_settings("both", "https://", proxy.port, server.port, &valid_keys),
        format_settings("both", "https://", server.port, proxy.port, &valid_keys),
        // No client certificate, another authority, and the system's authorities.
        format_settings("both", "", proxy.port, proxy.port, &ca),
        format_settings(
            "both",
            "",
            proxy.port,
            proxy.port,
            &format!("{}, {identity}", format_ca_key(other_authority.path())),
        ),
        format_settings("both", "", proxy.port, proxy.port, &identity),
    ] {
        assert!(parse_binding(&settings).fetch().await.is_err(), "{settings}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Alibaba's Nacos: run scripts/test with NACOS_HOME"]
async fn java_server_accepts_mutual_tls_on_its_grpc_port() {
    if !require_java_nacos("java_server_accepts_mutual_tls_on_its_grpc_port") {
        return;
    }
    let server = Server::start_with_tls(Store::Nacos).await;
    let ca = format_ca_key(server.directory());
    let identity = format_identity_keys(server.directory());
    assert_round_trip(&server.format_settings("a", &format!("tls: {{{ca}, {identity}, http: false}}"))).await;
    for keys in [String::new(), format!("tls: {{{ca}, http: false}}")] {
        assert!(parse_binding(&server.format_settings("a", &keys)).fetch().await.is_err(), "{keys}");
    }
}

#[tokio::test]
async fn switch_for_one_port_turns_tls_on_for_the_other() {
    let mock = MockNacos::start("3.3.2").await;
    let error = mock.create_binding("a", "tls: {http: false}").fetch().await.unwrap_err();
    assert!(error.to_string().contains("TLS"), "{error}");

    mock.lock().required_token = Some("valid".to_owned());
    mock.lock().login = Some(("/nacos/v3/auth/user/login", "valid".to_owned()));
    assert!(mock.create_binding("a", "username: shop, password: secret, tls: {grpc: false}").fetch().await.is_err());
    assert_eq!(mock.lock().login_count, 0);
}

#[test]
fn contradictory_or_incomplete_keys_are_rejected() {
    for (keys, expected_text) in [
        ("server-addr: 'https://nacos', tls: {grpc: false}", "an address is https"),
        ("server-addr: 'http://nacos', tls: {grpc: false}", "an address is http"),
        ("tls: {enabled: true, grpc: false, http: false}", "both false"),
        ("tls: {enabled: false, grpc: true}", "is false, but"),
        ("grpc-port-offset: 70000", "gRPC port minus"),
        ("security-credentials-url: nonsense", "must start with"),
        ("signature-region-id: cn-hangzhou", "needs `access-key`"),
    ] {
        let error = parse_settings(&format!("datasource: {{a: {{nacos: {{data-id: a, {keys}}}}}}}")).unwrap_err();
        assert!(error.to_string().contains(expected_text), "{keys}: {error}");
    }
}
