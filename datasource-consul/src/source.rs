//! The data source for one Consul key.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::{Method, StatusCode};
use tidegate_datasource_core::{
    Bytes, CompareAndSwap, Fetched, Hints, ReadableDataSource, Revision, SourceError, Stored, WritableDataSource,
    WriteError, async_trait, run_blocking,
};
use tokio::time::{sleep, timeout};

use crate::client::{Consul, Request, Response, create_status_error};

/// The `wait` parameter of a blocking query. Consul adds a jitter of up to 1/16 of it.
const BLOCKING_QUERY_WAIT: Duration = Duration::from_secs(30);
/// The minimum interval between two blocking queries. A write to another key can also complete a query.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// One key in Consul. Its revision is the key's `ModifyIndex`.
#[derive(Clone, Debug)]
pub struct ConsulSource {
    consul: Consul,
    key: String,
}

impl Consul {
    /// Creates a source for `key` that shares this agent's connections.
    pub fn source(&self, key: &str) -> ConsulSource {
        ConsulSource { consul: self.clone(), key: key.trim_start_matches('/').to_owned() }
    }
}

impl ConsulSource {
    fn api_path(&self) -> String {
        format!("kv/{}", self.key)
    }

    /// Reads the single key instead of a listing, because a denied listing is indistinguishable from a deletion.
    async fn get_key(&self) -> Result<Stored, SourceError> {
        let request = Request { method: Method::GET, path: &self.api_path(), query: "raw", body: Bytes::new() };
        match self.consul.send_request(request).await? {
            Response { status: StatusCode::OK, index: index @ 1.., body } => Ok(Some((body, Revision::new(index)))),
            Response { status: StatusCode::NOT_FOUND, .. } => Ok(None),
            Response { status: StatusCode::OK, .. } => Err(create_foreign_response_error()),
            Response { status, .. } => Err(create_status_error(status)),
        }
    }

    /// Returns the key's `Flags`, or 0 if the key does not exist.
    async fn get_flags(&self) -> Result<u64, SourceError> {
        let request = Request { method: Method::GET, path: &self.api_path(), query: "", body: Bytes::new() };
        match self.consul.send_request(request).await? {
            Response { status: StatusCode::OK, body, .. } => {
                run_blocking(move || parse_flags(&body)).await.ok_or_else(create_foreign_response_error)
            }
            Response { status: StatusCode::NOT_FOUND, .. } => Ok(0),
            Response { status, .. } => Err(create_status_error(status)),
        }
    }

    /// Returns whether the key has `revision`, without reading its value.
    async fn has_revision(&self, revision: &Revision) -> Result<bool, SourceError> {
        let index = revision.as_str().parse::<u64>().ok();
        let transaction = serde_json::json!([{"KV": {"Verb": "check-index", "Key": self.key, "Index": index}}]);
        let request = Request { method: Method::PUT, path: "txn", query: "", body: transaction.to_string().into() };
        Ok(self.consul.send_request(request).await?.status == StatusCode::OK)
    }
}

fn parse_flags(entries_json: &[u8]) -> Option<u64> {
    serde_json::from_slice::<serde_json::Value>(entries_json).ok()?[0]["Flags"].as_u64()
}

fn create_foreign_response_error() -> SourceError {
    SourceError::Unreachable("the response with status 200 is not a Consul response".to_owned())
}

/// Builds the query that lists a key when its index exceeds `last_index`, or immediately if `last_index` is 0. It lists
/// only key names, so that Consul does not send the value each time the wait expires.
fn format_listing_query(last_index: u64) -> String {
    format!("keys&separator=/&index={last_index}&wait={}s", BLOCKING_QUERY_WAIT.as_secs())
}

/// A watch of one key, by repeated blocking queries.
struct KeyWatch {
    source: ConsulSource,
    /// A blocking query occupies its connection, so the watch has its own client. Dropping the watch closes it.
    http_client: reqwest::Client,
    last_index: u64,
}

impl KeyWatch {
    async fn start(source: &ConsulSource) -> Result<Self, SourceError> {
        // The shared connection is opened first, so that reads have priority under Consul's connection limit. If Consul
        // responds on it, a failure of the watch's own connection is a denial and not an outage.
        let query = format_listing_query(0);
        let request = Request { method: Method::GET, path: &source.api_path(), query: &query, body: Bytes::new() };
        source.consul.send_request(request).await?;

        let http_client = source.consul.create_http_client()?;
        let mut watch = Self { source: source.clone(), http_client, last_index: 0 };
        watch.last_index = watch.run_blocking_query().await.map_err(|error| match error {
            SourceError::Denied(_) => error,
            _ => SourceError::Denied(format!(
                "Consul rejected the watch, which needs its own connection within `http_max_conns_per_client`: {}",
                error.message()
            )),
        })?;
        Ok(watch)
    }

    /// Returns the index of the key's listing when it exceeds `last_index`, or when the wait expires.
    async fn run_blocking_query(&self) -> Result<u64, SourceError> {
        let query = format_listing_query(self.last_index);
        let request = Request { method: Method::GET, path: &self.source.api_path(), query: &query, body: Bytes::new() };
        let pending_response = self.source.consul.send_with_client(self.http_client.clone(), request);
        let response = timeout(BLOCKING_QUERY_WAIT + BLOCKING_QUERY_WAIT / 4, pending_response)
            .await
            .map_err(SourceError::from_transport_error)??;
        match response.status {
            // An index of 0 would make the next query return immediately.
            StatusCode::OK | StatusCode::NOT_FOUND => Ok(response.index.max(1)),
            status => Err(create_status_error(status)),
        }
    }

    /// Waits until the index increases. Returns `None` if the watch is lost.
    async fn wait_for_change(&mut self) -> Option<()> {
        sleep(MIN_POLL_INTERVAL).await;
        loop {
            let index = self.run_blocking_query().await.ok()?;
            if index > self.last_index {
                self.last_index = index;
                return Some(());
            }
            if index < self.last_index {
                // A restore decreases the index, and a query with the old index would miss the following writes.
                return None;
            }
            sleep(10 * MIN_POLL_INTERVAL).await;
        }
    }
}

#[async_trait]
impl ReadableDataSource for ConsulSource {
    fn address(&self) -> String {
        format!("consul://{}/{}", self.consul.authority, self.key)
    }

    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        match known_revision {
            Some(revision) if self.has_revision(revision).await? => Ok(Fetched::Unchanged),
            _ => Ok(self.get_key().await?.into()),
        }
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        let notifications = futures_util::stream::unfold(KeyWatch::start(self).await?, |mut watch| async move {
            watch.wait_for_change().await?;
            Some(((), watch))
        });
        Ok(notifications.boxed())
    }
}

#[async_trait]
impl WritableDataSource for ConsulSource {
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Atomic
    }

    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        let expected_index: u64 = match expected_revision {
            Some(revision) => revision.as_str().parse().map_err(|_| WriteError::Conflict)?,
            None => 0,
        };
        // A write without `flags` resets them. A concurrent change of the flags changes the index, and fails the write.
        let flags = if expected_index == 0 { 0 } else { self.get_flags().await? };
        let query = format!("cas={expected_index}&flags={flags}");
        let request = Request { method: Method::PUT, path: &self.api_path(), query: &query, body: body.clone() };
        let response = self.consul.send_request(request).await?;
        match (response.status, response.body.trim_ascii()) {
            // The response has no index, so read the key back. The response of a transaction has the index, but the
            // maximum value size of a transaction is 25% smaller.
            (StatusCode::OK, b"true") => match self.get_key().await? {
                Some((stored_body, revision)) if stored_body == body => Ok(revision),
                _ => Ok(Revision::new("superseded")),
            },
            (StatusCode::OK, b"false") => Err(WriteError::Conflict),
            (StatusCode::PAYLOAD_TOO_LARGE, _) => Err(WriteError::TooLarge("512 KiB, or its kv_max_value_size")),
            (status, _) => Err(create_status_error(status).into()),
        }
    }
}
