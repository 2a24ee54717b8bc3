//! The HTTP handler of the command port. The path names the command, and the query and the form hold its parameters.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tidegate_datasource_core::{MAX_BYTES, run_blocking};
use tidegate_engine::Reporter;
use tidegate_rules::RuleType;

use super::parameters::Parameters;
use super::session::{CLIENT_VERSION, DashboardSession};
use super::{edits, statistics};

/// Form encoding makes a list of rules up to twice as long.
const MAX_BODY_BYTES: usize = 2 * MAX_BYTES;
/// The response to `getClusterMode`: the instance is neither a token server nor a token client.
const CLUSTER_MODE_RESPONSE: &str = r#"{"mode":-1,"lastModified":0,"clientAvailable":false,"serverAvailable":false}"#;

enum Command {
    GetRules(RuleType),
    SetRules(RuleType),
    /// Holds the function that renders the response.
    GetStatistics(fn(&Reporter, &Parameters) -> String),
    GetVersion,
    GetClusterMode,
}

struct CommandError {
    status: StatusCode,
    message: String,
}

impl CommandError {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl IntoResponse for CommandError {
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
    }
}

pub(super) fn build_command_router(session: Arc<DashboardSession>) -> Router {
    Router::new().fallback(handle_request).with_state(session)
}

async fn handle_request(
    State(session): State<Arc<DashboardSession>>,
    ConnectInfo(peer_address): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let result = execute_command(session, peer_address.ip().to_canonical(), request).await;
    // Like Java Sentinel, close the connection after each response, so that no connection outlives the listener.
    ([(header::CONNECTION, "close")], result).into_response()
}

async fn execute_command(
    session: Arc<DashboardSession>,
    peer: IpAddr,
    request: Request,
) -> Result<String, CommandError> {
    let (head, body) = request.into_parts();
    if let Err(reason) = session.allowlist.authorize_request(peer, &head.headers) {
        return Err(CommandError::new(StatusCode::FORBIDDEN, reason));
    }
    session.admin.update_dashboard_status(|status| status.last_command = Some(SystemTime::now()));

    let mut parameters = read_parameters(&head, body).await?;
    match parse_command(head.uri.path().trim_start_matches('/'), &parameters)? {
        Command::GetRules(rule_type) => Ok(edits::serve_rules(&session, peer, rule_type).await),
        Command::SetRules(_) if head.method != Method::POST => {
            Err(CommandError::new(StatusCode::METHOD_NOT_ALLOWED, "an edit must be a POST request"))
        }
        Command::SetRules(rule_type) => {
            let rules_json = parameters.take_text("data").unwrap_or_default();
            // A separate task completes and records the edit even if the dashboard closes the connection.
            let task = tokio::spawn(async move { edits::handle_edit(&session, peer, rule_type, rules_json).await });
            match task.await {
                Ok(Ok(())) => Ok("success".to_owned()),
                Ok(Err(reason)) => Err(CommandError::bad_request(reason)),
                Err(join_error) => Err(CommandError::bad_request(join_error.to_string())),
            }
        }
        Command::GetStatistics(render_response) => {
            Ok(run_blocking(move || render_response(&session.admin.reporter, &parameters)).await)
        }
        Command::GetVersion => Ok(CLIENT_VERSION.to_owned()),
        Command::GetClusterMode => Ok(CLUSTER_MODE_RESPONSE.to_owned()),
    }
}

async fn read_parameters(head: &Parts, body: Body) -> Result<Parameters, CommandError> {
    let Ok(body) = axum::body::to_bytes(body, MAX_BODY_BYTES).await else {
        return Err(CommandError::new(StatusCode::PAYLOAD_TOO_LARGE, "the request body is too large"));
    };
    let is_form = head
        .headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|content_type| content_type.as_bytes().starts_with(b"application/x-www-form-urlencoded"));
    if head.method == Method::POST && !is_form {
        return Err(CommandError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "a POST request must be form-encoded"));
    }
    let uri = head.uri.clone();
    Ok(run_blocking(move || Parameters::decode(uri.query().unwrap_or_default(), &body)).await)
}

fn parse_command(name: &str, parameters: &Parameters) -> Result<Command, CommandError> {
    match name {
        "getRules" => parse_rule_type(parameters).map(Command::GetRules),
        "setRules" => parse_rule_type(parameters).map(Command::SetRules),
        "getParamFlowRules" => Ok(Command::GetRules(RuleType::ParamFlow)),
        "setParamFlowRules" => Ok(Command::SetRules(RuleType::ParamFlow)),
        "gateway/getRules" => Ok(Command::GetRules(RuleType::GwFlow)),
        "gateway/updateRules" => Ok(Command::SetRules(RuleType::GwFlow)),
        "gateway/getApiDefinitions" => Ok(Command::GetRules(RuleType::GwApiGroup)),
        "gateway/updateApiDefinitions" => Ok(Command::SetRules(RuleType::GwApiGroup)),
        "metric" => Ok(Command::GetStatistics(statistics::render_metric_lines)),
        "jsonTree" => Ok(Command::GetStatistics(statistics::render_resource_tree)),
        "clusterNode" => Ok(Command::GetStatistics(statistics::render_resource_list)),
        "version" => Ok(Command::GetVersion),
        "getClusterMode" => Ok(Command::GetClusterMode),
        _ if name == "setClusterMode" || name.starts_with("cluster/") => {
            Err(CommandError::bad_request("this instance cannot be a token server or a token client"))
        }
        _ => Err(CommandError::bad_request(format!("Unknown command `{name}`"))),
    }
}

/// Parses the `type` parameter of `getRules` and `setRules`. The other rule types have separate commands.
fn parse_rule_type(parameters: &Parameters) -> Result<RuleType, CommandError> {
    match parameters.get_text("type").map(str::parse) {
        Some(Ok(rule_type @ (RuleType::Flow | RuleType::Degrade | RuleType::System | RuleType::Authority))) => {
            Ok(rule_type)
        }
        _ => Err(CommandError::bad_request("invalid type")),
    }
}
