//! Redis, as a master, a replica or a sentinel.

use std::process::Command;

use async_trait::async_trait;
use redis::{FromRedisValue, Pipeline, pipe};

use super::context::{RedisRole, ServerContext};
use super::driver::Driver;
use crate::credentials::PASSWORD;

pub(super) struct RedisDriver;

#[async_trait]
impl Driver for RedisDriver {
    fn build_command(&self, server: &ServerContext) -> Command {
        std::fs::write(server.directory.path().join("redis.conf"), format_config(server)).unwrap();
        let mut command = Command::new("redis-server");
        command.arg("redis.conf");
        if let Some(RedisRole::SentinelOf(_)) = server.redis_role {
            command.arg("--sentinel");
        }
        command
    }

    /// Sets and publishes in one transaction, as Java Sentinel's documentation requires of writers.
    async fn put_document(&self, server: &ServerContext, key: &str, body: &str) -> Option<()> {
        run_pipeline(server, pipe().atomic().set(key, body).publish(key, body)).await
    }

    async fn get_document(&self, server: &ServerContext, key: &str) -> Option<String> {
        let (body,): (Option<String>,) = run_pipeline(server, pipe().get(key)).await?;
        body
    }

    async fn delete_document(&self, server: &ServerContext, key: &str) -> Option<()> {
        run_pipeline(server, pipe().del(key)).await
    }

    async fn check_ready(&self, server: &ServerContext) -> Option<()> {
        let expected_field = match server.redis_role {
            None => "loading:0",
            Some(RedisRole::ReplicaOf(_)) => "master_link_status:up",
            Some(RedisRole::SentinelOf(_)) => "slaves=1",
        };
        let (info,): (String,) = run_pipeline(server, pipe().cmd("INFO")).await?;
        info.contains(expected_field).then_some(())
    }
}

fn format_config(server: &ServerContext) -> String {
    let mut config = format!("bind 127.0.0.1\nport {}\n", server.port);
    match server.redis_role {
        None => config += "save ''\nappendonly yes\nrepl-diskless-sync-delay 0\n",
        Some(RedisRole::ReplicaOf(master_port)) => config += &format!("replicaof 127.0.0.1 {master_port}\n"),
        Some(RedisRole::SentinelOf(master_port)) => {
            config += &format!("sentinel monitor rules 127.0.0.1 {master_port} 1\n");
            config += "sentinel down-after-milliseconds rules 1000\nsentinel failover-timeout rules 2000\n";
        }
    }
    if server.is_secured {
        config += &format!("requirepass {PASSWORD}\n");
    }
    if let Some(tls_port) = server.tls_port {
        config += &format!("tls-port {tls_port}\n");
        config += "tls-ca-cert-file ca.pem\ntls-cert-file server.pem\ntls-key-file server.key\n";
    }
    config
}

async fn run_pipeline<T: FromRedisValue>(server: &ServerContext, pipeline: &Pipeline) -> Option<T> {
    let user_info = if server.is_secured { format!(":{PASSWORD}@") } else { String::new() };
    let client = redis::Client::open(format!("redis://{user_info}127.0.0.1:{}", server.port)).ok()?;
    let mut connection = client.get_multiplexed_async_connection().await.ok()?;
    pipeline.query_async(&mut connection).await.ok()
}
