//! Nacos as a store of documents.

use std::fs;
use std::process::Command;

use async_trait::async_trait;

use super::api::NacosApi;
use super::launch::{self, NacosKind};
use crate::stores::context::ServerContext;
use crate::stores::driver::Driver;

pub(crate) struct NacosDriver;

#[async_trait]
impl Driver for NacosDriver {
    fn build_command(&self, server: &ServerContext) -> Command {
        launch::build_command(server)
    }

    async fn put_document(&self, server: &ServerContext, key: &str, body: &str) -> Option<()> {
        NacosApi::new(server).publish(key, body, &[]).await
    }

    async fn get_document(&self, server: &ServerContext, key: &str) -> Option<String> {
        NacosApi::new(server).read(key).await
    }

    async fn delete_document(&self, server: &ServerContext, key: &str) -> Option<()> {
        NacosApi::new(server).delete(key).await
    }

    async fn check_ready(&self, server: &ServerContext) -> Option<()> {
        let is_java = NacosKind::detect() != NacosKind::RNacos;
        // Java's Nacos serves HTTP before it accepts gRPC clients.
        if is_java && !fs::read_to_string(server.directory.path().join("log")).ok()?.contains("started successfully") {
            return None;
        }
        self.put_document(server, "ready", "1").await?;
        if is_java && server.is_secured {
            let api = NacosApi::new(server);
            api.create_administrator().await;
            api.log_in().await?;
        }
        Some(())
    }

    async fn request_token(&self, server: &ServerContext) -> Option<String> {
        NacosApi::new(server).log_in().await
    }

    async fn is_token_valid(&self, server: &ServerContext, token: &str) -> bool {
        NacosApi::new(server).is_token_valid(token).await
    }
}
