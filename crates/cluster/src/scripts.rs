//! The interface to the Redis client, which the application provides.

use std::sync::Arc;

/// A Redis or Valkey client that runs Lua scripts.
///
/// An implementation needs no timeouts or retries: the future of a request that takes too long is dropped.
pub trait ScriptRunner {
    /// Runs `script` with `keys` as `KEYS` and `args` as `ARGV`, and returns its list of integers.
    ///
    /// # Errors
    ///
    /// Returns a message if the request or the script fails. The message appears in the log and in the status, so it
    /// must contain no secret.
    fn run_script(
        &self,
        script: &'static str,
        keys: &[Arc<str>],
        args: &[i64],
    ) -> impl Future<Output = Result<Vec<i64>, String>> + Send;
}
