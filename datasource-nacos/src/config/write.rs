//! Compare-and-swap of a document. A write succeeds only once a read has confirmed it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use tidegate_datasource_core::{Revision, SourceError, WriteError, join_task};
use tokio::time::{Instant, sleep, timeout};

use crate::client::Client;
use crate::config::content::{
    READ_LAG, compute_revision, detect_content_type, format_expected_md5, is_conflict_message,
};
use crate::config::metadata::fetch_metadata;
use crate::config::requests::{Document, build_call, build_document_key, query_document};
use crate::config::write_lock::WriteLock;
use crate::grpc::message::CODE_FORBIDDEN;
use crate::grpc::session::{Module, Session};
use crate::grpc::state::Topic;

const CONFIRM_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long a write may hold the lock.
const LOCKED_WRITE_TIMEOUT: Duration = Duration::from_secs(10);

struct Write {
    client: Arc<Client>,
    topic: Topic,
    content: String,
    expected: Option<Revision>,
}

pub(super) async fn write_document(
    client: &Arc<Client>,
    topic: &Topic,
    content: String,
    expected: Option<&Revision>,
) -> Result<Revision, WriteError> {
    // Nacos 2.1 to 2.4 expect the client to encrypt such a document, and would store this one as clear text.
    if topic.name.starts_with("cipher-") {
        let message = "a data-id that starts with `cipher-` needs Nacos's encryption plugin; edit it in Nacos";
        return Err(WriteError::Unsupported(message.to_owned()));
    }
    let write = Write { client: Arc::clone(client), topic: topic.clone(), content, expected: expected.cloned() };
    let session = client.get_session(Module::Config).await?;
    if session.is_java_server {
        let mut metadata = Map::new();
        if expected.is_some() {
            metadata = fetch_metadata(client, &session.server, topic).await;
        }
        return write.run(&session, metadata).await;
    }

    // Finds most conflicts without a connection for the lock.
    write.check_expected_revision(&session).await?;
    let lock = WriteLock::acquire(client, &session, topic).await?;
    // A task of its own, because a caller's timeout must not release the lock while the write is in flight.
    join_task(tokio::spawn(async move {
        let write_and_release = async {
            let result = write.run(&lock.session, Map::new()).await;
            lock.release(&write.client).await;
            result
        };
        let result = timeout(LOCKED_WRITE_TIMEOUT, write_and_release).await;
        result.map_err(|_| SourceError::Unreachable(format!("the write timed out after {LOCKED_WRITE_TIMEOUT:?}")))?
    }))
    .await
}

impl Write {
    async fn run(&self, session: &Session, metadata: Map<String, Value>) -> Result<Revision, WriteError> {
        self.check_expected_revision(session).await?;
        self.publish(session, metadata).await?;
        self.confirm(session).await
    }

    /// Java's Nacos compares the MD5 too, but it would recreate a deleted document whatever the MD5.
    async fn check_expected_revision(&self, session: &Session) -> Result<(), WriteError> {
        let stored = query_document(&self.client, Some(session), &self.topic).await?;
        if let Some(Document { gray_release: Some(name), .. }) = stored {
            return Err(WriteError::GrayRelease(name));
        }
        if stored.map(|document| document.revision) == self.expected { Ok(()) } else { Err(WriteError::Conflict) }
    }

    async fn publish(&self, session: &Session, mut metadata: Map<String, Value>) -> Result<(), WriteError> {
        let author = self.client.options.login.as_ref().map_or("tidegate", |login| &login.user);
        metadata.insert("src_user".to_owned(), author.into());
        metadata.insert("type".to_owned(), detect_content_type(&self.content).into());
        let mut body = build_document_key(&self.client, &self.topic);
        body["content"] = self.content.as_str().into();
        body["casMd5"] = format_expected_md5(self.expected.as_ref()).into();
        body["additionMap"] = metadata.into();
        let call = build_call(&self.topic, "ConfigPublishRequest", "ConfigPublishResponse", body);
        let Err(error) = self.client.send::<IgnoredAny>(session, &call).await? else { return Ok(()) };
        if is_conflict_message(&error.message) {
            session.has_reported_conflict.store(true, Relaxed);
            return Err(WriteError::Conflict);
        }
        // The loser of two simultaneous creations gets a database error, whose text depends on the database.
        if self.expected.is_none() && error.code != CODE_FORBIDDEN && self.wait_until_replaced(session).await.is_ok() {
            return Err(WriteError::Conflict);
        }
        Err(SourceError::from(error).into())
    }

    async fn confirm(&self, session: &Session) -> Result<Revision, WriteError> {
        let written = compute_revision(&self.content);
        if self.expected.as_ref() == Some(&written) {
            return Ok(written);
        }
        let stored = self.wait_until_replaced(session).await?;
        // Other content is either a later edit of this write, or a sign that this write was never stored: on Derby,
        // Nacos up to 2.3.1 reports success for an MD5 mismatch. Only a server that reports conflicts rules that out.
        if stored.as_ref() == Some(&written) || session.has_reported_conflict.load(Relaxed) {
            Ok(written)
        } else {
            Err(WriteError::Conflict)
        }
    }

    /// Waits until the stored revision is no longer the expected one, and returns it.
    async fn wait_until_replaced(&self, session: &Session) -> Result<Option<Revision>, SourceError> {
        let deadline = Instant::now() + READ_LAG;
        let mut delay = Duration::from_millis(1);
        while Instant::now() < deadline {
            let stored = query_document(&self.client, Some(session), &self.topic).await?;
            let revision = stored.map(|document| document.revision);
            if revision != self.expected {
                return Ok(revision);
            }
            sleep(delay).await;
            delay = (delay * 2).min(CONFIRM_POLL_INTERVAL);
        }
        Err(SourceError::Unreachable(format!(
            "Nacos acknowledged the write but still returns the previous document after {READ_LAG:?}"
        )))
    }
}
