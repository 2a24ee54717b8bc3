//! Runs Lua scripts by their SHA-1.

use redis::Cmd;
use sha1::{Digest, Sha1};
use tidegate_datasource_core::{Revision, SourceError};

use crate::client::Redis;
use crate::error::{convert_error, is_missing_script};

impl Redis {
    /// Runs the Lua `script` with `keys` and `args`, and returns its list of integers. The text of the script is sent
    /// only if the server has not cached it.
    ///
    /// This method has no timeout. Dropping the future discards the shared connection, and the server may still run the
    /// script.
    ///
    /// # Errors
    ///
    /// Returns [`SourceError::Denied`] if Redis denies the command, and [`SourceError::Unreachable`] if Redis is
    /// unreachable, the script fails, or its result is not a list of integers.
    pub async fn eval(&self, script: &str, keys: &[impl AsRef<str>], args: &[i64]) -> Result<Vec<i64>, SourceError> {
        let script_hash = compute_sha1(script.as_bytes());
        let result = match self.send_command(&build_command("EVALSHA", script_hash.as_str(), keys, args)).await {
            Err(error) if is_missing_script(&error) => {
                self.send_command(&build_command("EVAL", script, keys, args)).await
            }
            result => result,
        };
        result.map_err(convert_error)
    }
}

fn build_command(name: &str, script_or_hash: &str, keys: &[impl AsRef<str>], args: &[i64]) -> Cmd {
    let mut command = redis::cmd(name);
    command.arg(script_or_hash).arg(keys.len());
    for key in keys {
        command.arg(key.as_ref());
    }
    command.arg(args);
    command
}

/// Returns the SHA-1 of `content` in hexadecimal, as `EVALSHA` and `redis.sha1hex` represent it.
pub(crate) fn compute_sha1(content: &[u8]) -> Revision {
    Revision::from_digest(&Sha1::digest(content))
}
