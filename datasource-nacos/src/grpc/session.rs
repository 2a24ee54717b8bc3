//! A connection that the server has registered. Subscriptions and ephemeral instances last as long as it does.

use std::collections::HashSet;
use std::convert::Infallible;
use std::mem::DropGuard;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hyper::rt::Executor;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tidegate_datasource_core::SourceError;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::address::ServerAddress;
use crate::grpc::connection::{Connection, TaskScope};
use crate::grpc::message::{CODE_UNREGISTERED, Payload, ServerError};
use crate::grpc::push::serve_pushes;
use crate::grpc::state::SessionState;
use crate::options::Options;

/// A connection is checked after this long without a frame. An HTTP/2 ping would be smaller than a health check, but
/// Java's Nacos closes a connection that pings more often than every five minutes.
const HEALTH_CHECK_INTERVAL: Duration = Duration::from_millis(1500);
/// How long to wait for the setup acknowledgement before asking whether the connection is registered.
const SETUP_ACK_TIMEOUT: Duration = Duration::from_millis(200);
const REGISTRATION_RETRY_DELAY: Duration = Duration::from_millis(5);

/// The server keeps naming state only for connections that are labelled `naming`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Module {
    Config,
    Naming,
}

impl Module {
    fn label(self) -> &'static str {
        match self {
            Self::Config => "config",
            Self::Naming => "naming",
        }
    }

    /// Replacing a config session costs one read for each document, so a dead one is detected within 3 seconds.
    /// Replacing a naming session deregisters its instances, so that one tolerates a longer stall.
    fn health_check_timeout(self) -> Duration {
        match self {
            Self::Config => Duration::from_secs(1),
            Self::Naming => Duration::from_secs(3),
        }
    }
}

/// A request, and the type of its response.
pub(crate) struct Request {
    pub(crate) payload: Payload,
    pub(crate) response_type: &'static str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ServerCheck {
    connection_id: String,
    #[serde(default)]
    support_ability_negotiation: bool,
}

/// Dropping it closes the connection.
pub(crate) struct Session {
    connection: Connection,
    pub(crate) state: Arc<SessionState>,
    pub(crate) server: ServerAddress,
    /// Whether the server is Alibaba's, which enforces the MD5 of a write. r-nacos ignores it.
    pub(crate) is_java_server: bool,
    /// Whether the server has rejected a write for its MD5, which shows that it reports such conflicts.
    pub(crate) has_reported_conflict: AtomicBool,
    /// The registration requests that this session has made and not undone, as JSON.
    pub(crate) registrations: Mutex<HashSet<String>>,
    _scope: TaskScope,
}

impl Session {
    pub(crate) async fn open(options: &Options, server: ServerAddress, module: Module) -> Result<Self, SourceError> {
        let scope = TaskScope::default();
        let connection = Connection::open(options, &server, &scope).await?;
        let response = connection.send_request(Payload::new("ServerCheckRequest", &json!({}))).await;
        let response = response.map_err(|error| {
            error.add_context(format_args!(
                "the gRPC port of {server} did not respond as Nacos (check `grpc-port-offset` and `tls`)"
            ))
        })?;
        let check: ServerCheck = response.decode_response("ServerCheckResponse")??;

        let state = Arc::<SessionState>::default();
        let setup_ack = Arc::<Notify>::default();
        let setup = build_setup_request(options, module).with_client_ip(connection.local_ip.to_string());
        let task = run_session(connection.clone(), setup, module, Arc::clone(&state), Arc::clone(&setup_ack));
        scope.create_executor().execute(task);
        let session = Self {
            connection,
            state,
            server,
            // Java's id is `MILLIS_IP_PORT`, and that of r-nacos is `NODE_IP:PORT`.
            is_java_server: check.connection_id.rsplit('_').next().is_some_and(|port| port.parse::<u16>().is_ok()),
            has_reported_conflict: AtomicBool::new(false),
            registrations: Mutex::default(),
            _scope: scope,
        };
        tokio::select! {
            biased;
            reason = session.state.wait_until_closed() => return Err(reason),
            result = session.wait_until_registered(&check, &setup_ack) => result?,
        }
        Ok(session)
    }

    async fn wait_until_registered(&self, check: &ServerCheck, setup_ack: &Notify) -> Result<(), SourceError> {
        if check.support_ability_negotiation && timeout(SETUP_ACK_TIMEOUT, setup_ack.notified()).await.is_ok() {
            return Ok(());
        }
        // Nacos before 2.3 and r-nacos do not acknowledge the setup.
        let mut delay = REGISTRATION_RETRY_DELAY;
        loop {
            match check_health(&self.connection).await? {
                Err(error) if error.code == CODE_UNREGISTERED => sleep(delay).await,
                result => return Ok(result?),
            }
            delay *= 2;
        }
    }

    /// Sends `request`. The outer error is a transport failure or a protocol violation, and ends the session.
    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        request: Request,
    ) -> Result<Result<T, ServerError>, SourceError> {
        let exchange = async {
            let response = self.connection.send_request(request.payload).await?;
            match response.decode_response(request.response_type)? {
                Err(error) if error.code == CODE_UNREGISTERED => Err(SourceError::from(error)),
                result => Ok(result),
            }
        };
        exchange.await.inspect_err(|error| self.state.close(error.clone()))
    }
}

fn build_setup_request(options: &Options, module: Module) -> Payload {
    let body = json!({
        "clientVersion": concat!("Tidegate:v", env!("CARGO_PKG_VERSION")),
        "tenant": options.namespace,
        "labels": {"source": "sdk", "module": module.label()},
        // Any table, even an empty one, makes the server acknowledge the setup.
        "abilityTable": {},
    });
    Payload::new("ConnectionSetupRequest", &body)
}

async fn run_session(
    connection: Connection,
    setup: Payload,
    module: Module,
    state: Arc<SessionState>,
    setup_ack: Arc<Notify>,
) {
    // A client can outlive the runtime that this task runs on.
    let state = DropGuard::new(state, |state| state.close(SourceError::Unreachable("the session ended".to_owned())));
    let Err(reason) = tokio::select! {
        result = serve_pushes(&connection, setup, &state, &setup_ack) => result,
        result = monitor_health(&connection, module.health_check_timeout()) => result,
    };
    state.close(reason);
}

async fn monitor_health(connection: &Connection, timeout: Duration) -> Result<Infallible, SourceError> {
    loop {
        wait_until_idle(connection, HEALTH_CHECK_INTERVAL).await;
        // The frames of other responses extend the timeout, so a large document on a slow link does not end the session.
        let stall = async {
            sleep(timeout).await;
            wait_until_idle(connection, timeout).await;
        };
        tokio::select! {
            biased;
            result = check_health(connection) => result??,
            () = stall => {
                return Err(SourceError::Unreachable(format!("the Nacos health check timed out after {timeout:?}")));
            }
        }
    }
}

/// Returns once `connection` has received no frame for `idle_time`.
async fn wait_until_idle(connection: &Connection, idle_time: Duration) {
    while connection.last_frame_time() + idle_time > Instant::now() {
        sleep_until(connection.last_frame_time() + idle_time).await;
    }
}

async fn check_health(connection: &Connection) -> Result<Result<(), ServerError>, SourceError> {
    let response = connection.send_request(Payload::new("HealthCheckRequest", &json!({}))).await?;
    Ok(response.decode_response::<IgnoredAny>("HealthCheckResponse")?.map(drop))
}
