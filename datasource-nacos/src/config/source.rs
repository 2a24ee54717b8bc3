//! One data-id as a data source.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream;
use tidegate_datasource_core::{
    Bytes, CompareAndSwap, Fetched, Hints, ReadableDataSource, Revision, SourceError, WritableDataSource, WriteError,
    async_trait,
};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::client::Client;
use crate::config::content::{READ_LAG, encode_content};
use crate::config::requests::{listen_to_document, query_document};
use crate::config::write::write_document;
use crate::grpc::session::{Module, Session};
use crate::grpc::state::Topic;

/// Pushes and the session's health check find every change, so the timed read only guards against a faulty server.
const POLL_INTERVAL: Duration = Duration::from_secs(30);
/// Bounds the rate of reads if a server's listen and query responses keep disagreeing.
const STALE_READ_DELAY: Duration = Duration::from_millis(200);

/// What the last complete read returned.
#[derive(Clone, Debug, Default)]
struct LastRead {
    /// `None` if the document was absent.
    revision: Option<Revision>,
    gray_release: Option<String>,
}

/// One data-id in Nacos. Its revision is the content's MD5, as Nacos shows it.
#[derive(Clone, Debug)]
pub struct NacosSource {
    client: Arc<Client>,
    topic: Topic,
    last_read: watch::Sender<LastRead>,
}

impl NacosSource {
    pub(crate) fn new(client: Arc<Client>, topic: Topic) -> Self {
        Self { client, topic, last_read: watch::Sender::default() }
    }
}

#[async_trait]
impl ReadableDataSource for NacosSource {
    fn address(&self) -> String {
        let options = &self.client.options;
        let address = format!("nacos://{}/{}/{}", options.servers, self.topic.group, self.topic.name);
        if options.namespace.is_empty() { address } else { format!("{address}?namespace={}", options.namespace) }
    }

    fn poll_interval(&self) -> Duration {
        POLL_INTERVAL
    }

    fn read_lag(&self) -> Duration {
        READ_LAG
    }

    fn gray_release(&self) -> Option<String> {
        self.last_read.borrow().gray_release.clone()
    }

    async fn read(&self, known: Option<&Revision>) -> Result<Fetched, SourceError> {
        // A gray release can end without a change of content, so its document is always read whole.
        if known.is_some() && self.gray_release().is_none() {
            let session = self.client.get_session(Module::Config).await?;
            match listen_to_document(&self.client, &session, &self.topic, known).await {
                Ok(true) => return Ok(Fetched::Unchanged),
                Err(error) if !session.state.is_closed() => return Err(error),
                _ => {}
            }
        }
        let Some(document) = query_document(&self.client, None, &self.topic).await? else {
            self.last_read.send_replace(LastRead::default());
            return Ok(Fetched::Missing);
        };
        let revision = document.revision;
        self.last_read.send_replace(LastRead { revision: Some(revision.clone()), gray_release: document.gray_release });
        Ok(Fetched::Document(document.content.into(), revision))
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        let session = self.client.get_session(Module::Config).await?;
        let pushes = session.state.subscribe(&self.topic);
        listen_to_document(&self.client, &session, &self.topic, None).await?;
        // A task of its own, because the stream is not polled during a read. It ends when the stream is dropped.
        let mut renewal = JoinSet::new();
        renewal.spawn(renew_subscription(self.clone(), Arc::clone(&session), self.last_read.subscribe()));
        Ok(Box::pin(stream::unfold((session, pushes, renewal), async |(session, mut pushes, mut renewal)| {
            tokio::select! {
                _ = session.state.wait_until_closed() => return None,
                _ = renewal.join_next() => return None,
                result = pushes.changed() => result.ok()?,
            }
            Some(((), (session, pushes, renewal)))
        })))
    }
}

#[async_trait]
impl WritableDataSource for NacosSource {
    /// Java's Nacos compares the MD5 atomically. r-nacos ignores it, so writers take a lock there.
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Cooperative
    }

    async fn write(&self, body: Bytes, expected: Option<&Revision>) -> Result<Revision, WriteError> {
        let content = encode_content(&body)?;
        write_document(&self.client, &self.topic, content, expected).await
    }
}

/// Renews the subscription after every read, until that fails.
///
/// r-nacos drops a subscription when its document is deleted. The renewal also tells the server which revision this
/// client holds, for the Nacos console's list of listeners.
async fn renew_subscription(source: NacosSource, session: Arc<Session>, mut reads: watch::Receiver<LastRead>) {
    while reads.changed().await.is_ok() {
        let revision = reads.borrow_and_update().revision.clone();
        let Ok(is_current) = listen_to_document(&source.client, &session, &source.topic, revision.as_ref()).await
        else {
            return;
        };
        if !is_current {
            tokio::time::sleep(STALE_READ_DELAY).await;
            // A push has usually caused another read by now.
            if reads.has_changed().is_ok_and(|has_changed| !has_changed) {
                session.state.notify_subscribers(&source.topic);
            }
        }
    }
}
