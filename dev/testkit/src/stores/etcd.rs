//! etcd, through its JSON gateway.

use std::process::Command;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::context::ServerContext;
use super::driver::Driver;
use crate::credentials::{PASSWORD, USER};

/// The key `\0` in Base64, for reads whose value is irrelevant.
const PLACEHOLDER_KEY: &str = "AA==";

pub(super) struct EtcdDriver;

#[async_trait]
impl Driver for EtcdDriver {
    fn build_command(&self, server: &ServerContext) -> Command {
        let client_url = format_url(server.port);
        let peer_url = format_url(server.peer_port);
        let nodes: Vec<_> =
            server.cluster_peer_ports.iter().map(|port| format!("n{port}={}", format_url(*port))).collect();

        let mut command = Command::new("etcd");
        command.args(["--name", &format!("n{}", server.peer_port), "--data-dir", "data"]);
        command.args(["--initial-cluster", &nodes.join(",")]);
        let mut listen_urls = client_url.clone();
        if let Some(tls_port) = server.tls_port {
            listen_urls += &format!(",https://127.0.0.1:{tls_port}");
            command.args(["--client-cert-auth", "--trusted-ca-file", "ca.pem"]);
            command.args(["--cert-file", "server.pem", "--key-file", "server.key"]);
        }
        command.args(["--listen-client-urls", &listen_urls, "--advertise-client-urls", &client_url]);
        command.args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url]);
        command.args(["--auth-token-ttl", "2", "--bcrypt-cost", "4"]);
        command
    }

    async fn put_document(&self, server: &ServerContext, key: &str, body: &str) -> Option<()> {
        let request = json!({"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(body)});
        send_authenticated_request(server, "kv/put", request).await.map(drop)
    }

    async fn get_document(&self, server: &ServerContext, key: &str) -> Option<String> {
        let request = json!({"key": BASE64_STANDARD.encode(key)});
        let response = send_authenticated_request(server, "kv/range", request).await?;
        String::from_utf8(BASE64_STANDARD.decode(response["kvs"][0]["value"].as_str()?).ok()?).ok()
    }

    async fn delete_document(&self, server: &ServerContext, key: &str) -> Option<()> {
        let request = json!({"key": BASE64_STANDARD.encode(key)});
        send_authenticated_request(server, "kv/deleterange", request).await.map(drop)
    }

    async fn check_ready(&self, server: &ServerContext) -> Option<()> {
        let response = server.http_client.get(format!("{}/health", format_url(server.port))).send().await.ok()?;
        response.text().await.ok()?.contains("true").then_some(())
    }

    async fn request_token(&self, server: &ServerContext) -> Option<String> {
        let request = json!({"name": USER, "password": PASSWORD});
        let response = send_request(server, "auth/authenticate", request, None).await?;
        response["token"].as_str().map(str::to_owned)
    }

    async fn is_token_valid(&self, server: &ServerContext, token: &str) -> bool {
        send_request(server, "kv/range", json!({"key": PLACEHOLDER_KEY}), Some(token)).await.is_some()
    }
}

/// Creates `USER` with the root role, and enables authentication.
pub(crate) async fn enable_auth(server: &ServerContext) {
    for (path, body) in [
        ("auth/user/add", json!({"name": USER, "password": PASSWORD})),
        ("auth/role/add", json!({"name": "root"})),
        ("auth/user/grant", json!({"user": USER, "role": "root"})),
        ("auth/enable", json!({})),
    ] {
        send_request(server, path, body, None).await.expect(path);
    }
}

pub(crate) async fn compact_history(server: &ServerContext) -> Option<()> {
    let response = send_authenticated_request(server, "kv/range", json!({"key": PLACEHOLDER_KEY})).await?;
    let request = json!({"revision": response["header"]["revision"], "physical": true});
    send_authenticated_request(server, "kv/compaction", request).await.map(drop)
}

fn format_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

/// Sends a request, with a new token if the server is secured.
async fn send_authenticated_request(server: &ServerContext, path: &str, body: Value) -> Option<Value> {
    let token = if server.is_secured { Some(EtcdDriver.request_token(server).await?) } else { None };
    send_request(server, path, body, token.as_deref()).await
}

async fn send_request(server: &ServerContext, path: &str, body: Value, token: Option<&str>) -> Option<Value> {
    let mut request = server.http_client.post(format!("{}/v3/{path}", format_url(server.port))).json(&body);
    if let Some(token) = token {
        request = request.header("Authorization", token);
    }
    request.send().await.ok()?.error_for_status().ok()?.json().await.ok()
}
