use std::process::Command;

use async_trait::async_trait;

use super::context::ServerContext;

/// The launch command and the native API of one store. A method returns `None` if its request fails.
#[async_trait]
pub(crate) trait Driver: Sync {
    /// Builds the command that starts the server. The command runs in the server's directory.
    fn build_command(&self, server: &ServerContext) -> Command;

    async fn put_document(&self, server: &ServerContext, key: &str, body: &str) -> Option<()>;

    async fn get_document(&self, server: &ServerContext, key: &str) -> Option<String>;

    async fn delete_document(&self, server: &ServerContext, key: &str) -> Option<()>;

    /// Returns `Some` if the server is ready to serve requests.
    async fn check_ready(&self, server: &ServerContext) -> Option<()> {
        self.put_document(server, "ready", "1").await
    }

    /// Logs in and returns a new token. Only stores whose login tokens expire implement this method.
    async fn request_token(&self, _server: &ServerContext) -> Option<String> {
        None
    }

    /// Returns whether the server accepts a `token` from `request_token`.
    async fn is_token_valid(&self, _server: &ServerContext, _token: &str) -> bool {
        false
    }
}
