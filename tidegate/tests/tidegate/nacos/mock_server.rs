//! A mock of Java's Nacos. Its messages are recordings of real servers, with the document's fields replaced.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Response, StatusCode, Uri};
use axum::routing::post;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full};
use md5::{Digest, Md5};
use prost::Message;
use serde_json::{Value, json};
use tidegate::Binding;
use tidegate::source::suite::Fixture;
use tidegate::source::{Revision, async_trait};
use tokio::sync::broadcast;

use crate::fixture::{parse_binding, spawn_server};

pub(super) const RECORDED_VERSIONS: [&str; 2] = ["2.5.5", "3.3.2"];

#[derive(Message)]
struct Payload {
    #[prost(message, required, tag = "2")]
    metadata: Metadata,
    #[prost(message, required, tag = "3")]
    body: Any,
}

#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "3")]
    message_type: String,
    #[prost(map = "string, string", tag = "7")]
    headers: HashMap<String, String>,
}

#[derive(Message)]
struct Any {
    #[prost(bytes, tag = "2")]
    json: Vec<u8>,
}

#[derive(Clone, Debug)]
pub(super) struct ReceivedRequest {
    pub(super) message_type: String,
    pub(super) headers: HashMap<String, String>,
    pub(super) body: Value,
}

pub(super) struct MockState {
    pub(super) recordings: Value,
    pushes: broadcast::Sender<Bytes>,
    pub(super) documents: HashMap<String, String>,
    pub(super) requests: Vec<ReceivedRequest>,
    pub(super) stream_count: usize,
    /// gRPC frames that replace the responses to the next queries.
    pub(super) query_responses: VecDeque<Bytes>,
    /// Another writer's content, which is stored between a client's read and its write.
    pub(super) concurrent_write: Option<String>,
    /// Whether a write is acknowledged but not stored if its MD5 does not match, as on Derby up to Nacos 2.3.1.
    pub(super) hides_conflicts: bool,
    /// Whether every write is acknowledged but not stored.
    pub(super) discards_writes: bool,
    /// The token without which requests are denied.
    pub(super) required_token: Option<String>,
    /// The one path that accepts a login, and the token that it returns.
    pub(super) login: Option<(&'static str, String)>,
    pub(super) login_count: usize,
}

#[derive(Clone)]
pub(super) struct MockNacos {
    pub(super) port: u16,
    state: Arc<Mutex<MockState>>,
}

impl MockNacos {
    /// Serves gRPC and HTTP on one port.
    pub(super) async fn start(version: &str) -> Self {
        let path = format!("{}/tests/data/nacos/{version}.json", env!("CARGO_MANIFEST_DIR"));
        let state = Arc::new(Mutex::new(MockState {
            recordings: serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap(),
            pushes: broadcast::channel(1024).0,
            documents: HashMap::new(),
            requests: Vec::new(),
            stream_count: 0,
            query_responses: VecDeque::new(),
            concurrent_write: None,
            hides_conflicts: false,
            discards_writes: false,
            required_token: None,
            login: None,
            login_count: 0,
        }));
        let router = Router::new()
            .route("/Request/request", post(handle_request))
            .route("/BiRequestStream/requestBiStream", post(handle_stream))
            .route("/nacos/{version}/auth/{users}/login", post(handle_login));
        Self { port: spawn_server(router.with_state(Arc::clone(&state))).await, state }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, MockState> {
        self.state.lock().unwrap()
    }

    pub(super) fn create_binding(&self, data_id: &str, extra_keys: &str) -> Binding {
        let keys = format!("grpc-port-offset: 0, {extra_keys}");
        parse_binding(&tidegate_testkit::Store::Nacos.format_settings(self.port, data_id, &keys))
    }
}

#[async_trait]
impl Fixture for MockNacos {
    fn binding(&self, key: &str) -> Binding {
        self.create_binding(key, "")
    }

    async fn put(&self, key: &str, body: &str) {
        self.lock().store_document(key, body);
    }

    async fn delete(&self, key: &str) {
        let mut state = self.lock();
        state.documents.remove(key);
        state.push_change(key);
    }
}

impl MockState {
    /// Encodes the recording `name`, with `fields` replacing those of its body. A null removes a field.
    pub(super) fn encode_recording(&self, name: &str, fields: Value) -> Bytes {
        let recording = &self.recordings[name];
        let mut body = recording["body"].as_object().unwrap_or_else(|| panic!("{name} is not recorded")).clone();
        body.extend(fields.as_object().unwrap().clone());
        body.retain(|_, value| !value.is_null());
        encode_message(recording["type"].as_str().unwrap(), Value::from(body).to_string().as_bytes())
    }

    pub(super) fn push_frame(&self, frame: Bytes) {
        let _ = self.pushes.send(frame);
    }

    pub(super) fn find_requests(&self, message_type: &str) -> Vec<ReceivedRequest> {
        self.requests.iter().filter(|request| request.message_type == message_type).cloned().collect()
    }

    fn push_change(&self, data_id: &str) {
        self.push_frame(self.encode_recording("config_push", json!({"dataId": data_id})));
    }

    fn store_document(&mut self, data_id: &str, content: &str) {
        self.documents.insert(data_id.to_owned(), content.to_owned());
        self.push_change(data_id);
    }

    fn respond(&mut self, request: &ReceivedRequest) -> Bytes {
        let body = &request.body;
        let is_denied =
            self.required_token.is_some() && request.headers.get("accessToken") != self.required_token.as_ref();
        let name = match request.message_type.as_str() {
            "ServerCheckRequest" => "server_check",
            "HealthCheckRequest" => "health_check",
            _ if is_denied => "query_denied",
            "ConfigQueryRequest" => return self.respond_to_query(body["dataId"].as_str().unwrap()),
            "ConfigPublishRequest" => self.apply_publish(body),
            "ConfigBatchListenRequest" => {
                let context = &body["configListenContexts"][0];
                let content = self.documents.get(context["dataId"].as_str().unwrap());
                let md5 = content.map(|content| compute_md5(content)).unwrap_or_default();
                if context["md5"] == md5 { "listen_unchanged" } else { "listen_changed" }
            }
            "InstanceRequest" => "register",
            "ServiceQueryRequest" => "service_query",
            "SubscribeServiceRequest" => "subscribe",
            other => panic!("unexpected request {other}"),
        };
        self.encode_recording(name, json!({}))
    }

    fn respond_to_query(&mut self, data_id: &str) -> Bytes {
        if let Some(frame) = self.query_responses.pop_front() {
            return frame;
        }
        match self.documents.get(data_id) {
            Some(content) => {
                self.encode_recording("query_found", json!({"content": content, "md5": compute_md5(content)}))
            }
            None => self.encode_recording("query_missing", json!({})),
        }
    }

    /// Returns the name of the response's recording.
    fn apply_publish(&mut self, body: &Value) -> &'static str {
        let data_id = body["dataId"].as_str().unwrap();
        if let Some(content) = self.concurrent_write.take() {
            self.store_document(data_id, &content);
        }
        // As in Java, an absent document is created whatever the MD5.
        let is_match = self.documents.get(data_id).is_none_or(|content| body["casMd5"] == compute_md5(content));
        if is_match && !self.discards_writes {
            self.store_document(data_id, body["content"].as_str().unwrap());
        }
        if is_match || self.hides_conflicts { "publish_stored" } else { "publish_conflict" }
    }
}

fn compute_md5(content: &str) -> String {
    Revision::from_digest(&Md5::digest(content)).to_string()
}

pub(super) fn encode_message(message_type: &str, json: &[u8]) -> Bytes {
    let metadata = Metadata { message_type: message_type.to_owned(), headers: HashMap::new() };
    encode_frame(&Payload { metadata, body: Any { json: json.to_vec() } }.encode_to_vec())
}

pub(super) fn encode_frame(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

fn build_grpc_response(body: Body) -> Response<Body> {
    Response::builder().header("content-type", "application/grpc").body(body).unwrap()
}

async fn handle_request(State(state): State<Arc<Mutex<MockState>>>, frame: Bytes) -> Response<Body> {
    let Payload { metadata, body } = Payload::decode(&frame[5..]).unwrap();
    let body = serde_json::from_slice(&body.json).unwrap();
    let request = ReceivedRequest { message_type: metadata.message_type, headers: metadata.headers, body };
    let mut state = state.lock().unwrap();
    let response = state.respond(&request);
    state.requests.push(request);
    let trailers = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
    let trailers = std::future::ready(Some(Ok::<_, Infallible>(trailers)));
    build_grpc_response(Body::new(Full::new(response).with_trailers(trailers)))
}

async fn handle_stream(State(state): State<Arc<Mutex<MockState>>>, acks: Body) -> Response<Body> {
    let mut state = state.lock().unwrap();
    state.stream_count += 1;
    tokio::spawn(acks.into_data_stream().take_while(|frame| std::future::ready(frame.is_ok())).count());
    let setup_ack = state.encode_recording("setup_ack", json!({}));
    let pushes = stream::unfold(state.pushes.subscribe(), async |mut pushes| Some((pushes.recv().await.ok()?, pushes)));
    build_grpc_response(Body::from_stream(stream::iter([setup_ack]).chain(pushes).map(Ok::<_, Infallible>)))
}

async fn handle_login(State(state): State<Arc<Mutex<MockState>>>, uri: Uri) -> (StatusCode, String) {
    let mut state = state.lock().unwrap();
    match state.login.clone() {
        Some((path, token)) if uri.path() == path => {
            state.login_count += 1;
            (StatusCode::OK, json!({"accessToken": token, "tokenTtl": 18000}).to_string())
        }
        // Some versions respond to an unknown path as they do to an unknown user.
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "caused: User nacos not found;".to_owned()),
    }
}
