//! The description and other notes of a document. Java's Nacos erases those that a write does not repeat, and returns
//! them only on its HTTP port.

use std::time::Duration;

use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde_json::{Map, Value};
use tidegate_datasource_core::{Secret, SourceError};

use crate::address::ServerAddress;
use crate::client::Client;
use crate::grpc::state::Topic;
use crate::http::{HttpResponse, build_server_request, send_request};

/// The names of the notes, in the HTTP response and in a publish request alike.
const FIELD_NAMES: [&str; 4] = ["desc", "use", "effect", "schema"];
/// Leaves most of a binding's default timeout for the write if the HTTP port is firewalled.
const FETCH_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum HttpApi {
    V1,
    V3,
}

/// Returns the notes that the server lets this client read. A write does not depend on the HTTP port, so a failure
/// gives none.
pub(super) async fn fetch_metadata(client: &Client, server: &ServerAddress, topic: &Topic) -> Map<String, Value> {
    match fetch_details(client, server, topic).await {
        Ok(mut fields) => {
            fields.retain(|name, value| FIELD_NAMES.contains(&name.as_str()) && value.is_string());
            fields
        }
        Err(error) => {
            let cause = error.message();
            tracing::warn!(
                data_id = topic.name,
                "this write may erase the description, which {server} did not return: {cause}"
            );
            Map::new()
        }
    }
}

async fn fetch_details(
    client: &Client,
    server: &ServerAddress,
    topic: &Topic,
) -> Result<Map<String, Value>, SourceError> {
    let mut statuses = Vec::new();
    for api in [HttpApi::V1, HttpApi::V3] {
        let token = client.token();
        let mut response = request_details(client, server, topic, api, token.as_ref()).await?;
        // Nacos 3 can require a login for this API while it requires none for gRPC.
        let is_denied = matches!(response.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        if is_denied && client.renew_token(server, token.as_ref()).await? {
            response = request_details(client, server, topic, api, client.token().as_ref()).await?;
        }
        let mut body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let details = match api {
            HttpApi::V1 => Some(&mut body),
            HttpApi::V3 => body.get_mut("data"),
        };
        if response.status.is_success()
            && let Some(Value::Object(fields)) = details.map(Value::take)
        {
            return Ok(fields);
        }
        statuses.push(response.status.as_u16());
    }
    Err(SourceError::Unreachable(format!(
        "the HTTP statuses were {statuses:?}; check `context-path` and the permissions"
    )))
}

async fn request_details(
    client: &Client,
    server: &ServerAddress,
    topic: &Topic,
    api: HttpApi,
    token: Option<&Secret>,
) -> Result<HttpResponse, SourceError> {
    let options = &client.options;
    let group = topic.group.as_str();
    let namespace = options.namespace.as_str();
    let (path, query) = match api {
        HttpApi::V1 => ("v1/cs/configs", vec![("group", group), ("tenant", namespace), ("show", "all")]),
        HttpApi::V3 => ("v3/admin/cs/config", vec![("groupName", group), ("namespaceId", namespace)]),
    };
    let tls = options.select_http_tls(server);
    let request = build_server_request(Method::GET, server, &options.format_api_path(path), tls.as_ref())?;
    let mut request = request.timeout(FETCH_TIMEOUT).query(&query).query(&[("dataId", &topic.name)]);
    if let Some(token) = token {
        let mut value = HeaderValue::from_str(token.expose()).map_err(SourceError::from_transport_error)?;
        value.set_sensitive(true);
        request = request.header("accessToken", value);
    }
    send_request(request).await
}
