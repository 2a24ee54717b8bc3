//! The sessions and credentials that all sources of one `Nacos` share.

use std::fmt;
use std::mem::DropGuard;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::de::DeserializeOwned;
use tidegate_datasource_core::{Secret, SourceError};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::address::ServerAddress;
use crate::auth::access_key::Signer;
use crate::auth::login::TokenCache;
use crate::grpc::message::{CODE_FORBIDDEN, Payload, ServerError};
use crate::grpc::session::{Module, Request, Session};
use crate::grpc::state::Topic;
use crate::options::Options;
use crate::server_list::ServerList;

/// A connection attempt that takes longer than this continues, and another one starts beside it.
const CONNECT_STAGGER: Duration = Duration::from_millis(700);
const MAX_PENDING_CONNECTS: usize = 8;
/// Callers share a connection error for this long, so that many bindings do not multiply the attempts.
const CONNECT_ERROR_LIFETIME: Duration = Duration::from_millis(100);
/// A query that its caller abandons after this long ends the session, so that a stalled server is left.
const STALL_THRESHOLD: Duration = Duration::from_millis(2500);

/// A request without its credentials.
pub(crate) struct Call<'a> {
    pub(crate) module: Module,
    pub(crate) topic: &'a Topic,
    pub(crate) request_type: &'static str,
    pub(crate) response_type: &'static str,
    pub(crate) body: serde_json::Value,
}

#[derive(Default)]
enum SessionSlot {
    #[default]
    Empty,
    Open(Arc<Session>),
    Failed(SourceError, Instant),
}

pub(crate) struct Client {
    pub(crate) options: Options,
    server_list: ServerList,
    tokens: TokenCache,
    signer: Signer,
    config_session: Mutex<SessionSlot>,
    naming_session: Mutex<SessionSlot>,
}

impl Client {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            options,
            server_list: ServerList::default(),
            tokens: TokenCache::default(),
            signer: Signer::default(),
            config_session: Mutex::default(),
            naming_session: Mutex::default(),
        }
    }

    /// Returns the shared session of `module`, and opens a new one if that has ended.
    pub(crate) async fn get_session(&self, module: Module) -> Result<Arc<Session>, SourceError> {
        let mut slot = match module {
            Module::Config => self.config_session.lock().await,
            Module::Naming => self.naming_session.lock().await,
        };
        match &*slot {
            SessionSlot::Open(session) if !session.state.is_closed() => return Ok(Arc::clone(session)),
            SessionSlot::Failed(error, time) if time.elapsed() < CONNECT_ERROR_LIFETIME => return Err(error.clone()),
            _ => *slot = SessionSlot::Empty,
        }
        let connect = async {
            let mut servers = self.resolve_servers().await?;
            // Spreads instances over the cluster.
            fastrand::shuffle(&mut servers);
            self.open_session(&servers, module).await
        };
        let result = connect.await.map(Arc::new);
        *slot = match &result {
            Ok(session) => {
                self.tokens.reset_delay();
                SessionSlot::Open(Arc::clone(session))
            }
            Err(error) => SessionSlot::Failed(error.clone(), Instant::now()),
        };
        result
    }

    pub(crate) async fn resolve_servers(&self) -> Result<Vec<ServerAddress>, SourceError> {
        self.server_list.resolve(&self.options).await
    }

    /// Opens a session to the first of `servers` that responds. It fails once as many attempts have failed as there are
    /// servers. Until then it keeps cycling through them, because an attempt into a black hole never ends.
    async fn open_session(&self, servers: &[ServerAddress], module: Module) -> Result<Session, SourceError> {
        let mut attempts = FuturesUnordered::new();
        let mut failure_count = 0;
        for server in servers.iter().cycle() {
            if attempts.len() < MAX_PENDING_CONNECTS {
                attempts.push(Session::open(&self.options, server.clone(), module));
            }
            tokio::select! {
                Some(result) = attempts.next() => {
                    failure_count += usize::from(result.is_err());
                    if result.is_ok() || failure_count == servers.len() {
                        return result;
                    }
                }
                () = sleep(CONNECT_STAGGER) => {}
            }
        }
        Err(SourceError::Unreachable("there is no Nacos server to connect to".to_owned()))
    }

    /// Makes an idempotent `call` on the shared session, and repeats it once if that session ends first.
    pub(crate) async fn query<T: DeserializeOwned>(
        &self,
        call: &Call<'_>,
    ) -> Result<Result<T, ServerError>, SourceError> {
        let mut may_retry = true;
        loop {
            let session = self.get_session(call.module).await?;
            match self.query_on(&session, call).await {
                Err(_) if may_retry && session.state.is_closed() => may_retry = false,
                result => return result,
            }
        }
    }

    /// Makes an idempotent `call` on `session`, and gives up as soon as the session ends.
    pub(crate) async fn query_on<T: DeserializeOwned>(
        &self,
        session: &Session,
        call: &Call<'_>,
    ) -> Result<Result<T, ServerError>, SourceError> {
        tokio::select! {
            biased;
            result = self.send(session, call) => result,
            reason = session.state.wait_until_closed() => Err(reason),
        }
    }

    /// Makes `call` on `session`. If the server denies it, logs in and makes it once more.
    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        session: &Session,
        call: &Call<'_>,
    ) -> Result<Result<T, ServerError>, SourceError> {
        let token = self.tokens.token();
        let result = self.send_with_token(session, call, token.as_ref()).await?;
        let is_denied = result.as_ref().is_err_and(|error| error.code == CODE_FORBIDDEN);
        if is_denied && self.renew_token(&session.server, token.as_ref()).await? {
            return self.send_with_token(session, call, self.tokens.token().as_ref()).await;
        }
        Ok(result)
    }

    async fn send_with_token<T: DeserializeOwned>(
        &self,
        session: &Session,
        call: &Call<'_>,
        token: Option<&Secret>,
    ) -> Result<Result<T, ServerError>, SourceError> {
        let mut headers = self.signer.sign(&self.options, call.module, call.topic).await?;
        if let Some(token) = token {
            headers.insert("accessToken".to_owned(), token.expose().to_owned());
        }
        let payload = Payload::new(call.request_type, &call.body).with_headers(headers);
        let abandon_guard = DropGuard::new(Instant::now(), |start_time| {
            if start_time.elapsed() >= STALL_THRESHOLD {
                session.state.close(SourceError::Unreachable(format!("{} timed out", call.request_type)));
            }
        });
        let result = session.send(Request { payload, response_type: call.response_type }).await;
        DropGuard::dismiss(abandon_guard);
        result
    }

    pub(crate) fn token(&self) -> Option<Secret> {
        self.tokens.token()
    }

    /// Logs in, at `live_server` first, and returns whether there is a token other than `denied_token`.
    pub(crate) async fn renew_token(
        &self,
        live_server: &ServerAddress,
        denied_token: Option<&Secret>,
    ) -> Result<bool, SourceError> {
        let servers = async {
            let mut servers = self.resolve_servers().await.unwrap_or_default();
            servers.retain(|server| server != live_server);
            servers.insert(0, live_server.clone());
            servers
        };
        self.tokens.renew(&self.options, denied_token, servers).await
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.options.fmt(f)
    }
}
