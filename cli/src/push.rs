//! `tidegate push`: validates a file, shows its changes, and writes it to a store.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tidegate_datasource_core::{Binding, Revision};
use tidegate_rules::{EditBase, EditPlan, Format, Intent, Risk, RuleType};

use crate::input::read_document;
use crate::last_read::LastRead;
use crate::logging::init_logging;
use crate::pending_write::{ConfirmArgs, PendingWrite};
use crate::render::report_decode_result;
use crate::rule_type_parser::RuleTypeParser;
use crate::source::SourceArgs;

/// The value of `--expect-revision` for a document that does not exist.
const NO_REVISION: &str = "none";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tidegate push --dry-run nacos://127.0.0.1:8848/SENTINEL_GROUP/user-service-flow-rules flow.json
  tidegate push --config application.yaml --yes flow-rule flow.json")]
pub(crate) struct PushCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// The document to store, unmodified; - is standard input
    file: PathBuf,
    /// The rule type; by default, the binding's type, or else it is inferred from the fields
    #[arg(long = "type", value_name = "TYPE", value_parser = RuleTypeParser)]
    rule_type: Option<RuleType>,
    /// Fail unless the store has this revision, which `get --output` prints; `none` expects no document
    #[arg(long, value_name = "REVISION")]
    expect_revision: Option<String>,
    #[command(flatten)]
    confirmation: ConfirmArgs,
}

impl PushCommand {
    pub(crate) async fn run(self) -> Result<()> {
        // Shows a store's warnings about the write, such as a description that it could not keep.
        init_logging("tidegate=warn");
        let binding = self.source.resolve_binding(self.rule_type)?;
        let name = self.file.display().to_string();
        let address = binding.address();
        let body = read_document(&self.file)?;
        validate_document(&binding, &name, &body)?;

        let stored = binding.fetch_for_edit().await.with_context(|| address.clone())?;
        let (stored_body, stored_revision) = stored.as_ref().map(|(body, revision)| (&body[..], revision)).unzip();
        if let Some(expected_revision) = &self.expect_revision {
            let actual_revision = stored_revision.map_or(NO_REVISION, Revision::as_str);
            ensure!(
                actual_revision == expected_revision || stored_body == Some(&body),
                "{address} has the revision {actual_revision}, not {expected_revision}, so nothing was written; \
                 get the document again and repeat the edit"
            );
        }
        let has_unseen_change = self.expect_revision.is_none()
            && LastRead::from_binding(&binding).differs_from(stored_body.unwrap_or_default());
        // Services enforce the fallback while there is no document.
        let fallback = if stored.is_none() { binding.read_fallback().ok().flatten() } else { None };
        let base =
            EditBase { stored: stored_body, last_valid: fallback.as_deref(), has_unseen_change, ..EditBase::default() };
        let plan = EditPlan::new(binding.decoder(), base, Intent::Replace(&body))?;
        // The file is probably meant for another document, so `--yes` does not confirm this risk.
        for risk in &plan.risks {
            if let Risk::ChangesRuleType(stored_type) = risk {
                bail!(
                    "{address} holds {stored_type} rules, and {name} only other types; if that is intended, pass --type"
                );
            }
        }
        PendingWrite { binding: &binding, stored, plan }.confirm_and_store(&self.confirmation).await
    }
}

/// Prints the diagnostics of `body` as the services of `binding` will decode it, and fails if it is invalid.
fn validate_document(binding: &Binding, name: &str, body: &[u8]) -> Result<()> {
    let decode_result = binding.decoder().decode(body);
    if decode_result.is_err()
        && let Ok(decoded) = binding.decoder().format(Format::from_file_name(name)).decode(body)
    {
        bail!(
            "{name} is {}, and {} is read as another format; convert it with `tidegate check --print`",
            decoded.format,
            binding.address()
        );
    }
    report_decode_result(name, body, decode_result)?;
    Ok(())
}
