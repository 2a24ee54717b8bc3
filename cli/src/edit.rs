//! `tidegate edit`: opens a stored document in the user's editor, and stores the result.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tidegate_datasource_core::{Binding, Stored, WriteError};
use tidegate_rules::{EditBase, EditPlan, Format, Intent};

use crate::input::read_document;
use crate::last_read::LastRead;
use crate::logging::init_logging;
use crate::pending_write::{ConfirmArgs, PendingWrite, ask_user};
use crate::render::report_decode_result;
use crate::source::SourceArgs;

const DEFAULT_EDITOR: &str = if cfg!(windows) { "notepad" } else { "vi" };
/// The initial text if the document does not exist and has no fallback.
const EMPTY_RULE_LIST: &[u8] = b"[]\n";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tidegate edit nacos://127.0.0.1:8848/SENTINEL_GROUP/user-service-flow-rules
  EDITOR='code --wait' tidegate edit --config application.yaml flow-rule")]
pub(crate) struct EditCommand {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    confirmation: ConfirmArgs,
}

impl EditCommand {
    pub(crate) async fn run(self) -> Result<()> {
        init_logging("tidegate=warn");
        let binding = self.source.resolve_binding(None)?;
        ensure!(binding.compare_and_swap().is_some(), "{}: {}", binding.address(), WriteError::ReadOnly);
        let stored = binding.fetch_for_edit().await.with_context(|| binding.address())?;
        let stored_body = stored.as_ref().map(|(body, _)| body.clone());
        let fallback = binding.read_fallback().ok().flatten();
        let initial_body = stored_body.as_deref().or(fallback.as_deref()).unwrap_or(EMPTY_RULE_LIST);
        // Only the user can read a temporary file, which matters if the document has passwords.
        let mut file = tempfile::Builder::new()
            .prefix("tidegate-edit-")
            .suffix(select_extension(&binding, initial_body))
            .tempfile()
            .context("cannot create a temporary file")?;
        file.write_all(initial_body)?;
        let path = file.into_temp_path();

        let result = self.edit_and_store(&binding, stored, initial_body, &path).await;
        if result.is_err() && read_document(&path).is_ok_and(|body| body != initial_body) {
            // An earlier record stays, because it protects a copy from an earlier `get`.
            let last_read = LastRead::from_binding(&binding);
            if !last_read.exists() {
                last_read.record_document(stored_body.as_deref().unwrap_or_default())?;
            }
            writeln!(io::stderr(), "your text is kept in {}; `tidegate push` can store it", path.keep()?.display())?;
        }
        result
    }

    async fn edit_and_store(&self, binding: &Binding, stored: Stored, initial_body: &[u8], path: &Path) -> Result<()> {
        let body = loop {
            run_editor(path)?;
            let body = read_document(path)?;
            if body == initial_body {
                return Ok(writeln!(io::stdout(), "the text is unchanged, so nothing was written")?);
            }
            match report_decode_result(&path.display().to_string(), &body, binding.decoder().decode(&body)) {
                Ok(_) => break body,
                Err(_) if io::stdin().is_terminal() && ask_user("The document is invalid. Edit it again?")? => {}
                Err(error) => return Err(error),
            }
        };
        // The write expects the revision that the editor was opened on, so a change since then is a conflict.
        let base = EditBase { stored: stored.as_ref().map(|(body, _)| &body[..]), ..EditBase::default() };
        let plan = EditPlan::new(binding.decoder(), base, Intent::Replace(&body))?;
        PendingWrite { binding, stored, plan }.confirm_and_store(&self.confirmation).await
    }
}

/// Returns the extension that selects the editor's syntax highlighting.
fn select_extension(binding: &Binding, body: &[u8]) -> &'static str {
    match binding.decoder().decode(body).map(|decoded| decoded.format) {
        Ok(Format::Json) => ".json",
        Ok(Format::Yaml) => ".yaml",
        Ok(Format::Xml) => ".xml",
        _ => ".txt",
    }
}

/// Runs `VISUAL` or `EDITOR`, which may have arguments, on `path`, and waits for it to exit.
fn run_editor(path: &Path) -> Result<()> {
    let find_variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let editor =
        find_variable("VISUAL").or_else(|| find_variable("EDITOR")).unwrap_or_else(|| DEFAULT_EDITOR.to_owned());
    let status = if cfg!(windows) {
        Command::new("cmd").arg("/C").args(editor.split_whitespace()).arg(path).status()
    } else {
        Command::new("sh").args(["-c", &format!(r#"{editor} "$1""#), "sh"]).arg(path).status()
    };
    let status = status.with_context(|| format!("cannot run the editor `{editor}`; set EDITOR"))?;
    ensure!(status.success(), "the editor `{editor}` failed ({status}), so nothing was written");
    Ok(())
}
