//! The baseline of the `stores` group: each store's native client, doing the minimum to receive a changed document.

use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use nacos_sdk::api::config::{ConfigChangeListener, ConfigResponse, ConfigServiceBuilder};
use nacos_sdk::api::props::ClientProps;
use tidegate_testkit::{JavaNacosClient, NacosKind, Server, Store, build_http_client};
use tokio::sync::mpsc::UnboundedSender;

/// Sends the arrival time of each document to a channel.
pub(crate) struct ArrivalRecorder(pub(crate) UnboundedSender<Instant>);

impl ArrivalRecorder {
    fn record_arrival(&self) {
        let _ = self.0.send(Instant::now());
    }
}

impl ConfigChangeListener for ArrivalRecorder {
    fn notify(&self, _: ConfigResponse) {
        self.record_arrival();
    }
}

/// Watches `key` on `server`, with Java's client if that is Java's Nacos. Returns only if the server ends the watch.
pub(crate) async fn watch_key(server: &Server, key: &str, recorder: ArrivalRecorder) {
    let address = format!("127.0.0.1:{}", server.port);
    match server.store {
        Store::Nacos if NacosKind::detect() != NacosKind::RNacos => {
            let mut client = JavaNacosClient::start(server.port);
            client.run_command(&["listen", key]).await;
            loop {
                let _ = recorder.0.send(client.wait_for_line("config ").await.0);
            }
        }
        Store::Nacos => {
            let props = ClientProps::new().server_addr(address).cache_dir(server.directory().join("client-cache"));
            let client = ConfigServiceBuilder::new(props).build().await.unwrap();
            client.add_listener(key.to_owned(), "G".to_owned(), Arc::new(recorder)).await.unwrap();
            std::future::pending::<()>().await;
        }
        Store::Etcd => {
            let mut client = etcd_client::Client::connect([address], None).await.unwrap();
            let mut events = client.watch(key, None).await.unwrap();
            while events.message().await.unwrap().is_some() {
                recorder.record_arrival();
            }
        }
        Store::Consul => {
            let client = build_http_client();
            let mut index = "0".to_owned();
            loop {
                let url = format!("http://{address}/v1/kv/{key}?raw&index={index}");
                let response = client.get(url).send().await.unwrap();
                index = response.headers()["x-consul-index"].to_str().unwrap().to_owned();
                response.bytes().await.unwrap();
                recorder.record_arrival();
            }
        }
        Store::ZooKeeper => {
            let client = zookeeper_client::Client::connect(&address).await.unwrap();
            loop {
                let (_, _, watcher) = client.get_and_watch_data(&format!("/rules/{key}")).await.unwrap();
                recorder.record_arrival();
                watcher.changed().await;
            }
        }
        Store::Redis => {
            let client = redis::Client::open(format!("redis://{address}")).unwrap();
            let mut subscriber = client.get_async_pubsub().await.unwrap();
            subscriber.subscribe(key).await.unwrap();
            let mut messages = subscriber.on_message();
            while messages.next().await.is_some() {
                recorder.record_arrival();
            }
        }
    }
}
