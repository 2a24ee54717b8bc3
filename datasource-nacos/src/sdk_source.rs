//! A source on an application's own nacos-sdk client.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, stream};
use nacos_sdk::api::config::ConfigService;
use nacos_sdk::api::error::Error;
use tidegate_datasource_core::{
    Bytes, CompareAndSwap, Fetched, Hints, ReadableDataSource, Revision, SourceError, WritableDataSource, WriteError,
    async_trait,
};

use crate::config::content::{
    READ_LAG, compute_revision, detect_content_type, encode_content, format_expected_md5, is_conflict_message,
};

const READ_RETRY_DELAY: Duration = Duration::from_millis(20);

/// One data-id, through a [`ConfigService`] that the application already has, with its filters and plugins.
///
/// It reads once a second and adds no listener, because nacos-sdk serves a document that has a listener from a cache
/// that misses deletions. For the same reason, do not listen to this data-id on `service` yourself.
#[derive(Clone)]
pub struct NacosSdkSource {
    service: ConfigService,
    label: String,
    group: String,
    data_id: String,
}

impl NacosSdkSource {
    /// A source for `data_id` in `group`. `label` identifies the cluster and the namespace in logs and in the
    /// snapshot's name, so it must be stable and differ between them.
    pub fn new(service: ConfigService, label: &str, group: &str, data_id: &str) -> Self {
        Self { service, label: label.to_owned(), group: group.to_owned(), data_id: data_id.to_owned() }
    }

    async fn read_content(&self) -> Result<Option<String>, SourceError> {
        let query = self.service.get_config(self.data_id.clone(), self.group.clone());
        match AssertUnwindSafe(query).catch_unwind().await {
            Ok(Ok(config)) => Ok(Some(config.content().clone())),
            Ok(Err(Error::ConfigNotFound(_))) => Ok(None),
            Ok(Err(error)) => Err(SourceError::unreachable(&error)),
            Err(_) => Err(SourceError::Unreachable(
                "nacos-sdk panicked, as it does on a document without a type; publish the document again".to_owned(),
            )),
        }
    }

    async fn read_revision(&self) -> Result<Option<Revision>, SourceError> {
        Ok(self.read_content().await?.as_deref().map(compute_revision))
    }
}

#[async_trait]
impl ReadableDataSource for NacosSdkSource {
    fn address(&self) -> String {
        format!("nacos-sdk://{}/{}/{}", self.label, self.group, self.data_id)
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn read_lag(&self) -> Duration {
        READ_LAG
    }

    async fn read(&self, _known: Option<&Revision>) -> Result<Fetched, SourceError> {
        let Some(content) = self.read_content().await? else { return Ok(Fetched::Missing) };
        let revision = compute_revision(&content);
        Ok(Fetched::Document(content.into(), revision))
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        Ok(Box::pin(stream::pending()))
    }
}

#[async_trait]
impl WritableDataSource for NacosSdkSource {
    /// Java's Nacos compares the MD5 atomically, but r-nacos ignores it.
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::BestEffort
    }

    async fn write(&self, body: Bytes, expected: Option<&Revision>) -> Result<Revision, WriteError> {
        let content = encode_content(&body)?;
        let written = compute_revision(&content);
        if self.read_revision().await?.as_ref() != expected {
            return Err(WriteError::Conflict);
        }
        let content_type = Some(detect_content_type(&content).to_owned());
        let md5 = format_expected_md5(expected).to_owned();
        match self
            .service
            .publish_config_cas(self.data_id.clone(), self.group.clone(), content, content_type, md5)
            .await
        {
            Err(error) if is_conflict_message(&error.to_string()) => return Err(WriteError::Conflict),
            result => result.map_err(|error| SourceError::unreachable(&error))?,
        };
        // Reads lag behind the write. The binding's timeout bounds this loop.
        loop {
            match self.read_revision().await {
                Ok(Some(stored)) if stored == written => return Ok(written),
                Ok(stored) if stored.as_ref() != expected => return Err(WriteError::Conflict),
                _ => tokio::time::sleep(READ_RETRY_DELAY).await,
            }
        }
    }
}

impl fmt::Debug for NacosSdkSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NacosSdkSource").field(&self.address()).finish()
    }
}
