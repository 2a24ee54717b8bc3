//! A named data source, and the settings for reading its document.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tidegate_rules::{Decoder, Format, RuleType};

use crate::error::{SourceError, WriteError};
use crate::source::revision::Revision;
use crate::source::traits::{CompareAndSwap, Fetched, ReadableDataSource, Stored, WritableDataSource};
use crate::timeout::run_with_timeout;
use crate::watch_loop::Hints;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

/// How the engine uses a binding's rules.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// The rules admit and block calls.
    #[default]
    Enforce,
    /// The rules are evaluated on live traffic, but block no call.
    Shadow,
}

/// A named data source of rules.
///
/// A binding with no rule type accepts a bundle, or plain rules whose type is inferred from their fields.
#[derive(Clone)]
pub struct Binding {
    name: String,
    source: Arc<dyn ReadableDataSource>,
    writer: Option<Arc<dyn WritableDataSource>>,
    pub(super) rule_type: Option<RuleType>,
    format: Option<Format>,
    pub(super) mode: Mode,
    required: Option<bool>,
    fallback_path: Option<PathBuf>,
    /// The absolute path of the settings file that defines the binding.
    settings_path: Option<PathBuf>,
    /// Whether the valid rules of an invalid document may be applied, while there are no other rules.
    pub(super) allows_partial_rules: bool,
    pub(super) poll_interval: Duration,
    timeout: Duration,
    has_cluster: bool,
    pub(super) read_observer: Option<Arc<ReadObserver>>,
}

type ReadObserver = dyn Fn(Option<&(Bytes, Revision)>) + Send + Sync;

impl Binding {
    /// Creates a binding that supports write-back of edits.
    pub fn new(name: impl Into<String>, source: impl WritableDataSource) -> Self {
        let source = Arc::new(source);
        Self { writer: Some(source.clone()), ..Self::from_source(name.into(), source) }
    }

    /// Creates a binding that never writes to its store.
    pub fn read_only(name: impl Into<String>, source: impl ReadableDataSource) -> Self {
        Self::from_source(name.into(), Arc::new(source))
    }

    fn from_source(name: String, source: Arc<dyn ReadableDataSource>) -> Self {
        let format = source.address().split('?').next().and_then(Format::from_file_name);
        let poll_interval = source.poll_interval();
        Self {
            name,
            source,
            writer: None,
            rule_type: None,
            format,
            mode: Mode::Enforce,
            required: None,
            fallback_path: None,
            settings_path: None,
            allows_partial_rules: true,
            poll_interval,
            timeout: DEFAULT_TIMEOUT,
            has_cluster: false,
            read_observer: None,
        }
    }

    /// Accepts only rules of `rule_type`.
    #[must_use]
    pub fn rule_type(self, rule_type: RuleType) -> Self {
        Self { rule_type: Some(rule_type), ..self }
    }

    /// Sets the document's format. By default it is inferred from the extension of the address, or else from the
    /// first character of the document.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Sets whether the rules are enforced or only evaluated.
    #[must_use]
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Sets whether startup fails if neither the store, nor a snapshot, nor a fallback has a valid document.
    ///
    /// By default an enforced binding is required if it is a local file, if its rule type is authority, or if it has no
    /// rule type and so may hold authority rules.
    #[must_use]
    pub fn required(self, required: bool) -> Self {
        Self { required: Some(required), ..self }
    }

    /// Sets the file whose rules are applied at startup if the store has no valid document and there is no snapshot. It
    /// is decoded as the stored document is, and startup fails if it is unreadable or invalid.
    #[must_use]
    pub fn fallback(self, path: impl Into<PathBuf>) -> Self {
        Self { fallback_path: Some(path.into()), ..self }
    }

    /// Records that the settings file at `path` defines the binding, so that an error can give a command for it.
    #[doc(hidden)]
    #[must_use]
    pub fn defined_in(self, path: &Path) -> Self {
        Self { settings_path: std::path::absolute(path).ok(), ..self }
    }

    /// Returns the binding for a program that shows the stored rules and protects no service. It is not required, and
    /// it applies only valid documents from the store.
    #[doc(hidden)]
    #[must_use]
    pub fn into_observer(self) -> Self {
        Self { required: Some(false), fallback_path: None, allows_partial_rules: false, ..self }
    }

    /// Sets the interval between reads while no notification arrives.
    #[must_use]
    pub fn poll_interval(self, poll_interval: Duration) -> Self {
        Self { poll_interval, ..self }
    }

    /// Sets the timeout of each request to the store: 3 seconds by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets [`Decoder::with_cluster`] for the binding's decoder. A `Tidegate` sets it from its own settings.
    #[must_use]
    pub fn with_cluster(self, has_cluster: bool) -> Self {
        Self { has_cluster, ..self }
    }

    /// Calls `observer` with the stored document, valid or not, each time the document is read or written. The
    /// argument is `None` if the document does not exist. The observer must not block.
    #[must_use]
    pub fn on_read(self, observer: impl Fn(Option<&(Bytes, Revision)>) + Send + Sync + 'static) -> Self {
        Self { read_observer: Some(Arc::new(observer)), ..self }
    }

    /// Returns the binding's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns whether the binding's mode is [`Mode::Shadow`].
    pub fn is_shadow(&self) -> bool {
        self.mode == Mode::Shadow
    }

    /// Returns whether the document is a file on this machine.
    pub fn is_local(&self) -> bool {
        self.source.is_local()
    }

    /// Returns the location of the document, as a URL or a path.
    pub fn address(&self) -> String {
        self.source.address()
    }

    /// Returns the path of the [fallback](Self::fallback) file, if the binding has one.
    pub fn fallback_path(&self) -> Option<&Path> {
        self.fallback_path.as_deref()
    }

    /// Reads the [fallback](Self::fallback) file, if the binding has one. It blocks the thread.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read.
    pub fn read_fallback(&self) -> std::io::Result<Option<Bytes>> {
        self.fallback_path.as_ref().map(|path| std::fs::read(path).map(Bytes::from)).transpose()
    }

    /// Returns the shell command that stores a document without rules, or `None` if the binding is read-only.
    pub(super) fn format_clear_command(&self) -> Option<String> {
        self.writer.as_ref()?;
        let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let source = match &self.settings_path {
            Some(path) => format!("--config {} {}", quote(&path.to_string_lossy()), quote(&self.name)),
            None => quote(&self.address()),
        };
        let document = if self.format == Some(Format::Xml) { "<Rules/>" } else { "[]" };
        Some(format!("echo '{document}' | tidegate push {source} -"))
    }

    /// Returns the decoder for the binding's document.
    pub fn decoder(&self) -> Decoder {
        Decoder::new()
            .rule_type(self.rule_type)
            .format(self.format)
            // A local file is never shared with a Java service.
            .with_java(!self.is_local())
            .with_cluster(self.has_cluster && !self.is_shadow())
    }

    /// Returns the compare-and-swap guarantee of the binding's writes, or `None` if it is read-only.
    pub fn compare_and_swap(&self) -> Option<CompareAndSwap> {
        self.writer.as_ref().map(|writer| writer.compare_and_swap())
    }

    pub(super) fn read_lag(&self) -> Duration {
        self.source.read_lag()
    }

    /// Returns the name of the gray release that the last read returned instead of the formal document.
    pub fn gray_release(&self) -> Option<String> {
        self.source.gray_release()
    }

    /// Returns whether startup must fail without this binding's rules.
    pub(super) fn is_required(&self) -> bool {
        // Without its authority rules, a service would admit origins that those rules block.
        let may_have_authority_rules = self.rule_type.is_none_or(|rule_type| rule_type == RuleType::Authority);
        self.required.unwrap_or(self.mode == Mode::Enforce && (self.is_local() || may_have_authority_rules))
    }

    /// Reads the stored document and its revision, or `None` if the document does not exist.
    ///
    /// # Errors
    ///
    /// Fails if the store denies the read, is unreachable, or does not respond within the binding's timeout.
    pub async fn fetch(&self) -> Result<Stored, SourceError> {
        match self.read_document(None).await? {
            Fetched::Document(body, revision) => Ok(Some((body, revision))),
            Fetched::Missing | Fetched::Unchanged => Ok(None),
        }
    }

    /// Reads the stored document that an edit is to be based on.
    ///
    /// # Errors
    ///
    /// Returns the errors of [`fetch`](Self::fetch), and [`WriteError::GrayRelease`] if the store serves this client
    /// a gray release.
    pub async fn fetch_for_edit(&self) -> Result<Stored, WriteError> {
        let stored = self.fetch().await?;
        match self.gray_release() {
            Some(name) => Err(WriteError::GrayRelease(name)),
            None => Ok(stored),
        }
    }

    /// Writes `body` by compare-and-swap, without validating it, and returns the new revision. An `expected_revision`
    /// of `None` creates the document.
    ///
    /// After a conflict or a lost response, the document is read back, and the write succeeds if the store holds
    /// `body`. If the future is dropped, the write may still be stored.
    ///
    /// # Errors
    ///
    /// Returns [`WriteError::ReadOnly`] for a read-only binding, and otherwise the errors of
    /// [`WritableDataSource::write`], including a timeout.
    pub async fn store(&self, body: Bytes, expected_revision: Option<&Revision>) -> Result<Revision, WriteError> {
        match self.write_document(body.clone(), expected_revision).await {
            Err(WriteError::Conflict) => match self.fetch_for_edit().await {
                Ok(Some((stored_body, revision))) if stored_body == body => Ok(revision),
                _ => Err(WriteError::Conflict),
            },
            result => result,
        }
    }

    /// Writes `body` by compare-and-swap, and reads the document back if the response is lost.
    pub(super) async fn write_document(
        &self,
        body: Bytes,
        expected_revision: Option<&Revision>,
    ) -> Result<Revision, WriteError> {
        let writer = self.writer.as_ref().ok_or(WriteError::ReadOnly)?;
        match run_with_timeout(self.timeout, writer.write(body.clone(), expected_revision)).await {
            Err(WriteError::Source(error)) if error.is_outage() => match self.fetch().await {
                Ok(Some((stored_body, revision))) if stored_body == body => Ok(revision),
                Ok(_) => Err(error.into()),
                Err(_) => {
                    Err(SourceError::Unreachable(format!("{}; the write may still have been stored", error.message()))
                        .into())
                }
            },
            result => result,
        }
    }

    pub(crate) async fn read_document(&self, known_revision: Option<&Revision>) -> Result<Fetched, SourceError> {
        run_with_timeout(self.timeout, self.source.read(known_revision)).await
    }

    pub(super) async fn start_watch(&self) -> Result<Hints, SourceError> {
        run_with_timeout(self.timeout, self.source.watch()).await
    }
}

impl fmt::Debug for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binding").field("name", &self.name).field("address", &self.address()).finish_non_exhaustive()
    }
}
