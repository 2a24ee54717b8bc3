//! The HTTP API of each kind of Nacos server.

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::launch::{IDENTITY_HEADER, NACOS_USER, NacosKind};
use crate::credentials::PASSWORD;
use crate::stores::context::ServerContext;

/// The HTTP API of a running Nacos server. A key is a data id in the group `G`, or `DATA_ID@NAMESPACE`.
///
/// A method returns `None` if its request fails.
#[derive(Debug)]
pub struct NacosApi<'a> {
    server: &'a ServerContext,
    kind: NacosKind,
}

impl<'a> NacosApi<'a> {
    pub(crate) fn new(server: &'a ServerContext) -> Self {
        Self { server, kind: NacosKind::detect() }
    }

    /// Writes `content` with the further form `fields`, and waits until clients can read it.
    pub async fn publish(&self, key: &str, content: &str, fields: &[(&str, &str)]) -> Option<()> {
        let form = [&[("content", content)], fields].concat();
        send_request(self.build_config_request(Method::POST, key).await?.form(&form)).await?;
        self.wait_until_visible(key, Some(content)).await
    }

    /// Starts a beta release of `content` for the clients on this machine.
    pub async fn start_beta(&self, key: &str, content: &str) -> Option<()> {
        let request = self.build_config_request(Method::POST, key).await?.header("betaIps", "127.0.0.1");
        send_request(request.form(&[("content", content)])).await.map(drop)
    }

    /// Ends the beta release of `key`.
    pub async fn stop_beta(&self, key: &str) -> Option<()> {
        let path = self.select_path("v1/cs/configs?beta=true", "v3/admin/cs/config/beta");
        send_request(self.build_key_request(Method::DELETE, path, key).await?).await.map(drop)
    }

    /// Reads the database row of `key`, with its description. Only Java's Nacos has this API.
    pub async fn read_details(&self, key: &str) -> Option<Value> {
        let path = self.select_path("v1/cs/configs?show=all", "v3/admin/cs/config");
        self.read_json(self.build_key_request(Method::GET, path, key).await?).await
    }

    /// Reads the newest history record of `key`, with its author. Only Java's Nacos has this API.
    pub async fn read_last_history_record(&self, key: &str) -> Option<Value> {
        let path = self.select_path("v1/cs/history?search=accurate", "v3/admin/cs/history/list");
        let request = self.build_key_request(Method::GET, path, key).await?;
        let mut page = self.read_json(request.query(&[("pageNo", 1), ("pageSize", 1)])).await?;
        Some(page["pageItems"].get_mut(0)?.take())
    }

    /// Takes an instance of `service` in the default group offline, as the Nacos console does.
    pub async fn disable_instance(&self, service: &str, host: &str, port: u16) -> Option<()> {
        let request =
            self.build_request(Method::PUT, self.select_path("v1/ns/instance", "v3/admin/ns/instance")).await?;
        let query = [("serviceName", service), ("ip", host), ("port", &port.to_string()), ("enabled", "false")];
        send_request(request.query(&query)).await.map(drop)
    }

    /// Reads `key` from the cache that clients read from.
    pub(super) async fn read(&self, key: &str) -> Option<String> {
        if self.kind != NacosKind::Java3 {
            return send_request(self.build_config_request(Method::GET, key).await?).await;
        }
        let data = self.read_json(self.build_key_request(Method::GET, "v3/client/cs/config", key).await?).await?;
        data["content"].as_str().map(str::to_owned)
    }

    pub(super) async fn delete(&self, key: &str) -> Option<()> {
        send_request(self.build_config_request(Method::DELETE, key).await?).await?;
        self.wait_until_visible(key, None).await
    }

    /// Sets the administrator's password. Java's Nacos starts without one, and rejects a second attempt.
    pub(super) async fn create_administrator(&self) {
        let request =
            self.build_anonymous_request(Method::POST, self.select_path("v1/auth/users/admin", "v3/auth/user/admin"));
        send_request(request.form(&[("password", PASSWORD)])).await;
    }

    pub(super) async fn log_in(&self) -> Option<String> {
        let request =
            self.build_anonymous_request(Method::POST, self.select_path("v1/auth/login", "v3/auth/user/login"));
        let response = send_request(request.form(&[("username", NACOS_USER), ("password", PASSWORD)])).await?;
        serde_json::from_str::<Value>(&response).ok()?["accessToken"].as_str().map(str::to_owned)
    }

    pub(super) async fn is_token_valid(&self, token: &str) -> bool {
        let request =
            self.build_anonymous_request(Method::GET, self.select_path("v1/cs/configs", "v3/client/cs/config"));
        let query = [("dataId", "ready"), ("group", "G"), ("groupName", "G"), ("accessToken", token)];
        request.query(&query).send().await.unwrap().status().is_success()
    }

    /// Every server acknowledges a write before it is visible to reads.
    async fn wait_until_visible(&self, key: &str, expected_content: Option<&str>) -> Option<()> {
        for _ in 0..200 {
            if self.read(key).await.as_deref() == expected_content {
                return Some(());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        None
    }

    fn select_path(&self, v1_path: &'static str, v3_path: &'static str) -> &'static str {
        if self.kind == NacosKind::Java3 { v3_path } else { v1_path }
    }

    async fn read_json(&self, request: RequestBuilder) -> Option<Value> {
        let mut response: Value = serde_json::from_str(&send_request(request).await?).ok()?;
        if self.kind == NacosKind::Java3 { response.get_mut("data").map(Value::take) } else { Some(response) }
    }

    async fn build_config_request(&self, method: Method, key: &str) -> Option<RequestBuilder> {
        self.build_key_request(method, self.select_path("v1/cs/configs", "v3/admin/cs/config"), key).await
    }

    async fn build_key_request(&self, method: Method, path: &str, key: &str) -> Option<RequestBuilder> {
        let (data_id, namespace) = key.split_once('@').unwrap_or((key, ""));
        let query = match self.kind {
            NacosKind::Java3 => [("dataId", data_id), ("groupName", "G"), ("namespaceId", namespace)],
            _ => [("dataId", data_id), ("group", "G"), ("tenant", namespace)],
        };
        Some(self.build_request(method, path).await?.query(&query))
    }

    async fn build_request(&self, method: Method, path: &str) -> Option<RequestBuilder> {
        let request = self.build_anonymous_request(method, path);
        if self.kind == NacosKind::RNacos && self.server.is_secured {
            return Some(request.query(&[("accessToken", self.log_in().await?)]));
        }
        Some(request.header(IDENTITY_HEADER.0, IDENTITY_HEADER.1))
    }

    fn build_anonymous_request(&self, method: Method, path: &str) -> RequestBuilder {
        self.server.http_client.request(method, format!("http://127.0.0.1:{}/nacos/{path}", self.server.port))
    }
}

async fn send_request(request: RequestBuilder) -> Option<String> {
    request.send().await.ok()?.error_for_status().ok()?.text().await.ok()
}
