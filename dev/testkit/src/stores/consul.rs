//! Consul, through its HTTP API.

use std::process::Command;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use super::context::ServerContext;
use super::driver::Driver;
use crate::credentials::PASSWORD;

pub(super) struct ConsulDriver;

#[async_trait]
impl Driver for ConsulDriver {
    fn build_command(&self, server: &ServerContext) -> Command {
        let ServerContext { port, peer_port, gossip_port, .. } = server;
        let https_port = server.tls_port.map_or(-1, i32::from);
        let mut config = format!(
            "disable_update_check=true performance{{raft_multiplier=1}}
             ports{{http={port} https={https_port} server={peer_port} serf_lan={gossip_port} serf_wan=-1 dns=-1 grpc=-1}}"
        );
        if server.is_secured {
            config += &format!(
                r#" primary_datacenter="dc1" acl{{enabled=true default_policy="deny" tokens{{master="{PASSWORD}"}}}}"#
            );
        }
        if server.tls_port.is_some() {
            config += r#" ca_file="ca.pem" cert_file="server.pem" key_file="server.key" verify_incoming_https=true"#;
        }
        let mut command = Command::new("consul");
        command.args("agent -server -bootstrap -node t -bind 127.0.0.1 -client 127.0.0.1 -data-dir data".split(' '));
        // A test can add settings in an `.hcl` file in the server's directory.
        command.args(["-config-dir", ".", "-hcl"]).arg(config);
        command
    }

    async fn put_document(&self, server: &ServerContext, key: &str, body: &str) -> Option<()> {
        send_request(server, Method::PUT, &format!("kv/{key}"), body).await.map(drop)
    }

    async fn get_document(&self, server: &ServerContext, key: &str) -> Option<String> {
        send_request(server, Method::GET, &format!("kv/{key}?raw"), "").await
    }

    async fn delete_document(&self, server: &ServerContext, key: &str) -> Option<()> {
        send_request(server, Method::DELETE, &format!("kv/{key}"), "").await.map(drop)
    }
}

/// Creates a token with all permissions. Returns its secret and its accessor id.
pub(crate) async fn issue_token(server: &ServerContext) -> Option<(String, String)> {
    let request = json!({"Policies": [{"Name": "global-management"}]}).to_string();
    let response = send_request(server, Method::PUT, "acl/token", &request).await?;
    let token: Value = serde_json::from_str(&response).ok()?;
    Some((token["SecretID"].as_str()?.to_owned(), token["AccessorID"].as_str()?.to_owned()))
}

pub(crate) async fn revoke_token(server: &ServerContext, accessor_id: &str) -> Option<()> {
    send_request(server, Method::DELETE, &format!("acl/token/{accessor_id}"), "").await.map(drop)
}

async fn send_request(server: &ServerContext, method: Method, path: &str, body: &str) -> Option<String> {
    let url = format!("http://127.0.0.1:{}/v1/{path}", server.port);
    let mut request = server.http_client.request(method, url).body(body.to_owned());
    if server.is_secured {
        request = request.header("X-Consul-Token", PASSWORD);
    }
    request.send().await.ok()?.error_for_status().ok()?.text().await.ok()
}
