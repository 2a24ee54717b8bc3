//! Real TLS handshakes, with a private certificate authority and a server that requires a client certificate.

use std::path::Path;
use std::time::Duration;

use tidegate::State;
use tidegate::source::suite::{SyncProbe, document};
use tidegate_testkit::{Server, Store, write_certificates};

use crate::fixture::{for_each_store, parse_binding};

for_each_store!(connection_requires_matching_certificates: etcd Etcd, consul Consul, redis Redis);

async fn connection_requires_matching_certificates(store: Store) {
    let server = Server::start_with_tls(store).await;
    let unrelated_directory = tempfile::tempdir().unwrap();
    write_certificates(unrelated_directory.path());
    server.put("a", &document(1)).await;
    let format_ca_setting = |directory: &Path| format!("ca-file: '{}/ca.pem'", directory.display());
    let server_ca = format_ca_setting(server.directory());
    let unrelated_ca = format_ca_setting(unrelated_directory.path());
    let identity = format!("cert-file: '{0}/client.pem', key-file: '{0}/client.key'", server.directory().display());
    let create_binding = |tls_settings: &str| {
        parse_binding(&store.format_settings(server.tls_port.unwrap(), "a", &format!("tls: {{{tls_settings}}}")))
    };

    for invalid_settings in [&server_ca, &format!("{unrelated_ca}, {identity}"), &identity] {
        assert!(create_binding(invalid_settings).fetch().await.is_err(), "{invalid_settings}");
    }
    let binding = create_binding(&format!("{server_ca}, {identity}")).poll_interval(Duration::from_secs(3600));
    let probe = SyncProbe::start(binding.clone()).await;
    let (_, revision) = binding.fetch().await.unwrap().unwrap();
    binding.store(document(2).into(), Some(&revision)).await.unwrap();
    probe.wait_for_rules(State::Applied, 2).await;
}
