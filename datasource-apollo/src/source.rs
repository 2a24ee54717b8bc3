//! The data source for one key of an Apollo namespace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tidegate_datasource_core::{Fetched, Hints, ReadableDataSource, Revision, SourceError, async_trait};

use crate::client::{Apollo, DEFAULT_CLUSTER, ServerList};

/// Apollo responds to a long poll after at most 60 seconds.
const POLL_TIMEOUT: Duration = Duration::from_secs(90);
/// The minimum interval between two long polls, in case a server responds immediately.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A long poll with this ID returns the current notification immediately.
const INITIAL_NOTIFICATION_ID: i64 = -1;

/// One key of one namespace in Apollo. Its revision is the namespace's release key.
#[derive(Clone, Debug)]
pub struct ApolloSource {
    apollo: Apollo,
    namespace: String,
    key: String,
    /// The `messages` field of the last notification, as JSON. If a read omits it, a server with a cache may return the
    /// previous release.
    notification_messages: Arc<Mutex<Option<String>>>,
}

impl Apollo {
    /// Creates a source for `key` in `namespace`. A namespace that is not in the properties format, such as
    /// `rules.json`, has the single key `content`.
    pub fn source(&self, namespace: &str, key: &str) -> ApolloSource {
        ApolloSource {
            apollo: self.clone(),
            namespace: namespace.trim_end_matches(".properties").to_owned(),
            key: key.to_owned(),
            notification_messages: Arc::default(),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Release {
    configurations: HashMap<String, String>,
    release_key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notification {
    notification_id: i64,
    messages: Option<Value>,
}

/// A watch of one namespace, by repeated long polls.
struct NamespaceWatch {
    source: ApolloSource,
    servers: ServerList,
    last_notification_id: i64,
}

impl NamespaceWatch {
    /// Waits for a notification whose ID differs from `last_notification_id`, and records it.
    async fn wait_for_notification(&mut self) -> Result<(), SourceError> {
        let ApolloSource { apollo, namespace, notification_messages, .. } = &self.source;
        let last_notifications =
            json!([{"namespaceName": namespace, "notificationId": self.last_notification_id}]).to_string();
        let query =
            [("appId", apollo.app_id.as_str()), ("cluster", &apollo.cluster), ("notifications", &last_notifications)];
        loop {
            let response =
                apollo.get_with_failover(&self.servers, &["notifications", "v2"], &query, POLL_TIMEOUT).await?;
            if response.status != StatusCode::NOT_MODIFIED
                && let Some(notification) = response.parse_json::<Vec<Notification>>()?.pop()
                && notification.notification_id != self.last_notification_id
            {
                *notification_messages.lock() = notification.messages.map(|messages| messages.to_string());
                self.last_notification_id = notification.notification_id;
                return Ok(());
            }
            tokio::time::sleep(MIN_POLL_INTERVAL).await;
        }
    }
}

#[async_trait]
impl ReadableDataSource for ApolloSource {
    fn address(&self) -> String {
        let Apollo { app_id, cluster, .. } = &self.apollo;
        let query = if cluster == DEFAULT_CLUSTER { String::new() } else { format!("?cluster={cluster}") };
        format!("apollo://{}/{app_id}/{}/{}{query}", self.apollo.authority(), self.namespace, self.key)
    }

    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        let path_segments = ["configs", &self.apollo.app_id, &self.apollo.cluster, &self.namespace];
        let messages = self.notification_messages.lock().clone();
        let mut query = Vec::new();
        if let Some(revision) = known_revision {
            query.push(("releaseKey", revision.as_str()));
        }
        if let Some(messages) = &messages {
            query.push(("messages", messages));
        }
        let get_release = |servers| async move {
            self.apollo.get_with_failover(&servers, &path_segments, &query, POLL_TIMEOUT).await
        };
        let response = self.apollo.run_request(get_release).await?;
        match response.status {
            StatusCode::NOT_MODIFIED => Ok(Fetched::Unchanged),
            // The namespace does not exist, or has never been released.
            StatusCode::NOT_FOUND => Ok(Fetched::Missing),
            _ => {
                let Release { mut configurations, release_key } = response.parse_json()?;
                Ok(match configurations.remove(&self.key) {
                    Some(body) => Fetched::Document(body.into(), Revision::new(release_key)),
                    None => Fetched::Missing,
                })
            }
        }
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        let servers = self.apollo.run_request(|servers| async { Ok(servers) }).await?;
        let watch = NamespaceWatch { source: self.clone(), servers, last_notification_id: INITIAL_NOTIFICATION_ID };
        let notifications = futures_util::stream::unfold(watch, |mut watch| async move {
            watch.wait_for_notification().await.ok()?;
            Some(((), watch))
        });
        Ok(notifications.boxed())
    }
}
