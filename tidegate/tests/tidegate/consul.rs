//! Consul's limits, error responses and key flags.

use std::assert_matches;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::http::{StatusCode, Uri};
use futures_util::StreamExt;
use serde_json::Value;
use tidegate::State::Applied;
use tidegate::source::suite::{SyncProbe, document};
use tidegate::source::{Consul, ReadableDataSource, SourceError, WriteError};
use tidegate_testkit::{Server, Store, build_http_client, wait_until};
use tokio::time::timeout;

use crate::fixture::{parse_binding, spawn_server};

const TIMEOUT: Duration = Duration::from_secs(20);

async fn start_with_limits(limits: &str) -> Server {
    let mut server = Server::new(Store::Consul);
    std::fs::write(server.directory().join("limits.hcl"), format!("limits {{ {limits} }}")).unwrap();
    server.start_process().await;
    server
}

#[tokio::test]
#[ignore = "needs Consul: run scripts/test"]
async fn status_429_ends_watch_and_fails_new_watch() {
    let server = start_with_limits("rpc_rate = 0.001 rpc_max_burst = 500").await;
    let source = Consul::new("127.0.0.1", server.port).source("a");
    let notifications = source.watch().await.unwrap();

    for _ in 0..500 {
        let _ = source.read(None).await;
    }
    assert_matches!(source.read(None).await, Err(SourceError::Unreachable(message)) if message.contains("429"));
    assert_matches!(source.watch().await.err(), Some(SourceError::Denied(message)) if message.contains("429"));
    // The stream sends its first blocking query when it is polled.
    timeout(TIMEOUT, notifications.count()).await.expect("the watch should end");
}

#[tokio::test]
#[ignore = "needs Consul: run scripts/test"]
async fn status_400_denies_read_and_watch() {
    let server = Server::start_with_tls(Store::Consul).await;
    for (port, key) in [(server.port, "control\u{1}character"), (server.tls_port.unwrap(), "a")] {
        let source = Consul::new("127.0.0.1", port).source(key);
        for error in [source.read(None).await.err(), source.watch().await.err()] {
            assert_matches!(&error, Some(SourceError::Denied(message)) if message.contains("400"), "{key:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Consul: run scripts/test"]
async fn connection_limit_leaves_reads_working_and_shows_in_watch_error() {
    // The testkit's client has one connection.
    let server = start_with_limits("http_max_conns_per_client = 2").await;
    server.put("a", &document(1)).await;
    let probe = SyncProbe::start(parse_binding(&server.format_settings("a", ""))).await;
    probe
        .wait_for_status("the watch's error", |status| {
            status.watch_error.as_ref().is_some_and(|error| error.contains("http_max_conns_per_client"))
        })
        .await;
    server.put("a", &document(2)).await;
    probe.wait_for_rules(Applied, 2).await;
}

/// This test uses a mock, because Consul 1.7 closes a connection above its limit. Later versions respond with 429.
#[tokio::test]
async fn rejected_watch_is_retried_with_backoff_and_shows_in_watch_error() {
    for status in [StatusCode::TOO_MANY_REQUESTS, StatusCode::BAD_REQUEST] {
        let listing_count = Arc::new(AtomicUsize::new(0));
        let handler_count = Arc::clone(&listing_count);
        let handle_request = async move |uri: Uri| {
            if uri.query() == Some("raw") {
                return Ok(([("x-consul-index", "7")], document(1)));
            }
            handler_count.fetch_add(1, Ordering::Relaxed);
            Err(status)
        };
        let port = spawn_server(axum::Router::new().fallback(handle_request)).await;
        let start_time = Instant::now();
        let probe = SyncProbe::start(parse_binding(&Store::Consul.format_settings(port, "a", ""))).await;
        probe.wait_for_rules(Applied, 1).await;
        probe
            .wait_for_status("the watch's error", |binding| {
                binding.watch_error.as_ref().is_some_and(|error| error.contains(status.as_str()))
            })
            .await;
        // Each attempt sends two listings, and the first five delays are at least 50, 100, 200, 400 and 800 ms.
        wait_until("six attempts", TIMEOUT, async || (listing_count.load(Ordering::Relaxed) >= 12).then_some(())).await;
        assert!(start_time.elapsed() >= Duration::from_millis(1500));
    }
}

#[tokio::test]
#[ignore = "needs Consul: run scripts/test"]
async fn write_keeps_flags_of_key() {
    let server = Server::start(Store::Consul).await;
    let key_url = format!("http://127.0.0.1:{}/v1/kv/a", server.port);
    let binding = parse_binding(&server.format_settings("a", ""));
    for flags in [42, u64::MAX] {
        build_http_client().put(format!("{key_url}?flags={flags}")).body(document(1)).send().await.unwrap();
        let (_, revision) = binding.fetch().await.unwrap().unwrap();
        binding.store(document(2).into(), Some(&revision)).await.unwrap();
        let entries: Value = build_http_client().get(&key_url).send().await.unwrap().json().await.unwrap();
        assert_eq!(entries[0]["Flags"], flags);
        assert_eq!(server.get("a").await, Some(document(2)));
    }
}

#[tokio::test]
#[ignore = "needs Consul: run scripts/test"]
async fn raised_kv_max_value_size_is_usable_and_enforced() {
    const MAX_BYTES: usize = 2 << 20;
    let server = start_with_limits(&format!("kv_max_value_size = {MAX_BYTES}")).await;
    let binding = parse_binding(&server.format_settings("a", ""));
    let revision = binding.store(" ".repeat(MAX_BYTES).into(), None).await.unwrap();
    assert_eq!(server.get("a").await.unwrap().len(), MAX_BYTES);
    for size in [MAX_BYTES + 1, 16 << 20] {
        let result = binding.store(" ".repeat(size).into(), Some(&revision)).await;
        assert_matches!(result, Err(WriteError::TooLarge(_)), "{size} bytes");
    }
    binding.store(document(1).into(), Some(&revision)).await.unwrap();
}
