//! The data source for one etcd key.

use etcd_client::{Client, Compare, CompareOp, GetOptions, Txn, TxnOp, WatchStream};
use futures_util::StreamExt;
use tidegate_datasource_core::{
    Bytes, CompareAndSwap, Fetched, Hints, MAX_BYTES, ReadableDataSource, Revision, SourceError, Stored,
    WritableDataSource, WriteError, async_trait,
};

use crate::client::Etcd;
use crate::error::{convert_error, is_too_large};

/// One message of a lagging watch can contain several documents.
const MAX_MESSAGE_BYTES: usize = 4 * MAX_BYTES;

/// One key in etcd. Its revision is the key's `mod_revision`.
#[derive(Clone, Debug)]
pub struct EtcdSource {
    etcd: Etcd,
    key: String,
}

impl Etcd {
    /// Creates a source for `key` that shares this connection.
    pub fn source(&self, key: impl Into<String>) -> EtcdSource {
        EtcdSource { etcd: self.clone(), key: key.into() }
    }
}

impl EtcdSource {
    async fn get_key(&self, options: GetOptions) -> Result<Stored, SourceError> {
        let send_get = |client: Client| {
            let key = self.key.clone();
            let options = options.clone();
            async move { client.kv_client().max_decoding_message_size(MAX_MESSAGE_BYTES).get(key, Some(options)).await }
        };
        let mut response = self.etcd.run_with_failover(send_get).await.map_err(convert_error)?;
        let Some(key_value) = response.take_kvs().pop() else { return Ok(None) };
        let revision = Revision::new(key_value.mod_revision());
        let (_, body) = key_value.into_key_value();
        Ok(Some((body.into(), revision)))
    }
}

#[async_trait]
impl ReadableDataSource for EtcdSource {
    fn address(&self) -> String {
        format!("etcd://{}/{}", self.etcd.authority(), self.key)
    }

    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        // Requesting only the revision makes the cost of polling independent of the document's size.
        if let Some(known_revision) = known_revision
            && let Some((_, revision)) = self.get_key(GetOptions::new().with_keys_only()).await?
            && revision == *known_revision
        {
            return Ok(Fetched::Unchanged);
        }
        Ok(self.get_key(GetOptions::new()).await?.into())
    }

    /// Watches from the current revision. The watch never replays history, so compaction cannot make it miss a change.
    async fn watch(&self) -> Result<Hints, SourceError> {
        // If the auth token has expired, etcd cancels the watch instead of returning an error. A read renews the token.
        self.get_key(GetOptions::new().with_count_only()).await?;
        let create_watch = |client: Client| {
            let key = self.key.clone();
            async move {
                let mut stream =
                    client.watch_client().max_decoding_message_size(MAX_MESSAGE_BYTES).watch(key, None).await?;
                // The first message confirms or cancels the watch.
                Ok(receive_message(&mut stream).await.then_some(stream))
            }
        };
        let Some(stream) = self.etcd.run_with_failover(create_watch).await.map_err(convert_error)? else {
            return Err(SourceError::Unreachable("etcd cancelled the watch".to_owned()));
        };
        let wait_for_change = |mut stream| async { receive_message(&mut stream).await.then_some(((), stream)) };
        Ok(futures_util::stream::unfold(stream, wait_for_change).boxed())
    }
}

/// Waits for the next message, and returns whether the watch is still active. The stream of a cancelled watch stays
/// open without further messages, so each message must be checked for a cancellation.
async fn receive_message(stream: &mut WatchStream) -> bool {
    matches!(stream.message().await, Ok(Some(message)) if !message.canceled())
}

#[async_trait]
impl WritableDataSource for EtcdSource {
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Atomic
    }

    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        let expected_mod_revision = match expected_revision {
            Some(revision) => revision.as_str().parse().map_err(|_| WriteError::Conflict)?,
            // The `mod_revision` of a key that does not exist is 0.
            None => 0,
        };
        let send_transaction = |mut client: Client| {
            let condition = Compare::mod_revision(self.key.as_str(), CompareOp::Equal, expected_mod_revision);
            let put = TxnOp::put(self.key.as_str(), body.to_vec(), None);
            let transaction = Txn::new().when([condition]).and_then([put]);
            async move { client.txn(transaction).await }
        };
        match self.etcd.run_request(send_transaction).await {
            Ok(response) if response.succeeded() => {
                Ok(Revision::new(response.header().map_or(0, |header| header.revision())))
            }
            Ok(_) => Err(WriteError::Conflict),
            Err(error) if is_too_large(&error) => Err(WriteError::TooLarge("1.5 MiB, or its --max-request-bytes")),
            Err(error) => Err(convert_error(error).into()),
        }
    }
}
