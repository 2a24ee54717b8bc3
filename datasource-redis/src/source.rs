//! The data source for one Redis key.

use std::time::Duration;

use futures_util::StreamExt;
use redis::aio::PubSubSink;
use tidegate_datasource_core::{
    Bytes, CompareAndSwap, Fetched, Hints, ReadableDataSource, Revision, SourceError, WritableDataSource, WriteError,
    async_trait,
};

use crate::client::Redis;
use crate::error::convert_error;
use crate::script::compute_sha1;

/// A subscription reports no error when its connection is lost, so the watch pings the server at this interval.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const PING_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns the SHA-1 of the key's value, or an empty string if the key does not exist.
const HASH_SCRIPT: &str = "local body = redis.call('GET', KEYS[1]) return body and redis.sha1hex(body) or ''";

/// Sets the key to `ARGV[2]` if the SHA-1 of its value is `ARGV[1]`, and publishes to the channel `ARGV[3]`.
///
/// This is a script because `WATCH` does not work on a multiplexed connection. Java Sentinel parses the message itself
/// as the rules, so the script publishes the whole document. If the server supports it, the script checks the
/// permission to publish before it writes: after the key is set, a denied `PUBLISH` must not report the write as failed.
const COMPARE_AND_SWAP_SCRIPT: &str = "local body = redis.call('GET', KEYS[1])
if (body and redis.sha1hex(body) or '') ~= ARGV[1] then return 0 end
if redis.acl_check_cmd and not redis.acl_check_cmd('PUBLISH', ARGV[3], '') then
  return redis.error_reply('NOPERM this user may not publish to the channel')
end
redis.call('SET', KEYS[1], ARGV[2])
redis.pcall('PUBLISH', ARGV[3], ARGV[2])
return 1";

/// One key in Redis. Its revision is the SHA-1 of the value, which the server can also compute.
#[derive(Clone, Debug)]
pub struct RedisSource {
    redis: Redis,
    key: String,
    channel: String,
}

impl Redis {
    /// Creates a source for `key`. Every message on `channel` is a notification to read the key.
    pub fn source(&self, key: &str, channel: &str) -> RedisSource {
        RedisSource { redis: self.clone(), key: key.to_owned(), channel: channel.to_owned() }
    }
}

#[async_trait]
impl ReadableDataSource for RedisSource {
    fn address(&self) -> String {
        self.redis.format_address(&self.key)
    }

    async fn read(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        self.redis.prepare_read().await.map_err(convert_error)?;
        if let Some(known_revision) = known_revision {
            // If the script fails, as it does for a user without permission to run scripts, read the whole value.
            let hash =
                self.redis.send_command::<String>(redis::cmd("EVAL").arg(HASH_SCRIPT).arg(1).arg(&self.key)).await;
            if hash.is_ok_and(|hash| hash == known_revision.as_str()) {
                return Ok(Fetched::Unchanged);
            }
        }
        let body: Option<Vec<u8>> =
            self.redis.send_command(redis::cmd("GET").arg(&self.key)).await.map_err(convert_error)?;
        let Some(body) = body else { return Ok(Fetched::Missing) };
        let revision = compute_sha1(&body);
        Ok(Fetched::Document(body.into(), revision))
    }

    async fn watch(&self) -> Result<Hints, SourceError> {
        let (mut sink, messages) = self.redis.open_pubsub().await.map_err(convert_error)?.split();
        sink.subscribe(&self.channel).await.map_err(convert_error)?;
        Ok(messages.map(drop).take_until(wait_for_ping_failure(sink)).boxed())
    }
}

async fn wait_for_ping_failure(mut sink: PubSubSink) {
    loop {
        tokio::time::sleep(PING_INTERVAL).await;
        // `Value` also accepts an error response, which an ACL user without `PING` gets on a working connection.
        if !matches!(tokio::time::timeout(PING_TIMEOUT, sink.ping::<redis::Value>()).await, Ok(Ok(_))) {
            return;
        }
    }
}

#[async_trait]
impl WritableDataSource for RedisSource {
    fn compare_and_swap(&self) -> CompareAndSwap {
        CompareAndSwap::Atomic
    }

    async fn write(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        self.redis.prepare_write().await.map_err(convert_error)?;
        let mut command = redis::cmd("EVAL");
        command
            .arg(COMPARE_AND_SWAP_SCRIPT)
            .arg(1)
            .arg(&self.key)
            .arg(expected_revision.map_or("", Revision::as_str))
            .arg(&body[..])
            .arg(&self.channel);
        let is_written: bool = self.redis.send_command(&command).await.map_err(convert_error)?;
        if is_written { Ok(compute_sha1(&body)) } else { Err(WriteError::Conflict) }
    }
}
