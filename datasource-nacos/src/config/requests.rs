//! The requests of the config module.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tidegate_datasource_core::{Revision, SourceError};

use crate::client::{Call, Client};
use crate::config::content::compute_revision;
use crate::grpc::message::{CODE_BAD_REQUEST, CODE_NOT_FOUND};
use crate::grpc::session::{Module, Session};
use crate::grpc::state::Topic;

/// Retries of a query while the server is writing the document to its cache.
const MAX_BUSY_RETRIES: u32 = 5;
const BUSY_RETRY_DELAY: Duration = Duration::from_millis(10);

/// A document as the server returns it to this client.
pub(super) struct Document {
    pub(super) content: String,
    pub(super) revision: Revision,
    /// Names the gray release that the content belongs to, if it is not the formal content.
    pub(super) gray_release: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueryResponse {
    content: String,
    md5: Option<String>,
    #[serde(alias = "isBeta")]
    beta: Option<bool>,
    tag: Option<String>,
    encrypted_data_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListenResponse {
    changed_configs: Option<Vec<IgnoredAny>>,
}

impl QueryResponse {
    fn into_document(self) -> Result<Document, SourceError> {
        if self.encrypted_data_key.is_some_and(|key| !key.is_empty()) {
            return Err(SourceError::Denied(
                "Nacos's encryption plugin has encrypted the document; use a data-id without `cipher-`".to_owned(),
            ));
        }
        let gray_release = match (self.beta, self.tag) {
            (Some(true), _) => Some("beta".to_owned()),
            (_, Some(tag)) if !tag.is_empty() => Some(format!("tag {tag:.64}")),
            _ => None,
        };
        // The server compares with its stored MD5, which differs from the content's after an edit in the database.
        let revision = match self.md5 {
            Some(md5) if md5.len() == 32 => Revision::new(md5),
            _ => compute_revision(&self.content),
        };
        Ok(Document { content: self.content, revision, gray_release })
    }
}

/// Reads a document on `session`, or on the shared session if that is `None`.
pub(super) async fn query_document(
    client: &Client,
    session: Option<&Session>,
    topic: &Topic,
) -> Result<Option<Document>, SourceError> {
    let call = build_call(topic, "ConfigQueryRequest", "ConfigQueryResponse", build_document_key(client, topic));
    let mut retry_count = 0;
    loop {
        let result = match session {
            Some(session) => client.query_on::<QueryResponse>(session, &call).await?,
            None => client.query(&call).await?,
        };
        let error = match result {
            Ok(response) => return response.into_document().map(Some),
            Err(error) if error.code == CODE_NOT_FOUND => return Ok(None),
            Err(error) => error,
        };
        let is_busy = error.code == CODE_BAD_REQUEST && !error.is_invalid_parameter();
        if !is_busy || retry_count == MAX_BUSY_RETRIES {
            return Err(error.into());
        }
        tokio::time::sleep(BUSY_RETRY_DELAY * (1 << retry_count)).await;
        retry_count += 1;
    }
}

/// Subscribes `session` to a document, and returns whether its revision is still `known`. `None` means absent.
pub(super) async fn listen_to_document(
    client: &Client,
    session: &Session,
    topic: &Topic,
    known: Option<&Revision>,
) -> Result<bool, SourceError> {
    let mut context = build_document_key(client, topic);
    context["md5"] = known.map_or("", Revision::as_str).into();
    let body = json!({"listen": true, "configListenContexts": [context]});
    let call = build_call(topic, "ConfigBatchListenRequest", "ConfigChangeBatchListenResponse", body);
    let response: ListenResponse = client.query_on(session, &call).await??;
    Ok(response.changed_configs.is_none_or(|changed| changed.is_empty()))
}

pub(super) fn build_document_key(client: &Client, topic: &Topic) -> Value {
    json!({"dataId": topic.name, "group": topic.group, "tenant": client.options.namespace})
}

pub(super) fn build_call<'a>(
    topic: &'a Topic,
    request_type: &'static str,
    response_type: &'static str,
    body: Value,
) -> Call<'a> {
    Call { module: Module::Config, topic, request_type, response_type, body }
}
