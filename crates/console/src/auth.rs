//! Authentication and authorization: tokens, sessions, roles and allowed host names.
//!
//! Secrets are compared by their digests, so that the duration of a comparison reveals nothing about them.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::http::uri::Authority;
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tidegate::Settings;
use tidegate_datasource_core::Secret;
use tokio::time::Instant;

use crate::digest::Digest;
use crate::error::Error;

const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
const MAX_SESSIONS_PER_USER: usize = 100;
const MIN_TOKEN_LENGTH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Viewer,
    Editor,
}

/// The holder of one sign-in token.
pub(crate) struct User {
    pub(crate) name: String,
    /// The user's role in each application, by application index. `None` grants no access.
    pub(crate) roles: Vec<Option<Role>>,
    /// The user's sessions, oldest first.
    sessions: Mutex<VecDeque<SessionRecord>>,
}

struct SessionRecord {
    id_digest: Digest,
    started_at: Instant,
}

impl User {
    fn new(name: &str, roles: Vec<Option<Role>>) -> Self {
        Self { name: name.to_owned(), roles, sessions: Mutex::default() }
    }

    fn has_active_session(&self, id_digest: Digest) -> bool {
        let sessions = self.sessions.lock();
        sessions.iter().any(|record| record.id_digest == id_digest && record.started_at.elapsed() < SESSION_LIFETIME)
    }
}

/// The active session of a request.
pub(crate) struct Session {
    pub(crate) user: Arc<User>,
    /// The value that each form of this session must send. Another site can make a browser send the session cookie,
    /// but cannot read this token.
    pub(crate) csrf_token: String,
    id_digest: Digest,
}

impl Session {
    pub(crate) fn matches_csrf_token(&self, submitted_token: &str) -> bool {
        Digest::from_content(submitted_token) == Digest::from_content(&self.csrf_token)
    }

    pub(crate) fn sign_out(&self) {
        self.user.sessions.lock().retain(|record| record.id_digest != self.id_digest);
    }
}

/// Checks the host name, the tokens and the session ID of a request.
pub(crate) struct Authenticator {
    admin_token: Secret,
    /// The users, by the digest of their token.
    users: HashMap<Digest, Arc<User>>,
    /// The digest of each application's report token, by application index.
    report_token_digests: Vec<Digest>,
    allowed_hosts: Vec<String>,
}

impl Authenticator {
    /// Reads the users and report tokens of `apps`, and the generated tokens in `directory`.
    pub(crate) fn new(directory: &Path, apps: &[Settings], allowed_hosts: Vec<String>) -> Result<Self, Error> {
        let admin_token = load_or_create_token(&directory.join("access-token"))?;
        let default_report_token = load_or_create_token(&directory.join("report-token"))?;
        let report_token_digests: Vec<_> = apps
            .iter()
            .map(|app| Digest::from_content(app.report_token().unwrap_or(&default_report_token).expose()))
            .collect();
        let users = collect_users(apps, &admin_token, &report_token_digests)?;
        Ok(Self { admin_token, users, report_token_digests, allowed_hosts })
    }

    pub(crate) fn admin_token(&self) -> &Secret {
        &self.admin_token
    }

    /// Returns whether pages are served for `host`. This prevents DNS rebinding: the owner of any other name could
    /// resolve it to this machine, and read pages through a user's browser.
    pub(crate) fn is_allowed_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        name.parse::<IpAddr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || self.allowed_hosts.iter().any(|allowed_host| allowed_host.eq_ignore_ascii_case(name))
    }

    /// Returns the indexes of the applications whose report token is `token`.
    pub(crate) fn find_reporting_apps(&self, token: &str) -> Vec<usize> {
        let digest = Digest::from_content(token);
        (0..self.report_token_digests.len()).filter(|index| self.report_token_digests[*index] == digest).collect()
    }

    /// Starts a session for the user who has `token`, and returns its ID. A browser sends a cookie to every port of a
    /// host, so the session cookie holds this ID and never the token.
    pub(crate) fn sign_in(&self, token: &str) -> Option<String> {
        let user = self.users.get(&Digest::from_content(token.trim()))?;
        let mut sessions = user.sessions.lock();
        let session_id = generate_secret().ok()?;
        if sessions.len() == MAX_SESSIONS_PER_USER {
            sessions.pop_front();
        }
        sessions.push_back(SessionRecord { id_digest: Digest::from_content(&session_id), started_at: Instant::now() });
        Some(session_id)
    }

    pub(crate) fn find_session(&self, session_id: &str) -> Option<Session> {
        let id_digest = Digest::from_content(session_id);
        let user = self.users.values().find(|user| user.has_active_session(id_digest))?;
        let csrf_token = Digest::from_content(format!("proof {session_id}")).to_string();
        Some(Session { user: Arc::clone(user), csrf_token, id_digest })
    }
}

/// Returns `admin` and the users of all `apps`, by token digest. Entries of several applications that have the same
/// name and token are one user.
fn collect_users(
    apps: &[Settings],
    admin_token: &Secret,
    report_token_digests: &[Digest],
) -> Result<HashMap<Digest, Arc<User>>, Error> {
    let admin = User::new("admin", vec![Some(Role::Editor); apps.len()]);
    let mut users = HashMap::from([(Digest::from_content(admin_token.expose()), admin)]);
    for (app_index, app) in apps.iter().enumerate() {
        for configured_user in app.console_users()? {
            let digest = Digest::from_content(configured_user.token.expose());
            let user = users.entry(digest).or_insert_with(|| User::new(&configured_user.name, vec![None; apps.len()]));
            let is_report_token = report_token_digests.contains(&digest);
            if is_report_token || user.name != configured_user.name || user.roles[app_index].is_some() {
                return Err(Error::SharedToken(configured_user.name.clone()));
            }
            user.roles[app_index] = Some(if configured_user.can_edit { Role::Editor } else { Role::Viewer });
        }
    }
    Ok(users.into_iter().map(|(digest, user)| (digest, Arc::new(user))).collect())
}

/// Returns 128 random bits as 32 lowercase hexadecimal digits.
fn generate_secret() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

/// Reads the token in the file at `path`, which the first start creates.
fn load_or_create_token(path: &Path) -> Result<Secret, Error> {
    if !path.exists() {
        create_token_file(path).map_err(|error| Error::from_state_path(path, error))?;
    }
    let content = std::fs::read_to_string(path).map_err(|error| Error::from_state_path(path, error))?;
    let token = content.trim();
    if token.len() < MIN_TOKEN_LENGTH || !token.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(Error::from_state_path(path, "the file contains no valid token; delete it to generate a new one"));
    }
    Ok(Secret::from(token))
}

fn create_token_file(path: &Path) -> io::Result<()> {
    // Only the owner can read a temporary file, and it appears at `path` only after it is completely written.
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    writeln!(file, "{}", generate_secret().map_err(io::Error::other)?)?;
    file.persist_noclobber(path)?;
    Ok(())
}
